"""A study's TOML file, and the systems that its axes span."""

import copy
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from earmark.components import Settings, setting
from earmark.data.clips import Corpus
from earmark.errors import EarmarkError, unknown
from earmark.files import PathLike, read_toml
from earmark.learners import recipe_files
from earmark.learners.recipe import Recipe
from earmark.limits import MAX_STUDY_RUNS

Study = PathLike | Mapping[str, Any]
_PAPERS = sorted((Path(__file__).parent / "papers").glob("*.toml"))
_LAPTOP = Path(__file__).with_name("laptop.toml")
NAMED = {f"{path.stem}{size}": path for path in _PAPERS for size in ("", "-laptop")}


class Labels(Settings):
    """How many of the training folds' labels a system keeps."""

    label_share: float = setting(1.0, "share of each class's labels kept", gt=0, le=1)
    labels_per_class: int | None = setting(None, "labels kept in each class; overrides label_share", ge=1)


class Tuning(Settings):
    """A search for a system's settings, within each run's training side."""

    tune: int = setting(0, "trials of the search; 0: no search", ge=0, le=10_000)
    tune_folds: int = setting(3, "inner folds to make where the data has none", ge=2, le=100)
    search: dict[str, Any] = setting({}, 'for each setting, "LOW..HIGH" or a list of values; empty: the usual ones')


class Design(Settings):
    """The keys of a study file."""

    title: str = setting("", "the report's heading")
    settings: dict[str, Any] = setting({}, "what all systems share: `recipe`, label counts, any recipe setting")
    axes: dict[str, list[Any] | dict[str, Any]] = setting(
        {}, "a list of values for a setting, or named sets of settings"
    )
    seeds: list[Annotated[int, Field(ge=0, lt=2**63)]] = setting(
        [0], "each draws labels and starts weights", min_length=1
    )
    fold_count: int = setting(5, "folds to make where the data has none", ge=2, le=100)
    folds: list[str | int] | None = setting(None, "the folds to hold out; unset: all", min_length=1)
    control: str | None = setting(None, "the system that the others are tested against; unset: test every pair")
    alpha: float = setting(0.05, "the tests' significance level", gt=0, lt=1)


@dataclass(frozen=True)
class System:
    """One point of the grid. `varied` has the settings that its axes set.

    Its recipe is `base` with the `given` settings, for data of that `layout`.
    """

    name: str
    point: dict[str, Any]
    varied: dict[str, Any]
    labels: Labels
    recipe: Recipe
    tuning: Tuning = field(default_factory=Tuning)
    base: str | None = None
    given: dict[str, Any] = field(default_factory=dict)
    layout: str = ""


def read_design(study: Study) -> Design:
    """From a name, a file, or a dictionary with a file's keys."""
    if isinstance(study, Mapping):
        path, values = Path("study"), copy.deepcopy(dict(study))
    elif (path := NAMED.get(str(study), Path(str(study)))).is_file() or path.suffix.lower() == ".toml":
        values = read_toml(path)
    else:
        raise unknown("study", str(study), [*NAMED, "FILE.toml"])
    laptop = values.pop("laptop", {})  # also in a user's copy of a paper's file
    if str(study) in NAMED and str(study).endswith("-laptop"):
        values = _at_laptop_size(values, laptop)
    design = Design.checked(values, "study")
    for key in design.axes.keys() & {"seed", "seeds"}:  # written as an axis, though seeds are repeats and not systems
        design = Design.checked(design.values() | {"seeds": design.axes.pop(key)}, "study")
    if recipe := design.settings.get("recipe"):
        design.settings["recipe"] = _beside(path, recipe)
    if isinstance(recipes := design.axes.get("recipe"), list):
        design.axes["recipe"] = {str(recipe): {"recipe": _beside(path, recipe)} for recipe in recipes}
    return design.but(title=design.title or path.stem, seeds=list(dict.fromkeys(design.seeds)))


def _at_laptop_size(values: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """The paper's study under the shared laptop settings, then its `own`. An axis left empty is dropped."""
    settings = values["settings"] | read_toml(_LAPTOP) | own["settings"]
    axes = {axis: levels for axis, levels in (values["axes"] | own.get("axes", {})).items() if levels}
    return values | own | {"title": f"{values['title']} (laptop size)", "settings": settings, "axes": axes}


def _beside(study: Path, recipe: object) -> str:
    """A recipe file is named from the study's folder. Anything else is a recipe's name, perhaps mistyped."""
    file = study.parent / str(recipe)
    is_file = str(recipe) not in recipe_files.BUILT_IN and (file.is_file() or file.suffix.lower() == ".toml")
    return str(file if is_file else recipe)


def systems_of(design: Design, corpus: Corpus | None, folds: int) -> list[System]:
    """Every combination of the axes' values, checked before anything runs."""
    axes = dict(_levels(design.axes))
    if (runs := math.prod(map(len, axes.values())) * len(design.seeds) * folds) > MAX_STUDY_RUNS:
        raise EarmarkError(f"The study has {runs:,} runs, and the limit is {MAX_STUDY_RUNS:,}. Shorten its axes.")
    systems = []
    for levels in product(*axes.values()):
        point = {axis: level for axis, (level, _) in zip(axes, levels, strict=True)}
        varied = {key: value for _, settings in levels for key, value in settings.items()}
        values = design.settings | varied
        labels = Labels.checked({key: values.pop(key) for key in Labels.fields() if key in values}, "study")
        name = ", ".join(level if isinstance(level, str) else f"{axis}={level}" for axis, level in point.items())
        tuning = Tuning.checked({key: values.pop(key) for key in Tuning.fields() if key in values}, "study")
        base, layout = values.pop("recipe", None), corpus.layout if corpus else ""
        recipe = recipe_files.resolve(base, values, corpus)
        systems.append(System(name or design.title, point, varied, labels, recipe, tuning, base, values, layout))
    if design.control is not None and design.control not in (names := [system.name for system in systems]):
        raise unknown("control", design.control, names)
    return systems


def _levels(axes: dict[str, Any], prefix: str = "") -> list[tuple[str, list[tuple[Any, dict[str, Any]]]]]:
    """Each axis, with the name and settings of each of its levels."""
    found = []
    for key, values in axes.items():
        axis = prefix + key
        if isinstance(values, dict) and values and not all(isinstance(value, dict) for value in values.values()):
            found += _levels(values, f"{axis}.")  # TOML reads attack.epsilon = [...] as a table within a table
            continue
        if not isinstance(values, dict | list) or not values:
            raise EarmarkError(f"The axis {axis} needs a list of values, such as [1, 2].")
        levels = list(values.items()) if isinstance(values, dict) else [(_shown(v), {axis: v}) for v in values]
        if len({level for level, _ in levels}) < len(levels):
            raise EarmarkError(f"The axis {axis} lists a value twice.")
        found.append((axis, levels))
    return found


def _shown(value: Any) -> Any:
    return value if isinstance(value, str | int | float) else json.dumps(value, default=str)
