"""The ResNet in 8-bit integers, which an x86 processor runs over twice as fast as any floats.

Each layer's range is taken from made-up pictures, so it is the same for all users and models.
"""

import platform
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from earmark.encoders.doodles import doodles
from earmark.encoders.image_resnet import ImageResNet
from earmark.hardware import full_precision
from earmark.networks.base import for_prediction, weights_digest

_PICTURES, _HEADROOM, _MOST_KEPT = 6, 1.5, 4
Picturing = Callable[[Tensor], Tensor]


def uses_eight_bits(device: torch.device, precision: str) -> bool:
    on_x86 = platform.machine().lower() in ("x86_64", "amd64") and torch.backends.mkldnn.is_available()
    return precision == "auto" and device.type == "cpu" and on_x86


class _Layer:
    """A convolution, a sum and a ReLU in one pass. `units` are the values of one step in each input channel."""

    def __init__(self, convolutions: Sequence[Any], units: Tensor, unit: Tensor, means: Tensor) -> None:
        weight = torch.cat([each.weight for each in convolutions], 1) * units[:, None, None] / unit[:, None, None, None]
        self._scales = weight.abs().amax((1, 2, 3)).clamp_min(1e-9) / 127
        steps = (weight / self._scales[:, None, None, None]).round()
        # What rounding the weights takes from the usual output goes back into the bias.
        lost = (weight.sum((2, 3)) - steps.sum((2, 3)) * self._scales[:, None]) @ (means / units)
        self._bias = sum(each.bias for each in convolutions) / unit + lost
        self._weight, self._zeros = steps.to(torch.int8).contiguous(), torch.zeros(len(weight), dtype=torch.long)
        self._shape = convolutions[0].stride, convolutions[0].padding, (1, 1), 1
        self._packed: dict[torch.Size, Tensor] = {}

    def __call__(self, maps: Tensor, onto: Tensor | None = None) -> Tensor:
        ops, size = torch.ops.onednn, maps.shape[2:]
        if size not in self._packed:  # oneDNN lays the weights out to suit the input
            self._packed[size] = ops.qconv_prepack(self._weight, self._scales, 1.0, 0, *self._shape, maps.shape)
        given = maps, 1.0, 0, self._packed[size], self._scales, self._zeros
        rest = self._bias, *self._shape, 1.0, 0, None
        if onto is None:
            return ops.qconv2d_pointwise(*given, *rest, "relu", [], "")
        return ops.qconv2d_pointwise.binary(*given, onto, *rest, 1.0, 0, "sum", 1.0, "relu", [], "")


def _unit(*heard: Tensor) -> Tensor:
    """The value of one step in each channel. One that is quiet in the made-up pictures may not be in others."""
    # The headroom also keeps sums of pairs within 16 bits, as a processor without VNNI needs.
    peaks = torch.stack([maps.amax((0, 2, 3)) for maps in heard]).amax(0)
    return _HEADROOM * peaks.clamp_min(peaks.mean() + 1e-6) / 255


class _Block:
    """A bottleneck block. A shortcut with weights is one convolution with the last layer, over both their inputs."""

    def __init__(self, block: Any, heard: Sequence[Tensor], before: Tensor, after: Tensor) -> None:
        layers, units = [layer[0] for layer in block.layer], [before, *map(_unit, heard[1:])]
        means = [maps.mean((0, 2, 3)) for maps in heard]
        self._inner = [_Layer([layers[at]], units[at], units[at + 1], means[at]) for at in range(2)]
        self._stride = 0 if isinstance(block.shortcut, nn.Identity) else block.shortcut[0].stride[0]
        ends, inputs = ([layers[2], block.shortcut[0]], [2, 0]) if self._stride else ([layers[2]], [2])
        self._last = _Layer(
            ends, torch.cat([units[at] for at in inputs]), after, torch.cat([means[at] for at in inputs])
        )

    def __call__(self, maps: Tensor) -> Tensor:
        branch = self._inner[1](self._inner[0](maps))
        if not self._stride:
            return self._last(branch, maps)
        both = branch.permute(0, 2, 3, 1), maps.permute(0, 2, 3, 1)[:, :: self._stride, :: self._stride]
        return self._last(torch.cat(both, 3).permute(0, 3, 1, 2))


def _halved(maps: Tensor) -> Tensor:
    """`max_pool2d(maps, 3, 2, 1)`, which is slow for bytes."""
    cells = maps.permute(0, 2, 3, 1)
    for _ in range(2):
        pooled, odd = cells[:, ::2].clone(memory_format=torch.preserve_format), cells[:, 1::2]
        for beside in (pooled[:, : odd.shape[1]], pooled[:, 1:]):
            torch.maximum(beside, odd[:, : beside.shape[1]], out=beside)
        cells = pooled.transpose(1, 2)
    return cells.contiguous().permute(0, 3, 1, 2)


class EightBitResNet:
    """`ImageResNet.pooled`, for pictures like those that `picturing` makes of levels."""

    @torch.no_grad()
    def __init__(self, original: ImageResNet, picturing: Picturing) -> None:
        net: Any = for_prediction(original, torch.device("cpu"))
        pictures = picturing(doodles(_PICTURES) * (1 + torch.arange(_PICTURES) % 2)[:, None, None])
        self._first = net.stem[0][0]
        with full_precision(self._first.weight):
            maps = net.stem(pictures.contiguous(memory_format=torch.channels_last))
            unit = _unit(maps)
            # The three colours are equal, and adding a half makes the cast round.
            self._stem = (
                self._first.weight.sum(1, keepdim=True) / unit[:, None, None, None],
                self._first.bias / unit + 0.5,
            )
            self._stages: list[tuple[list[_Block], Tensor]] = []
            for stage in net.stages:
                heard = []
                for block in stage:
                    first = block.layer[0](maps).relu_()
                    heard.append((maps, first, second := block.layer[1](first).relu_()))
                    maps = block.layer[2](second).add_(block.shortcut(maps)).relu_()
                after = _unit(maps, *(each[0] for each in heard[1:]))
                units = [unit] + [after] * (len(stage) - 1)
                self._stages.append(([_Block(*each, after) for each in zip(stage, heard, units, strict=True)], after))
                unit = after

    def pooled(self, pictures: Tensor, pool: Callable[[Tensor], Tensor], first: int = 0) -> list[Tensor]:
        with full_precision(pictures):
            grey = pictures[:, 0].contiguous()[..., None].permute(0, 3, 1, 2)
            maps = F.conv2d(grey, *self._stem, self._first.stride, self._first.padding)
            maps, found = _halved(maps.clamp_(0, 255).to(torch.uint8)), []
            for number, (blocks, unit) in enumerate(self._stages):
                for block in blocks:
                    maps = block(maps)
                if number >= first:
                    found.append((pool(maps).unflatten(2, (-1, len(unit))) * unit).flatten(2))
        return found


_MADE: dict[tuple[str, Picturing], EightBitResNet] = {}


def to_eight_bits(net: ImageResNet, picturing: Picturing) -> None:
    """Change a copy that was made for prediction. Encoders with the same weights share the work."""
    if net.is_bottleneck:
        if (made := _MADE.get(key := (weights_digest(net), picturing))) is None:
            if len(_MADE) >= _MOST_KEPT:
                _MADE.clear()
            made = _MADE[key] = EightBitResNet(net, picturing)
        net.pooled = made.pooled  # type: ignore[method-assign]
