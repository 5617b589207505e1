"""`earmark train`."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from earmark.corpus.reader import Data, read_corpus
from earmark.files import PathLike, exclusive
from earmark.hardware import pick_device
from earmark.methods import Method
from earmark.model.classifier import Classifier
from earmark.model.storage import check_destination, save
from earmark.networks import Network
from earmark.training.fitting import fit
from earmark.training.recipe import Recipe
from earmark.training.recipe_files import resolve


def train(
    data: Data,
    out: PathLike | None = None,
    *,
    unlabelled: PathLike | None = None,
    recipe: PathLike | Recipe | None = None,
    method: str | Method | None = None,
    network: str | Network | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    device: str = "auto",
    overwrite: bool = False,
) -> Classifier:
    """Train a classifier on every label in `data`, and save it as the folder `out` if one is named.

    `method`, `network` and `settings` override the recipe. A killed run resumes when it is called again.
    """
    corpus = read_corpus(data, unlabelled)
    named = {key: value for key, value in {"method": method, "network": network}.items() if value is not None}
    chosen, where = resolve(recipe, {**(settings or {}), **named}, corpus.layout), pick_device(device)
    if out is None:
        model = fit(corpus, chosen, seed, where)
    else:
        model = saved_as(
            Path(out), lambda checkpoint: fit(corpus, chosen, seed, where, checkpoint), overwrite=overwrite
        )
    corpus.skipped.report()
    return model


def saved_as(folder: Path, make: Callable[[Path], Classifier], *, overwrite: bool) -> Classifier:
    """Claim `folder`, make a model with a checkpoint beside it, and save the model there."""
    checkpoint = folder.resolve().with_name(f"{folder.resolve().name}.checkpoint")
    with exclusive(folder):
        check_destination(folder, overwrite=overwrite)
        model = make(checkpoint)
        save(model, folder, overwrite=overwrite)
        checkpoint.unlink(missing_ok=True)
    return model
