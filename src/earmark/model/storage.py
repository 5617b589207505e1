"""The model folder: `model.json` and `weights.safetensors`. Neither can hold code."""

import json
import os
import shutil
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn

from earmark.errors import EarmarkError
from earmark.files import PathLike, file_digest, write_file, writing
from earmark.model.base import Model
from earmark.model.description import FORMAT, described, empty_model, migrated

_BUILDING_SLACK = 4  # some networks make weights that they then share or replace
_DESCRIPTION, _WEIGHTS = "model.json", "weights.safetensors"


def tensors_of(module: nn.Module) -> dict[str, Tensor]:
    return {name: value.detach().cpu().contiguous() for name, value in module.state_dict().items()}


def check_destination(folder: Path, *, overwrite: bool) -> None:
    """Fail now, not after training. Only a model is ever overwritten, never other files."""
    if folder.exists() and not folder.is_dir():
        raise EarmarkError(f"{folder} is a file, and a model is a folder. Choose another name.")
    held = {path.name for path in folder.iterdir()} if folder.exists() else set()
    if held and not held & {_DESCRIPTION, _WEIGHTS}:
        raise EarmarkError(f"{folder} holds files that are not a model. Choose a new or empty folder.")
    if held and not overwrite:
        raise EarmarkError(f"{folder} already holds a model. Choose another name, or pass --overwrite.")
    with writing(folder):
        _new_draft(folder).rmdir()


def save(model: Model, folder: PathLike, *, overwrite: bool = False) -> None:
    """Write the model in one step: a kill leaves the old model or the new one, whole."""
    folder = Path(folder)
    check_destination(folder, overwrite=overwrite)
    tensors = tensors_of(model)
    if not all(value.isfinite().all() for value in tensors.values()):
        raise EarmarkError("The model's weights are not finite, so it was not saved. Lower learning_rate.")
    with writing(folder):
        draft = _new_draft(folder)
        try:
            write_file(draft / _WEIGHTS, safetensors.torch.save(tensors))
            description = described(model) | {"weights_digest": file_digest(draft / _WEIGHTS)}
            write_file(draft / _DESCRIPTION, json.dumps(description, indent=1))
            _publish(draft, folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def _new_draft(folder: Path) -> Path:
    draft = folder.resolve().with_name(f".{uuid.uuid4().hex}.draft")
    draft.mkdir(parents=True)
    return draft


def _publish(draft: Path, folder: Path) -> None:
    """A new folder is one rename. Over an old model, the step that counts is the rename of the weights.

    The new description waits beside the old one until then, and `load` takes whichever matches the weights.
    """
    if folder.exists():
        (draft / _DESCRIPTION).replace(folder / f"{_DESCRIPTION}.next")
        (draft / _WEIGHTS).replace(folder / _WEIGHTS)
        (folder / f"{_DESCRIPTION}.next").replace(folder / _DESCRIPTION)
    else:
        os.rename(draft, folder.resolve())


def load(folder: PathLike) -> Model:
    """Open a model folder. Needs no network."""
    folder = Path(folder)
    files = [file for file in (folder / f"{_DESCRIPTION}.next", folder / _DESCRIPTION) if file.is_file()]
    if not files:
        raise EarmarkError(
            f"{folder} is not a model. Name the folder that `earmark train` made, with its {_DESCRIPTION}."
        )
    try:
        descriptions = [json.loads(file.read_bytes()) for file in files]
        if (found := descriptions[0]["format"]) > FORMAT:
            raise EarmarkError(f"{folder} has format {found}, newer than this earmark's {FORMAT}. Upgrade earmark.")
        digest = file_digest(folder / _WEIGHTS)
        saved = next((each for each in descriptions if each["weights_digest"] == digest), None)
        if saved is None:
            raise ValueError(f"{_WEIGHTS} is not the file that {_DESCRIPTION} describes")
        saved, tensors = migrated(saved, safetensors.torch.load_file(folder / _WEIGHTS))
        with torch.random.fork_rng(devices=[]), _no_larger_than(folder / _WEIGHTS):
            model = empty_model(saved)
        model.load_state_dict(tensors)
        if model.outputs() != len(model.classes):
            raise ValueError("its classes do not match its weights")
    except (OSError, ValueError, LookupError, TypeError, RuntimeError, safetensors.SafetensorError) as error:
        cause = f"{type(error).__name__}: {str(error)[:200]}"
        raise EarmarkError(f"The model {folder} is damaged ({cause}). Copy or train it again.") from error
    return model.requires_grad_(False)


@contextmanager
def _no_larger_than(weights: Path) -> Iterator[None]:
    """Stop building a network that outgrows its weights, before the memory is touched."""
    left, thread = _BUILDING_SLACK * weights.stat().st_size, threading.get_ident()

    def spend(_module: nn.Module, _name: str, weight: nn.Parameter) -> None:
        nonlocal left
        if threading.get_ident() == thread and (left := left - weight.nbytes) < 0:
            raise ValueError(f"{_DESCRIPTION} describes more than {_WEIGHTS} holds")

    with nn.modules.module.register_module_parameter_registration_hook(spend):
        yield
