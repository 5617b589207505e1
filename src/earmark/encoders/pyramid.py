"""Frames at four hops from one log-mel: its own coarse bands, and the three stages of an ImageNet ResNet.

They come out as a sketch: few values, of which the whole numbers are enough. A sketch depends on no recordings or
labels but its own, so it is stored once for searching, for training and for every detector.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from earmark.audio.spectra import FLOOR_DB, as_power, decibels
from earmark.encoders.base import Config, from_the_floor
from earmark.encoders.embedder import Embedder
from earmark.encoders.image_resnet import ImageResNet
from earmark.encoders.kinds import RESNET, Encoder, Pretrained
from earmark.hardware import full_precision
from earmark.networks.fitted import Reduction

STAGES = 3
_ZONES = 4  # ranges of pitch that are kept apart
_OTHERS_SECONDS = 3


class Pyramid(nn.Module):
    """From levels above the floor (clips, bands, frames) to (clips, frames / n, values), for n of 2, 4, 8 and 16."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config, self.resnet = config, ImageResNet(config, 16_000)
        self.axes = nn.ModuleList(Reduction() for _ in range(STAGES))

    def stages(self, above: Tensor) -> list[Tensor]:
        return self.resnet.pooled(from_the_floor(above), _zones)

    def forward(self, levels: Tensor) -> list[Tensor]:
        above = levels - FLOOR_DB
        with full_precision(above):
            coarse = decibels(F.avg_pool2d(as_power(above.clamp(-10, 70))[:, None], (4, 2))[:, 0]).clamp_min(0)
        return [coarse.mT, *(reduce(stage) for reduce, stage in zip(self.axes, self.stages(above), strict=True))]


def pretrained_pyramid(encoders: Sequence[Encoder]) -> tuple[Pyramid, list[Encoder]]:
    """On the first ResNet among the encoders, or else on the usual one; and the encoders that are left."""
    resnet = next((each for each in encoders if each.config()["model_type"] == "resnet"), Pretrained(source=RESNET))
    resnet.load((pyramid := Pyramid(resnet.config())).resnet)
    return pyramid.eval(), [each for each in encoders if each is not resnet]


def in_stretches(others: Embedder, waveforms: Tensor) -> Tensor:
    """Further encoders hear the waveform itself, a few seconds at a time: (clips, stretches, values)."""
    size = min(round(_OTHERS_SECONDS * others.rate), waveforms.shape[1])
    count = -(-waveforms.shape[1] // size)
    starts = [(waveforms.shape[1] - size) * at // max(count - 1, 1) for at in range(count)]
    return torch.stack([others(waveforms[:, start : start + size]) for start in starts], 1)


def _zones(maps: Tensor) -> Tensor:
    rows = maps.shape[2] // _ZONES
    cells = maps.permute(0, 2, 3, 1)[:, : maps.shape[2] // rows * rows]
    return cells.unflatten(1, (-1, rows)).amax(2).transpose(1, 2).flatten(2)
