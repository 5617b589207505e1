"""Sound that users hand over as arrays."""

from typing import Any

import numpy as np

from earmark.audio.decode import Samples, check_format, downmixed
from earmark.errors import EarmarkError

_SURELY_CHANNELS = 2


def mono(array: Any, rate: int) -> Samples:
    """One sound: (samples,), (samples, channels) as soundfile gives it, or one or two rows of channels."""
    raw = array.detach().cpu().numpy() if hasattr(array, "detach") else np.asarray(array)
    if raw.ndim not in (1, 2) or raw.dtype.kind not in "fi" or not raw.size:
        raise EarmarkError(f"Audio must be floats or signed integers on one or two axes, not {raw.dtype} {raw.shape}.")
    if raw.ndim == 2 and _SURELY_CHANNELS < len(raw) < raw.shape[1]:
        raise EarmarkError(
            f"An array of shape {raw.shape} could be {len(raw)} sounds, or one sound of {len(raw)} channels. "
            "Pass list(array) for so many sounds, or array.T for one."
        )
    frames = raw.reshape(len(raw), -1).astype(np.float32)
    channels = frames if frames.shape[1] > len(frames) else frames.T
    check_format("the array", rate, len(channels))
    full_scale = 2.0 ** (8 * raw.itemsize - 1) if raw.dtype.kind == "i" else 1.0
    return next(downmixed([channels])) / np.float32(full_scale)
