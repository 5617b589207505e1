"""The settings that `tune` searches, and over what."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from earmark.errors import EarmarkError
from earmark.learners.recipe import Recipe
from earmark.learners.recipe_files import value_of

_USUAL = {
    "learner.neighbours": (2, 20),
    "learner.spread": (0.3, 0.99),
    "learner.unlabelled_weight": (0.05, 2),
    "learner.ridge": (0.01, 3),
    "learner.rounds": (0, 5),
    "learner.pasted": (0, 600),
    "method.temperature": (0.2, 1),
    "method.threshold": (0.6, 0.99),
    "method.weights": (0.05, 1),
}
_SCALED = ("learning_rate", "method.weight", "method.lambda_cot", "method.lambda_diff")
_FACTOR, _WIDE = 4, 8


@dataclass(frozen=True)
class Range:
    """`like` is the setting's present value. If that is a list, each of its items gets the range."""

    low: float
    high: float
    like: Any

    def drawn(self, trial: Any, key: str) -> Any:
        if isinstance(self.like, list):
            return [Range(self.low, self.high, item).drawn(trial, f"{key}[{at}]") for at, item in enumerate(self.like)]
        is_wide = self.low > 0 and self.high >= _WIDE * self.low
        if isinstance(self.like, int) or (self.like is None and {type(self.low), type(self.high)} == {int}):
            return trial.suggest_int(key, round(self.low), round(self.high), log=is_wide and self.low >= 1)
        return min(max(float(f"{trial.suggest_float(key, self.low, self.high, log=is_wide):.3g}"), self.low), self.high)

    @property
    def extremes(self) -> list[Any]:
        return [[end] * len(self.like) if isinstance(self.like, list) else end for end in (self.low, self.high)]


@dataclass(frozen=True)
class Choices:
    extremes: list[Any]

    def drawn(self, trial: Any, key: str) -> Any:
        return self.extremes[trial.suggest_categorical(key, range(len(self.extremes)))]


def space_of(recipe: Recipe, search: Mapping[str, Any]) -> dict[str, Range | Choices]:
    """`search` gives each setting "LOW..HIGH" or a list of values. If it is empty, the usual ones are searched."""
    if search:
        return {key: _dimension(key, values, recipe) for key, values in search.items()}
    parts = {"learner": recipe.learner, "method": recipe.method}
    has = {f"{axis}.{name}" for axis, part in parts.items() if part for name in part.fields()}
    has |= {"learning_rate"} if recipe.method else set()
    space: dict[str, Range | Choices] = {
        key: Range(*_USUAL[key], value_of(recipe, key)) for key in _USUAL if key in has
    }
    for key in _SCALED:
        if key in has and (value := value_of(recipe, key)):
            space[key] = Range(value / _FACTOR, value * _FACTOR, value)
    if not space:
        raise EarmarkError(
            "This recipe has none of the usual settings. Say what to try, as in --search steps=200..900."
        )
    return space


def _dimension(key: str, values: Any, recipe: Recipe) -> Range | Choices:
    if isinstance(values, list | tuple) and len(values) > 1:
        return Choices(list(values))
    try:
        low, high = (float(end) if "." in end or "e" in end else int(end) for end in str(values).split(".."))
    except ValueError:
        low = high = 0
    if not low < high:
        raise EarmarkError(f"To search {key}, give LOW..HIGH or two values or more, not {values!r}.")
    return Range(low, high, value_of(recipe, key))
