"""What users hand to `predict` and `embed`: files, folders, or arrays."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from earmark.audio.decode import Samples, check_format, convert, downmix, stream
from earmark.corpus.folders import find_audio
from earmark.errors import EarmarkError
from earmark.files import PathLike

Array = NDArray[Any] | torch.Tensor
Audio = PathLike | Array | Sequence[PathLike] | Sequence[Array]
Source = Path | Array


def sources_of(audio: Audio) -> list[Source]:
    items: list[Any] = [audio] if isinstance(audio, str | os.PathLike | np.ndarray | torch.Tensor) else list(audio)
    return list(find_audio(items)) if all(isinstance(item, str | os.PathLike) for item in items) else items


def blocks_of(source: Source, given_rate: int | None, rate: int) -> Iterator[Samples]:
    """An array is (samples,), or has its channels along its shorter axis."""
    if isinstance(source, str | os.PathLike):
        return stream(Path(source), rate)
    if given_rate is None:
        raise EarmarkError("An array does not say what its sample rate is. Pass `rate`.")
    raw = source.detach().cpu().numpy() if isinstance(source, torch.Tensor) else np.asarray(source)
    if raw.ndim not in (1, 2) or raw.dtype.kind not in "fi" or not raw.size:
        raise EarmarkError(f"Audio must be floats or signed integers on one or two axes, not {raw.dtype} {raw.shape}.")
    frames = raw.reshape(len(raw), -1).astype(np.float32)
    frames = frames.T if frames.shape[1] > len(frames) else frames
    check_format("the array", given_rate, frames.shape[1])
    full_scale = 2.0 ** (8 * raw.itemsize - 1) if raw.dtype.kind == "i" else 1.0
    return convert("the array", [downmix(frames) / np.float32(full_scale)], given_rate, rate)
