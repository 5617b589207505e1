"""EfficientNet-B0, from the transformers library."""

import torch.nn.functional as F
from torch import Tensor, nn

from earmark.networks.base import AsImage, Net, Network
from earmark.networks.pooling import Pooling

_STRIDE = 32


class EfficientNetB0(Network, name="efficientnet-b0"):
    """EfficientNet-B0 on one channel, newly initialised."""

    def build(self, bands: int, classes: int) -> Net:
        from transformers import EfficientNetConfig, EfficientNetModel

        config = EfficientNetConfig(
            num_channels=1, width_coefficient=1.0, depth_coefficient=1.0, hidden_dim=1280, drop_connect_rate=0.0
        )
        model = EfficientNetModel(config)
        # The library's initialisation and batch-norm momentum suit converted weights; from scratch they do not learn.
        for layer in model.modules():
            if isinstance(layer, nn.Conv2d | nn.BatchNorm2d):
                layer.reset_parameters()
            if isinstance(layer, nn.BatchNorm2d):
                layer.momentum = 0.1
        body = nn.Sequential(AsImage(), _Maps(model.embeddings, model.encoder), Pooling())
        return Net(body, nn.Sequential(nn.Dropout(0.2), nn.Linear(1280, classes)))


class _Maps(nn.Module):
    def __init__(self, stem: nn.Module, blocks: nn.Module) -> None:
        super().__init__()
        self.stem, self.blocks = stem, blocks

    def forward(self, pictures: Tensor) -> Tensor:
        """The library's padding leaves nothing of a picture smaller than the total stride."""
        rows, columns = (max(_STRIDE - size, 0) for size in pictures.shape[2:])
        return self.blocks(self.stem(F.pad(pictures, (0, columns, 0, rows), "replicate"))).last_hidden_state
