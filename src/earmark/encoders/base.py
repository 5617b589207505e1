"""What every encoder shares."""

import math
from typing import ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from earmark.audio.spectra import MelLevels, below_peak
from earmark.encoders.hub import Config, unavailable

Parts = list[list[Tensor]]
"""Groups of layers that hear alike; each layer is (clips, frames, channels), or (clips, channels) if pooled."""


class EncoderNet(nn.Module):
    """Built from a transformers `config.json`. `forward` turns peak-normalised waveforms into `Parts`."""

    rate: ClassVar[int | None] = 16_000
    """The rate it must be given, if it cares."""
    max_seconds: ClassVar[float] = 30
    hears_level: ClassVar[bool] = False
    """Whether it is given waveforms as they are."""

    def __init__(self, config: Config, rate: int) -> None:
        super().__init__()

    @classmethod
    def own_rate(cls, config: Config) -> int | None:
        return cls.rate or config.get("heard_at")

    def load_pretrained(self, source: str) -> None:
        raise NotImplementedError

    def load_checked(self, source: str) -> None:
        try:
            self.load_pretrained(source)
        except (KeyError, RuntimeError) as error:
            raise unavailable(source, f"its weights do not match its config: {error}") from None


def early_and_late(layers: list[Tensor]) -> Parts:
    """Early layers hear texture and late ones words, so the data gets to weigh the two halves apart."""
    layers = [F.layer_norm(layer, layer.shape[-1:]) for layer in layers]
    return [half for half in (layers[: len(layers) // 2], layers[len(layers) // 2 :]) if half]


class Photograph(nn.Module):
    """The log-mel as an image network expects a photograph: three channels, near unit scale, high pitches on top."""

    def __init__(self, config: Config, rate: int) -> None:
        super().__init__()
        if "picture" in config:
            hop_ms, bands, scale = config["picture"]
            hop = max(round(rate * hop_ms / 1000), 2)
            size = 2 ** max(math.ceil(math.log2(2.25 * hop)), 7)
            self.levels = MelLevels(rate, size, hop, bands)
            if scale == "linear":
                self.levels.use_filters(F.interpolate(torch.eye(size // 2 + 1)[None], bands, mode="area")[0])
        else:
            self.levels = MelLevels(rate, rate * 64 // 1000, rate // 100, 128, slaney=True)

    def forward(self, waveforms: Tensor) -> Tensor:
        return from_the_peak(self.levels(waveforms)[..., :-1])


def from_the_peak(levels: Tensor) -> Tensor:
    return as_photograph(below_peak(levels, 70) / 17.5 + 2)


def from_the_floor(above: Tensor) -> Tensor:
    return as_photograph(above.clamp(0, 60) / 12 - 1.5)


def as_photograph(levels: Tensor) -> Tensor:
    return levels.flip(1)[:, None].expand(-1, 3, -1, -1)


def columns(maps: Tensor) -> Tensor:
    """Feature maps as frames, keeping the upper and the lower pitches apart."""
    cells, rows = maps.permute(0, 2, 3, 1), maps.shape[2]
    halves = cells[:, : (rows + 1) // 2], cells[:, rows // 2 :]
    return torch.cat([half.float().mean(1) for half in halves], 2)
