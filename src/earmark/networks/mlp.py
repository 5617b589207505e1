"""The head that the papers' methods train on an encoder's embeddings."""

from torch import nn

from earmark.components import setting
from earmark.networks.base import Net, Network
from earmark.networks.pooling import Pooling


class Mlp(Network, name="mlp"):
    """The mean over frames, normalised, then one hidden layer."""

    hidden: int = setting(256, "units of the hidden layer", ge=1, le=8192)

    def build(self, bands: int, classes: int) -> Net:
        body = nn.Sequential(Pooling(), nn.LayerNorm(bands), nn.Linear(bands, self.hidden), nn.GELU())
        return Net(body, nn.Linear(self.hidden, classes))
