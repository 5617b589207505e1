"""Files of a model on the Hugging Face hub or in a local folder."""

import json
from pathlib import Path

from safetensors import SafetensorError, safe_open
from torch import Tensor

from earmark.errors import EarmarkError
from earmark.networks.encoders.base import Config


def unavailable(source: str, cause: object) -> EarmarkError:
    return EarmarkError(
        f"Cannot get the encoder {source!r}: {str(cause).strip().splitlines()[0]}\n"
        "Check its name and your network, name a local folder with `--set encoder=FOLDER`, "
        "or train with no download: `--recipe scratch`."
    )


def model_file(source: str, name: str) -> Path:
    """A file that was downloaded before is used without touching the network."""
    if Path(source).is_dir():
        if not (Path(source) / name).is_file():
            raise unavailable(source, f"it has no {name}.")
        return Path(source) / name
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(source, name)
        return Path(cached if isinstance(cached, str) else hf_hub_download(source, name))
    except Exception as error:  # the hub's client raises its HTTP library's errors as well as its own
        raise unavailable(source, f"{type(error).__name__}: {error}") from error


def read_config(source: str) -> Config:
    try:
        config = dict(json.loads(model_file(source, "config.json").read_bytes()))
    except (ValueError, TypeError) as error:
        raise unavailable(source, f"its config.json is damaged: {error}") from None
    if "model_type" not in config:
        raise EarmarkError(f"The encoder {source!r} is not in the transformers format: its config has no model_type.")
    return {key: value for key, value in config.items() if key not in ("id2label", "label2id", "_name_or_path")}


def read_weights(source: str, part: str) -> dict[str, Tensor]:
    """The tensors whose names hold `part`."""
    try:
        with safe_open(model_file(source, "model.safetensors"), "pt") as file:
            return {name: file.get_tensor(name) for name in file.keys() if part in name}  # noqa: SIM118
    except SafetensorError as error:
        raise unavailable(source, f"its weights are damaged: {error}") from None
