"""Synthesised sounds: the demo's classes, and the backgrounds that every model learns to ignore."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from earmark.audio.decode import Samples

Signal = NDArray[np.float64]
_RATE = 16_000


def coloured_noise(random: np.random.Generator, size: int, rate: int, slope: float, corner_hz: float = 20) -> Signal:
    """Noise of unit deviation whose power is flat up to `corner_hz`, then falls as frequency ** -slope."""
    hertz = np.fft.rfftfreq(size, 1 / rate)
    noise = np.fft.irfft(np.fft.rfft(random.normal(size=size)) * (1 + (hertz / corner_hz) ** 2) ** (-slope / 4), size)
    return noise / noise.std()


def backgrounds(rate: int, size: int) -> Samples:
    """Silence, hiss, rumble and mains hum, (sounds, size): always the same ones."""
    random, times = np.random.default_rng(0), np.arange(size) / rate
    shapes = [(slope, 20) for slope in (-2, -1, 0, 0.5, 1, 1.5, 2, 3)]
    shapes += [(2, 1), (2, 300), (2, 1500), (4, 200), (4, 1000), (12, 1000), (12, 3000)]
    sounds = [np.zeros(size), np.ones(size), *(coloured_noise(random, size, rate, *shape) for shape in shapes)]
    for hertz, harmonics, hiss in [
        (50, 1, 1e-4),
        (60, 1, 0.03),
        (50, 4, 0.1),
        (60, 4, 1e-3),
        (50, 12, 0.01),
        (60, 8, 0.5),
    ]:
        hum = sum(np.sin(2 * np.pi * hertz * k * times) / k for k in range(1, harmonics + 1))
        sounds.append(hum + hiss * random.normal(size=size))
    return np.array(sounds, np.float32)


def _tone(hertz: Signal, harmonics: int) -> Signal:
    phase = 2 * np.pi * np.cumsum(hertz) / _RATE
    return np.sum([np.sin(k * phase) / k for k in range(1, harmonics + 1)], axis=0)


# Each takes the times, a base pitch, a pace, and noise.
_VOICES: dict[str, Callable[[Signal, float, float, Signal], Signal]] = {
    "beeps": lambda t, pitch, pace, noise: _tone(0 * t + 2 * pitch, 1) * (t * 6 * pace % 1 < 0.5),
    "falling": lambda t, pitch, pace, noise: _tone(2.5 * pitch * 2 ** (-2 * pace * t), 3),
    "knocks": lambda t, pitch, pace, noise: 3 * noise * np.exp(-12 * (t * 6 * pace % 1)),
    "rising": lambda t, pitch, pace, noise: _tone(pitch * 2 ** (2 * pace * t), 3),
    "warble": lambda t, pitch, pace, noise: _tone(1.5 * pitch * (1 + 0.15 * np.sin(35 * pace * t)), 3),
}
DEMO_CLASSES = list(_VOICES)


def write_demo_sound(path: Path, name: str, random: np.random.Generator) -> None:
    """One second: a sound of the named class, at a random pitch, pace, time and level, in noise."""
    import soundfile

    size = int(random.uniform(0.5, 0.8) * _RATE)
    noise = coloured_noise(random, size, _RATE, 2, random.uniform(300, 3000))
    voice = _VOICES[name](np.arange(size) / _RATE, random.uniform(250, 650), random.uniform(0.7, 1.3), noise)
    clip = coloured_noise(random, _RATE, _RATE, random.uniform(0, 2)) * 10 ** random.uniform(-1.5, -0.2)
    start = random.integers(_RATE - size)
    clip[start : start + size] += voice * np.hanning(size) ** 0.25
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, clip / np.abs(clip).max() * random.uniform(0.05, 0.9), _RATE)
