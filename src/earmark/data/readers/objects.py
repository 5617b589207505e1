"""DATA that is already in Python: DataFrames, Hugging Face data sets, and lists of arrays with their labels."""

import io
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeGuard

import numpy as np

from earmark.audio.arrays import mono
from earmark.data.clips import Clip
from earmark.data.readers.clip_tables import clips_of_rows
from earmark.errors import EarmarkError
from earmark.files import CACHE_FIX, PathLike, cache_folder, content_digest, replacing
from earmark.tables import Row

_WANTED = "DATA is a path, a list of paths, a DataFrame, a Hugging Face data set, or a list of (samples, rate, label)"


def is_path(value: object) -> TypeGuard[PathLike]:
    return isinstance(value, str | os.PathLike)


def clips_of_object(data: Any) -> list[Clip]:
    """Paths start from the working folder. Sound that has no file is given one in the cache."""
    rows = [_row(f"Row {number}", record) for number, record in enumerate(_records(data))]
    return clips_of_rows(rows, [Path(row["path"]) for row in rows])


def _records(data: Any) -> Iterable[Mapping[str, Any]]:
    if hasattr(data, "features") and hasattr(data, "cast_column"):
        return _data_set_records(data)
    if hasattr(data, "columns") and hasattr(data, "to_dict"):
        return data.astype(object).where(data.notna(), None).to_dict("records")
    if not isinstance(data, list | tuple):
        raise EarmarkError(f"{_WANTED}, not {type(data).__name__}.")
    if not all(isinstance(item, Mapping) or (isinstance(item, tuple | list) and len(item) == 3) for item in data):
        raise EarmarkError(f"{_WANTED}. Give None as the label of an unlabelled sound.")
    return [
        item if isinstance(item, Mapping) else dict(zip(("audio", "rate", "label"), item, strict=True)) for item in data
    ]


def _data_set_records(data: Any) -> Iterable[Mapping[str, Any]]:
    """The audio stays encoded, so that the library's own decoder need not be installed."""
    for name, kind in data.features.items():
        if type(kind).__name__ == "Audio":
            data = data.cast_column(name, type(kind)(decode=False))
    classes = {name: getattr(kind, "feature", kind) for name, kind in data.features.items()}
    for record in data:
        for name, kind in classes.items():
            if hasattr(kind, "int2str") and record[name] is not None:
                record[name] = [kind.int2str(int(number)) for number in np.atleast_1d(record[name]) if number >= 0]
        yield record


def _row(where: str, record: Mapping[str, Any]) -> Row:
    values = {str(key).casefold(): value for key, value in record.items()}
    sounds = (values.pop(name) for name in ("path", "audio", "file", "filename", "file_name") if name in values)
    if (sound := next((each for each in sounds if each is not None), None)) is None:
        raise EarmarkError(f"{where} has no path or audio.")
    path = _file_of(where, sound, values.get("rate") or values.get("sampling_rate"))
    return Row(where, {key: _text(value) for key, value in values.items()} | {"path": str(path)}, "\t")


def _text(value: Any) -> str:
    if isinstance(value, list | tuple | set | np.ndarray):
        return ";".join(map(_text, value))
    return "" if value is None else str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _file_of(where: str, sound: Any, rate: int | None) -> Path:
    import soundfile

    if isinstance(sound, Mapping):
        if sound.get("bytes"):
            return _kept(sound["bytes"])
        sound, rate = sound.get("array", sound.get("path")), sound.get("sampling_rate", rate)
    if is_path(sound):
        return Path(sound)
    if not rate:
        raise EarmarkError(f"{where} has samples and no rate. Give it as `rate`.")
    # AU, since a WAV of floats holds the time it was written, and so would differ each time.
    soundfile.write(content := io.BytesIO(), mono(sound, int(rate)), int(rate), "FLOAT", format="AU")
    return _kept(content.getvalue())


def _kept(content: bytes) -> Path:
    path = cache_folder("arrays") / f"{content_digest(content)}.audio"
    if not path.exists():
        with replacing(path, durable=False, fix=CACHE_FIX) as file:
            file.write(content)
    return path
