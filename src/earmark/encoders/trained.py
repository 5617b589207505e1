"""A network that earmark trained, as an encoder."""

from torch import Tensor, nn

from earmark.audio.features import Features
from earmark.encoders.base import Config, EncoderNet, Parts
from earmark.networks import Network


class Trained(EncoderNet):
    """`made` is its front end and its body, where they are at hand already."""

    rate, max_seconds, hears_level = None, 60, True

    def __init__(self, config: Config, rate: int, made: nn.Sequential | None = None) -> None:
        super().__init__(config, rate)
        if made is None:
            features, network = Features.create(config["features"]), Network.create(config["network"])
            build = network.build_for_coefficients if config["coefficients"] else network.build
            made = nn.Sequential(features.build(rate), build(features.rows, 2).body)
        self.embed = made

    def forward(self, waveforms: Tensor) -> Parts:
        return [[self.embed(waveforms)]]
