"""3x3 convolutions with a quarter of the multiplications: Winograd's F(4x4, 3x3), after Lavin and Gray (2016).

Each 6x6 tile of the input is taken to 36 points, where convolving is one matrix product for each, and back to 4x4
outputs. oneDNN has no such kernel for AVX2, where its direct weight gradient is also at half the processor's speed.
"""

import functools
import math
from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor

_TILE, _POINTS = 4, 6
_VALUES_IN_CACHE = 2**19
_LEAST_VALUES, _LEAST_CHANNELS = 20_000, 32


def _powers(count: int) -> Tensor:
    """Evaluates a polynomial of `count` coefficients at five small points, and at infinity."""
    finite = torch.linalg.vander(torch.tensor([0, 1, -1, 2, -2], dtype=torch.float64), N=count)
    return torch.cat([finite, torch.eye(count)[-1:]])


_OF_KERNELS = torch.kron(_powers(3), _powers(3)).float()
_OF_INPUTS, _OF_OUTPUTS = _powers(_POINTS).inverse().T.round(decimals=12), _powers(_TILE)


@functools.lru_cache(128)
def _sums(way: Literal["inputs", "outputs", "back"], lines: int, length: int) -> tuple[Tensor, Tensor, Tensor]:
    """The sparse matrix from (lines, length) to (points, lines, tiles), or back, as `embedding_bag` takes it."""
    matrix, reach = (_OF_INPUTS, 1) if way == "inputs" else (_OF_OUTPUTS, 0)
    tiles, (point, tap) = math.ceil(length / _TILE), matrix.nonzero().T
    line, tile = torch.arange(lines)[:, None, None], torch.arange(tiles)[:, None]
    place = tile * _TILE + tap - reach
    inside = ((place >= 0) & (place < length)).expand(lines, -1, -1)  # the rest is padding
    rows, columns = ((point * lines + line) * tiles + tile)[inside], (line * length + place)[inside]
    count = _POINTS * lines * tiles
    if way == "back":
        rows, columns, count = columns, rows, lines * length
    rows, order = rows.sort(stable=True)
    shares = matrix[point, tap].float().expand_as(inside)[inside]
    return columns[order].int(), torch.searchsorted(rows, torch.arange(count + 1)).int(), shares[order]


def _summed(cells: Tensor, way: Literal["inputs", "outputs", "back"], lines: int, length: int) -> Tensor:
    columns, starts, shares = _sums(way, lines, length)
    return F.embedding_bag(columns, cells, starts, mode="sum", per_sample_weights=shares, include_last_offset=True)


def _to_points(maps: Tensor, way: Literal["inputs", "outputs"]) -> Tensor:
    """(points across x points down, tiles, channels) of maps (clips, channels, height, width)."""
    clips, channels, height, width = maps.shape
    rows = _summed(maps.permute(0, 2, 3, 1).contiguous().view(clips * height, -1), way, clips, height)
    return _summed(rows.view(-1, channels), way, len(rows), width).view(_POINTS**2, -1, channels)


def _to_maps(points: Tensor, like: Tensor) -> Tensor:
    clips, _, height, width = like.shape
    lines = _POINTS * clips * math.ceil(height / _TILE)
    rows = _summed(points.flatten(0, 1), "back", lines, width).view(lines, -1)
    return _summed(rows, "back", clips, height).view(clips, height, width, -1).permute(0, 3, 1, 2)


def _kernel_points(weight: Tensor) -> Tensor:
    return (_OF_KERNELS @ weight.permute(3, 2, 1, 0).reshape(9, -1)).view(-1, weight.shape[1], weight.shape[0])


def _in_cache(maps: Tensor) -> list[slice]:
    size = max(_VALUES_IN_CACHE // maps[0].numel(), 1)
    return [slice(start, start + size) for start in range(0, len(maps), size)]


class Convolution(torch.autograd.Function):
    """`conv2d(maps, weight, padding=1)` in float32, with channels-last results."""

    @staticmethod
    def forward(context: Any, maps: Tensor, weight: Tensor) -> Tensor:
        context.save_for_backward(maps, weight)
        shape, kernels = (len(maps), len(weight), *maps.shape[2:]), _kernel_points(weight)
        convolved = torch.empty(shape, memory_format=torch.channels_last)
        for clips in _in_cache(maps):
            convolved[clips] = _to_maps(_to_points(maps[clips], "inputs") @ kernels, maps[clips])
        return convolved

    @staticmethod
    def backward(context: Any, slopes: Tensor) -> tuple[Tensor, Tensor | None]:
        """The maps' gradient is the slopes convolved with the turned kernels; the kernels' reuses the same points."""
        (maps, weight), trains = context.saved_tensors, context.needs_input_grad[1]
        turned = _kernel_points(weight.flip(2, 3).transpose(0, 1))
        of_maps, of_turned = torch.empty_like(maps), torch.zeros_like(turned)
        for clips in _in_cache(maps):
            points = _to_points(slopes[clips], "inputs")
            of_maps[clips] = _to_maps(points @ turned, maps[clips])
            if trains:
                of_turned.baddbmm_(points.mT, _to_points(maps[clips], "outputs"))
        if not trains:
            return of_maps, None
        of_taps = (_OF_KERNELS.T.flip(0) @ of_turned.flatten(1)).view(3, 3, *weight.shape[:2])
        return of_maps, of_taps.permute(2, 3, 1, 0)


def is_faster(maps: Tensor) -> bool:
    """On AVX2 in float32, for maps that fill their tiles and are worth taking the kernels to points for."""
    if not maps.is_cpu or maps.dtype != torch.float32 or torch.is_autocast_enabled("cpu"):
        return False
    if torch.compiler.is_compiling() or torch.backends.cpu.get_cpu_capability() != "AVX2":
        return False
    clips, channels, height, width = maps.shape
    is_large = channels * height * width >= _LEAST_VALUES and clips * height * width >= 4 * channels
    return is_large and min(height, width) >= _TILE and channels >= _LEAST_CHANNELS
