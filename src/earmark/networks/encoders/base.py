"""What every encoder shares."""

from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from earmark.audio.spectra import MelLevels, below_peak

Config = dict[str, Any]
Views = list[list[Tensor]]
"""Groups of layers that hear alike; each layer is (clips, frames, channels)."""


class Encoder(nn.Module):
    """Built from a transformers `config.json`. `forward` turns peak-normalised waveforms into `Views`."""

    rate: ClassVar[int | None] = 16_000
    """The rate it must be given, if it cares."""
    max_seconds: ClassVar[float] = 30

    def __init__(self, config: Config, rate: int) -> None:
        super().__init__()

    def load_pretrained(self, source: str) -> None:
        raise NotImplementedError


def early_and_late(layers: list[Tensor]) -> Views:
    """Early layers hear texture and late ones words, so the data gets to weigh the two halves apart."""
    layers = [F.layer_norm(layer, layer.shape[-1:]) for layer in layers]
    return [half for half in (layers[: len(layers) // 2], layers[len(layers) // 2 :]) if half]


class Picture(nn.Module):
    """The log-mel as an image network expects a photograph: three channels, near unit scale, high pitches on top."""

    def __init__(self, rate: int) -> None:
        super().__init__()
        self.levels = MelLevels(rate, rate * 64 // 1000, rate // 100, 128, slaney=True)

    def forward(self, waveforms: Tensor) -> Tensor:
        picture = (below_peak(self.levels(waveforms)[..., :-1], 70) / 17.5 + 2).flip(1)
        return picture[..., None].repeat(1, 1, 1, 3).permute(0, 3, 1, 2)


def columns(maps: Tensor) -> Tensor:
    """Feature maps as frames, keeping the upper and the lower pitches apart."""
    cells, rows = maps.permute(0, 2, 3, 1), maps.shape[2]
    return torch.cat([cells[:, : (rows + 1) // 2].mean(1), cells[:, rows // 2 :].mean(1)], 2)
