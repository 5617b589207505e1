"""A stretch of a recording as a picture and as sound."""

import numpy as np
import torch

from earmark.audio.decode import Samples
from earmark.audio.spectra import decibels
from earmark.data.clips import Clip
from earmark.data.files import AudioFile
from earmark.data.sounds import Sound
from earmark.errors import EarmarkError
from earmark.figures import spectrogram_png

LONGEST_SECONDS = 120
_COLUMNS, _ROWS = 900, 256


def stretch(file: AudioFile, start: float, end: float) -> Samples:
    if not (0 <= start < min(end, file.seconds) and end - start <= LONGEST_SECONDS + 1):
        raise EarmarkError(f"A stretch must lie in its recording, and last at most {LONGEST_SECONDS} s.")
    first = min(int(start * file.rate), file.samples - 1)
    samples = Sound(Clip(file.path), file, file.rate, 0, file.samples).read(
        first, max(round((end - start) * file.rate), 1)
    )
    return samples - samples.mean()


def picture(samples: Samples, rate: int, top_hz: float) -> bytes:
    """Linear in frequency from 0 to `top_hz`, with the floor dark whatever the recording's level."""
    share = min(max(2 * top_hz / rate, 1e-3), 1)
    size = 2 ** int(np.log2(np.clip(4 * len(samples) / _COLUMNS, 256 / share, 2 * _ROWS / share)))
    hop = max(min(len(samples) // _COLUMNS, size), 1)
    spectra = torch.stft(
        torch.from_numpy(samples), size, hop, window=torch.hann_window(size), pad_mode="constant", return_complex=True
    )
    power = spectra[: max(round(share * len(spectra)), 2)].abs().square()[None]
    levels = decibels(
        torch.nn.functional.adaptive_max_pool2d(power, (power.shape[1], min(power.shape[2], _COLUMNS)))[0] * 1e6
    )
    floor = max(float(levels.median()) - 5, float(levels.max()) - 80)
    return spectrogram_png((levels - floor) * 80 / max(float(levels.max()) - floor, 30), 80)
