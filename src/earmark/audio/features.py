"""Front ends: what turns waveforms (clips, samples) into a network's input (clips, bands, frames)."""

import math
from typing import ClassVar, Literal, Self

import torch
from torch import Tensor, nn

from earmark.audio.spectra import MelLevels, above_floor, below_peak, peak_normalised
from earmark.components import Component, setting
from earmark.errors import EarmarkError
from earmark.hardware import full_precision
from earmark.limits import MAX_SPECTRUM_VALUES

RANGE_DB = 80


class Features(Component, axis="features"):
    """The settings of a front end."""

    in_decibels: ClassVar[bool] = True

    @property
    def rows(self) -> int:
        raise NotImplementedError

    def fitted(self, rate: int, window: int) -> Self:
        """These settings with every open one chosen for windows of `window` samples."""
        return self

    def build(self, rate: int) -> nn.Module:
        raise NotImplementedError


class LogMel(Features, name="log-mel"):
    """Power in HTK mel bands from 0 Hz to Nyquist, in dB."""

    bands: int = setting(64, "mel bands", ge=4, le=512)
    fft_size: int | None = setting(None, "samples per frame; unset: about two hops", ge=16, le=32768)
    hop: int | None = setting(None, "samples between frames; unset: whatever gives `frames`", ge=8, le=2**20)
    frames: int | None = setting(None, "frames in a window; unset: 32 to 192, by its length", ge=2, le=10_000)
    window: Literal["hann", "hamming"] = setting("hann", "the taper of each frame")
    relative: bool = setting(True, "count dB down from the clip's peak, so that recording level does not matter")

    @property
    def rows(self) -> int:
        return self.bands

    def fitted(self, rate: int, window: int) -> Self:
        seconds = window / rate
        frames = self.frames or min(max(round(7.5 * seconds**0.72), 4), 24) * 8
        hop = self.hop or min(max(math.ceil((window + 1) / frames), 8), 2**20)
        fft_size = self.fft_size or min(max(2 ** math.ceil(math.log2(1.5 * hop)), 256), 32768)
        if window // hop * fft_size > MAX_SPECTRUM_VALUES:
            raise EarmarkError(
                f"{window // hop} frames of {fft_size} samples pass the limit of {MAX_SPECTRUM_VALUES} values "
                "in a window. Raise hop, or lower clip_seconds."
            )
        return self.but(hop=hop, fft_size=fft_size)

    def build(self, rate: int) -> nn.Module:
        return _Relative(self.mel_levels(rate)) if self.relative else self.mel_levels(rate)

    def mel_levels(self, rate: int) -> MelLevels:
        assert self.fft_size and self.hop, "call fitted() first"
        return MelLevels(rate, self.fft_size, self.hop, self.bands, taper=self.window)


class Mfcc(LogMel, name="mfcc"):
    """The first coefficients of the log-mel's orthonormal cosine transform."""

    in_decibels = False
    coefficients: int = setting(20, "coefficients kept", ge=1)

    def __post_init__(self) -> None:
        self.ordered(("coefficients", "bands"))

    @property
    def rows(self) -> int:
        return self.coefficients

    def build(self, rate: int) -> nn.Module:
        return Cepstra(super().build(rate), _Cosines(self.coefficients, self.bands))


class AboveFloor(LogMel, name="above-floor"):
    """The log-mel with the recording's own floor at -60 dB, so that a loud sound does not change how others look."""

    def build(self, rate: int) -> nn.Module:
        return _AboveFloor(self.mel_levels(rate))


class Waveform(Features, name="waveform"):
    """The samples themselves, for the network `raw`. Each column is a run of them."""

    in_decibels = False
    run: int = setting(64, "samples in a column", ge=4, le=1024)

    @property
    def rows(self) -> int:
        return self.run

    def build(self, rate: int) -> nn.Module:
        return _Folded(self.run)


class _Folded(nn.Module):
    def __init__(self, run: int) -> None:
        super().__init__()
        self.run = run

    def forward(self, waveforms: Tensor) -> Tensor:
        padded = nn.functional.pad(peak_normalised(waveforms), (0, -waveforms.shape[1] % self.run))
        return padded.unflatten(1, (-1, self.run)).mT


class _AboveFloor(nn.Module):
    def __init__(self, levels: MelLevels) -> None:
        super().__init__()
        self.levels = levels

    def forward(self, waveforms: Tensor) -> Tensor:
        return above_floor(self.levels(peak_normalised(waveforms))[..., :-1])


class Cepstra(nn.Sequential):
    """Levels, then their transform. Augmentations that work in dB go between the two."""


class _Relative(nn.Module):
    def __init__(self, levels: MelLevels) -> None:
        super().__init__()
        self.levels = levels

    def forward(self, waveforms: Tensor) -> Tensor:
        return below_peak(self.levels(peak_normalised(waveforms)), RANGE_DB)


class _Cosines(nn.Module):
    basis: Tensor

    def __init__(self, coefficients: int, bands: int) -> None:
        super().__init__()
        basis = torch.outer(torch.arange(coefficients), (torch.arange(bands) + 0.5) * math.pi / bands).cos()
        self.register_buffer("basis", nn.functional.normalize(basis), persistent=False)

    def forward(self, levels: Tensor) -> Tensor:
        with full_precision(levels):
            return self.basis @ levels
