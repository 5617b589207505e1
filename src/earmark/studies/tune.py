"""`earmark tune`."""

import os
import textwrap
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from earmark.data.reader import Data, read_corpus
from earmark.errors import EarmarkError
from earmark.files import PathLike
from earmark.jobs import Workers
from earmark.learners.recipe_files import BUILT_IN
from earmark.outputs import check_output, write_output
from earmark.studies.design import Tuning
from earmark.studies.tuning import Tuned, search_settings


def tune(
    data: Data,
    out: PathLike | None = None,
    *,
    unlabelled: PathLike | None = None,
    recipe: PathLike | None = None,
    method: str | None = None,
    network: str | None = None,
    settings: Mapping[str, Any] | None = None,
    search: Mapping[str, Any] | None = None,
    trials: int = 24,
    folds: int = 3,
    seed: int = 0,
    device: str = "auto",
    jobs: int = 1,
    ray: str | None = None,
    overwrite: bool = False,
) -> Tuned:
    """Search for better settings by cross-validation on DATA's labels, and write them as the recipe `out`.

    `search` gives settings "LOW..HIGH" or a list of values; without it the recipe's usual ones are searched. A gain
    that is within the noise is not taken. A killed search resumes when it is called again.
    """
    if trials < 1:
        raise EarmarkError(f"A search needs one trial or more, not {trials}.")
    tuning = Tuning.checked({"tune": trials, "tune_folds": folds, "search": dict(search or {})}, "tuning")
    given = {**(settings or {}), **{key: name for key, name in {"method": method, "network": network}.items() if name}}
    corpus, base_file = read_corpus(data, unlabelled), Path(recipe) if recipe and str(recipe) not in BUILT_IN else None
    if out is not None:
        if Path(out).suffix.lower() != ".toml":
            raise EarmarkError(f"A recipe's name must end in .toml: {out}.")
        check_output(Path(out), [*corpus.files, *filter(None, [base_file])], overwrite=overwrite)
    corpus = corpus.having(replace(clip, path=clip.path.absolute()) for clip in corpus.clips)
    with Workers(device, jobs, ray).staying() as workers:
        found = search_settings(corpus, recipe, given, tuning, seed, workers)
    if out is not None:
        import tomli_w

        base = os.path.relpath(base_file, Path(out).parent) if base_file else recipe
        values = ({"base": str(base)} if base else {}) | given | found.settings
        notes = "".join(f"# {line}\n" for line in textwrap.wrap(str(found), 118))
        write_output(Path(out), notes + tomli_w.dumps(values or {"base": "default"}))
    corpus.skipped.report()
    return found
