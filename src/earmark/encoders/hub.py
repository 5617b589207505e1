"""Files of a model on the Hugging Face hub or in a local folder."""

import json
import pickle
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from earmark.errors import EarmarkError

Config = dict[str, Any]
_REVISIONS = {
    "openai/whisper-base": "e37978b90ca9030d5170a5c07aadb050351a65bb",
    "microsoft/resnet-50": "34c2154c194f829b11125337b98c8f5f9965ff19",
}
_WEIGHTS = ("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json")
_OLD_NAMES = {"parametrizations.weight.original0": "weight_g", "parametrizations.weight.original1": "weight_v"}


def unavailable(source: str, cause: object) -> EarmarkError:
    return EarmarkError(
        f"Cannot get the encoder {source!r}: {str(cause).strip().splitlines()[0]}\n"
        "Check its name and your network, name a local folder with `--set encoder=FOLDER`, "
        "or train with no download: `--recipe scratch`."
    )


def model_file(source: str, *names: str) -> Path | None:
    """The first of the files that the model has. One that was downloaded before is used without the network."""
    if Path(source).is_dir():
        return next((Path(source, name) for name in names if Path(source, name).is_file()), None)
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import RemoteEntryNotFoundError

    revision = _REVISIONS.get(source)
    try:
        cached = [try_to_load_from_cache(source, name, revision=revision) for name in names]
        if found := next((path for path in cached if isinstance(path, str)), None):
            return Path(found)
        for name in (name for name, known in zip(names, cached, strict=True) if known is None):
            try:
                return Path(hf_hub_download(source, name, revision=revision))
            except RemoteEntryNotFoundError:
                continue
    except Exception as error:  # the hub's client raises its HTTP library's errors as well as its own
        raise unavailable(source, f"{type(error).__name__}: {error}") from error
    return None


def read_config(source: str) -> Config:
    config = _read_json(source, _required(source, "config.json"))
    if "model_type" not in config:
        raise EarmarkError(f"The encoder {source!r} is not in the transformers format: its config has no model_type.")
    if config["model_type"] == "audio-spectrogram-transformer" and (
        file := model_file(source, "preprocessor_config.json")
    ):
        config["preprocessor"] = _read_json(source, file)
    return {key: value for key, value in config.items() if key not in ("id2label", "label2id", "_name_or_path")}


def read_weights(source: str, part: str = "") -> dict[str, Tensor]:
    """The tensors whose names hold `part`, from one file or its shards. A .bin is read as tensors only, never run."""
    files = [_required(source, *_WEIGHTS)]
    if files[0].suffix == ".json":
        shards = {Path(file).name for name, file in _read_json(source, files[0])["weight_map"].items() if part in name}
        files = [_required(source, shard) for shard in sorted(shards)]
    weights: dict[str, Tensor] = {}
    try:
        for path in files:
            if path.suffix == ".bin":
                weights |= {name: v for name, v in torch.load(path, "cpu", weights_only=True).items() if part in name}
            else:
                with safe_open(path, "pt") as file:
                    weights |= {name: file.get_tensor(name) for name in file.keys() if part in name}  # noqa: SIM118
    except (SafetensorError, pickle.UnpicklingError, EOFError) as error:
        raise unavailable(source, f"its weights are damaged: {error}") from None
    return weights


def ending_in(name: str, weights: Mapping[str, Tensor]) -> Tensor:
    """The one tensor that has this name under some prefix."""
    old = re.sub("|".join(_OLD_NAMES), lambda found: _OLD_NAMES[found[0]], name)
    matches = sorted((key for key in weights if f".{key}".endswith((f".{name}", f".{old}"))), key=len)
    if not matches or (len(matches) > 1 and len(matches[0]) == len(matches[1])):
        raise KeyError(name)
    return weights[matches[0]]


def _required(source: str, *names: str) -> Path:
    if (file := model_file(source, *names)) is None:
        raise unavailable(source, f"it has no {' or '.join(names)}.")
    return file


def _read_json(source: str, file: Path) -> Config:
    try:
        return dict(json.loads(file.read_bytes()))
    except (ValueError, TypeError) as error:
        raise unavailable(source, f"its {file.name} is damaged: {error}") from None
