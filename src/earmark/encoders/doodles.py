"""Made-up spectrograms, for setting up an encoder in a way that depends on nobody's recordings."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

_BANDS, _FRAMES = 128, 256


def doodles(count: int) -> Tensor:
    """Levels (count, bands, frames) in dB above the floor: whistles, buzzes and bursts over noise. Always the same."""
    random = np.random.default_rng(0)
    pictures = np.empty((count, _BANDS, _FRAMES), np.float32)
    for number in range(count):
        sounds = [_sound(random) for _ in range(4 - number % 4)]
        pictures[number] = 10 * np.log10(_noise(random) + sum(sounds))
    return torch.from_numpy(pictures)


def _between(random: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** random.random())


def _wander(random: np.random.Generator, size: int, turns: int) -> NDArray[Any]:
    return np.interp(np.linspace(0, turns, size), np.arange(turns + 1), random.normal(size=turns + 1))


def _noise(random: np.random.Generator) -> NDArray[Any]:
    """High mel bands are wide, and so steadier."""
    bins = np.geomspace(1, 8, _BANDS)[:, None]
    colour = np.linspace(1, -1, _BANDS) ** 3 * random.uniform(-5, 25) + 3 * _wander(random, _BANDS, 8) + 2
    return random.gamma(bins, 1 / bins, (_BANDS, _FRAMES)) * 10 ** (colour[:, None] / 10)


def _sound(random: np.random.Generator) -> NDArray[Any]:
    """The power of one note, repeated for a while, with an echo."""
    length = round(_between(random, 2, 80))
    bands, width = np.arange(_BANDS)[:, None], 0.5 * 60 ** (random.random() ** 2)
    pitch = random.uniform(0, _BANDS) + _between(random, 0.5, 12) * _wander(random, length, int(random.integers(1, 6)))
    note = np.zeros((_BANDS, length))
    for harmonic in range(random.choice([1, 1, 2, 4, 12])):
        apart = np.log1p(harmonic) * (10 + pitch / 4)
        note += np.exp(-np.abs(bands - pitch - apart).clip(max=30 * width) * 2 / width) * 0.5**harmonic
    note *= np.hanning(length + 2)[1:-1] ** 2
    power, period = np.zeros((_BANDS, _FRAMES + length)), round(length * _between(random, 1, 4))
    for start in range(random.integers(_FRAMES // 2), _FRAMES, period)[: round(_between(random, 1, 40))]:
        power[:, start : start + length] += note * _between(random, 0.5, 2)
    lag = np.arange(_FRAMES) - np.arange(_FRAMES)[:, None]
    echo = (lag == 0) + (lag > 0) * 0.1 * np.exp(-np.abs(lag).clip(max=60) / _between(random, 0.5, 6))
    return (
        power[:, :_FRAMES] @ echo * random.gamma(3, 1 / 3, (_BANDS, _FRAMES)) * 10 ** (1 + 4.5 * random.random() ** 2)
    )
