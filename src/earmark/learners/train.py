"""`earmark train`."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from earmark.data.reader import Data, read_corpus
from earmark.files import PathLike, exclusive
from earmark.hardware import pick_device
from earmark.learners.base import Callback, Training
from earmark.learners.fitting import fit
from earmark.learners.recipe import Recipe
from earmark.learners.recipe_files import resolve
from earmark.methods import Method
from earmark.model.base import Model
from earmark.model.storage import check_destination, save
from earmark.networks import Network


def train(
    data: Data,
    out: PathLike | None = None,
    *,
    unlabelled: PathLike | None = None,
    complete: bool = False,
    recipe: PathLike | Recipe | None = None,
    method: str | Method | None = None,
    network: str | Network | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    device: str = "auto",
    callback: Callback | None = None,
    overwrite: bool = False,
) -> Model:
    """Train a model on every label in `data`, and save it as the folder `out` if one is named.

    With `complete`, a recording that has marks holds none of the classes anywhere else.
    `method`, `network` and `settings` override the recipe. A killed run resumes when it is called again.
    `callback` is given each line of the history as it is made.
    """
    corpus = read_corpus(data, unlabelled)
    named = {key: value for key, value in {"method": method, "network": network, "complete": complete}.items() if value}
    training = Training(resolve(recipe, {**(settings or {}), **named}, corpus), seed, pick_device(device))
    training = replace(training, callback=callback) if callback else training
    if out is None:
        model = fit(corpus, training)
    else:
        model = saved_as(Path(out), lambda file: fit(corpus, replace(training, checkpoint=file)), overwrite=overwrite)
    corpus.skipped.report()
    return model


def saved_as(folder: Path, make: Callable[[Path], Model], *, overwrite: bool) -> Model:
    """Claim `folder`, make a model with a checkpoint beside it, and save the model there."""
    checkpoint = folder.resolve().with_name(f"{folder.resolve().name}.checkpoint")
    with exclusive(folder):
        check_destination(folder, overwrite=overwrite)
        model = make(checkpoint)
        save(model, folder, overwrite=overwrite)
        checkpoint.unlink(missing_ok=True)
    return model
