"""Frames at four hops from one log-mel: its own fine detail, and the three stages of an ImageNet ResNet."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from earmark.audio.spectra import FLOOR_DB, decibels
from earmark.encoders.base import Config, as_photograph
from earmark.encoders.image_resnet import ImageResNet
from earmark.encoders.kinds import RESNET, Encoder, Pretrained
from earmark.hardware import full_precision

_ZONES = 4  # ranges of pitch that are kept apart
_NEARBY = 17


class Pyramid(nn.Module):
    """From levels above the floor (clips, bands, frames) to (clips, frames / n, values), for n of 2, 4, 8 and 16."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config, self.resnet = config, ImageResNet(config, 16_000)

    def forward(self, levels: Tensor) -> list[Tensor]:
        above = levels - FLOOR_DB
        stages = self.resnet.maps(as_photograph(above.clamp(0, 60) / 12 - 1.5))
        zones = [F.max_pool2d(maps, (maps.shape[2] // _ZONES, 1)).permute(0, 3, 2, 1).flatten(2) for maps in stages]
        return [_detail(above), *zones]


def pretrained_pyramid(encoders: Sequence[Encoder]) -> tuple[Pyramid, list[Encoder]]:
    """On the first ResNet among the encoders, or else on the usual one; and the encoders that are left."""
    resnet = next((each for each in encoders if each.config()["model_type"] == "resnet"), Pretrained(source=RESNET))
    resnet.load((pyramid := Pyramid(resnet.config())).resnet)
    return pyramid.eval(), [each for each in encoders if each is not resnet]


def _detail(above: Tensor) -> Tensor:
    """Where a sound starts and stops: coarse bands' levels, against the peak and the mean of the moments nearby."""
    with full_precision(above):
        power = (above.clamp(-10, 70) * 0.2302585).exp()
        levels = decibels(F.avg_pool2d(power[:, None], (4, 2))[:, 0]).clamp_min(0)
        peak = F.max_pool1d(levels, _NEARBY, 1, _NEARBY // 2)
        rise = (levels - F.avg_pool1d(levels, _NEARBY, 1, _NEARBY // 2, count_include_pad=False)).relu()
        around = F.pad(rise, (1, 1), "replicate")
        return torch.cat([levels, (levels - peak).clamp_min(-15), rise, around[..., :-2], around[..., 2:]], 1).mT
