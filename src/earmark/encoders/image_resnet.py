"""The middle of an ImageNet ResNet, looking at the log-mel. Its last stage knows too much about photographs."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from earmark.encoders.base import Config, EncoderNet, Parts, Photograph, columns
from earmark.encoders.hub import read_weights
from earmark.networks.resnet import stages, stem

_STAGES = 3
_RENAMES = {
    "embedder.embedder.": "stem.0.",
    "encoder.stages.": "stages.",
    ".layers.": ".",
    "convolution.": "0.",
    "normalization.": "1.",
}


class ImageResNet(EncoderNet):
    rate = None
    max_seconds = 60

    def __init__(self, config: Config, rate: int) -> None:
        super().__init__(config, rate)
        self.picture = Photograph(config, rate)
        self.stem = stem(3, config["embedding_size"], 7, 2)
        widths, depths = config["hidden_sizes"][:_STAGES], config["depths"][:_STAGES]
        self.is_bottleneck = bottleneck = config["layer_type"] == "bottleneck"
        self.stages = nn.ModuleList(stages(config["embedding_size"], widths, depths, bottleneck=bottleneck))

    def load_pretrained(self, source: str) -> None:
        weights = {}
        for name, value in read_weights(source).items():
            for theirs, ours in _RENAMES.items():
                name = name.replace(theirs, ours)
            weights[name.removeprefix("resnet.")] = value
        self.load_state_dict({name: weights[name] for name in self.state_dict()})

    def forward(self, waveforms: Tensor) -> Parts:
        return [self.pooled(self.picture(waveforms), columns, first=1)]

    def pooled(self, pictures: Tensor, pool: Callable[[Tensor], Tensor], first: int = 0) -> list[Tensor]:
        """Means or peaks of each stage's output from number `first`. They have 4, 8 and 16 pixels to a cell."""
        maps = [self.stem(pictures.contiguous(memory_format=torch.channels_last))]
        for stage in self.stages:
            maps.append(stage(maps[-1]))
        return [pool(each) for each in maps[first + 1 :]]
