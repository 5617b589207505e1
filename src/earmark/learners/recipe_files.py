"""From a recipe's name or file, and overrides, to a `Recipe`.

A file holds settings, optionally on top of a `base`. Its `[[when]]` tables hold settings for some runs only.
Later layers win: base, the base's `when`, the file, its `when`, overrides.
"""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from earmark.attacks import Attack
from earmark.audio.features import Features
from earmark.components import Component, Settings
from earmark.data.clips import Corpus, classes_of
from earmark.errors import EarmarkError, unknown
from earmark.files import PathLike, read_toml
from earmark.learners import fitting  # noqa: F401  (it registers the learners that recipes name)
from earmark.learners.base import Learner
from earmark.learners.recipe import Recipe
from earmark.methods import Method
from earmark.networks import Network
from earmark.progress import log
from earmark.tasks import OneLabel, task_of

Values = dict[str, Any]
BUILT_IN = {path.stem: path for path in sorted((Path(__file__).parent / "recipes").glob("*.toml"))}
_AXES: dict[str, type[Component]] = {
    "method": Method,
    "attack": Attack,
    "network": Network,
    "features": Features,
    "learner": Learner,
}
_POOLS = ("weak", "strong")
_CONDITIONS = ("method", "layout", "encoder", "task", "network")
_WITHOUT_A_METHOD = {
    "method",
    "network",
    "encoder",
    "clip_seconds",
    "rate",
    "max_rate",
    "precision",
    "task",
    "complete",
    "learner",
}
_MAX_BASES = 8


def parse_setting(text: str) -> tuple[str, Any]:
    """`KEY=VALUE`, where the value is TOML, a bare word, or words with commas between."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not (key and equals and value):
        raise EarmarkError(f"A setting is written KEY=VALUE, as in steps=500, not {text!r}.")

    def parsed(value: str) -> Any:
        try:
            return tomllib.loads(f"value = {value}")["value"]
        except (tomllib.TOMLDecodeError, RecursionError):
            if "," in value or value.startswith("["):
                return [parsed(item.strip()) for item in value.replace("[", "").replace("]", "").split(",")]
            return value

    return key, parsed(value)


def resolve(recipe: PathLike | Recipe | None, overrides: Mapping[str, Any], corpus: Corpus | None = None) -> Recipe:
    """With no recipe named, a method or network starts from `scratch`, and all else from `default`."""
    if isinstance(recipe, Recipe):
        return _checked(_merged([recipe.values(), dict(overrides)]))
    files = _files(recipe or ("scratch" if {"method", "network"} & set(overrides) else "default"))

    def layers(facts: Mapping[str, object]) -> list[Values]:
        return [layer for file in files for layer in _layers(file, facts)] + [dict(overrides)]

    plain = _merged([{key: value for key, value in layer.items() if key in Recipe.fields()} for layer in layers({})])
    facts = {
        "method": _name(plain.get("method")) or "none",
        "network": _name(plain.get("network")) or "none",
        "layout": corpus.layout if corpus else "",
        "task": _name(plain.get("task"))
        or (task_of(corpus.clips) if corpus and classes_of(corpus.clips) else OneLabel).name,
        "encoder": "none" if not plain.get("encoder") else "fine-tuned" if plain.get("fine_tune") else "frozen",
    }
    # A layer that names another method is overruled, and must not clear the settings made for this one.
    kept = [
        {key: value for key, value in layer.items() if key != "method" or _name(value) in (None, facts["method"])}
        for layer in layers(facts)
    ]
    # The settings are now for this task, so it must hold even for a part of the data that would suggest another.
    decided = {"method": facts["method"]} | ({} if facts["task"] == OneLabel.name else {"task": facts["task"]})
    resolved = _checked(_merged([decided, *kept]))
    used = _WITHOUT_A_METHOD | set(resolved.learner.fields() if resolved.learner else ())
    if resolved.method is None and (idle := sorted(key for key in overrides if key.partition(".")[0] not in used)):
        log.warning("This recipe trains no network, so %s has no effect. Name a --method.", ", ".join(idle))
    return resolved


def value_of(recipe: Recipe, key: str) -> Any:
    """A setting as plain JSON, by any name that `--set` takes."""
    outer, _, inner = _full_key(recipe.values(), key.replace("-", "_")).partition(".")
    part = getattr(recipe, outer)
    if inner and inner not in (fields := part.fields() if isinstance(part, Settings) else {}):
        raise unknown(f"{outer} setting", inner, fields)
    value = getattr(part, inner) if inner else part
    return list(value) if isinstance(value, tuple) else value


def _checked(values: Values) -> Recipe:
    return Recipe.checked(values, "recipe")


def _files(recipe: PathLike, folder: Path = Path(), depth: int = 0) -> list[Values]:
    path = BUILT_IN.get(str(recipe), folder / recipe)
    if path.suffix.lower() != ".toml" and not path.is_file():
        raise unknown("recipe", str(recipe), [*BUILT_IN, "FILE.toml"])
    if depth > _MAX_BASES:
        raise EarmarkError(f"{path} is more than {_MAX_BASES} bases deep. Does a recipe name itself as its base?")
    values = read_toml(path)
    # A user's file that names no base starts where the command line would.
    implied = None if path in BUILT_IN.values() else "scratch" if {"method", "network"} & set(values) else "default"
    base = values.pop("base", implied)
    return [*(_files(str(base), path.parent, depth + 1) if base else []), values]


def _layers(file: Values, facts: Mapping[str, object]) -> list[Values]:
    layers = [{key: value for key, value in file.items() if key != "when"}]
    cases = file.get("when", [])
    for case in cases if isinstance(cases, list) else [cases]:
        if not isinstance(case, dict) or not isinstance(conditions := case.get("if"), dict):
            raise EarmarkError('Each [[when]] needs a condition, such as if.method = "mixmatch".')
        for key in conditions.keys() - _CONDITIONS:
            raise unknown("condition", key, _CONDITIONS)
        if all(facts.get(key) in (one if isinstance(one, list) else [one]) for key, one in conditions.items()):
            layers.append({key: value for key, value in case.items() if key != "if"})
    return layers


def _name(value: Any) -> object:
    return value.name if isinstance(value, Component) else value.get("name") if isinstance(value, dict) else value


def _merged(layers: list[Values]) -> Values:
    values: Values = {"attack": "fgsm", "features": "log-mel"}
    for layer in layers:
        # Components are named before their settings, and epochs before the steps that override them.
        for key, value in sorted(layer.items(), key=lambda item: item[0] not in (*_AXES, "epochs")):
            _apply(values, key, value)
    return values


def _apply(values: Values, key: str, value: Any) -> None:
    key, _, inner = _full_key(values, key.replace("-", "_")).partition(".")
    value = {inner: value} if inner else value
    if isinstance(value, dict):
        value = {name: None if part == "auto" else part for name, part in value.items()}
    elif isinstance(value, str) and value in ("none", "auto") and key not in ("attack", "precision"):
        value = () if key in ("encoder", *_POOLS) else None
    old = values.get(key)
    if key == "encoder" and "default" in (names := list(value) if isinstance(value, list | tuple) else [value]):
        at = names.index("default")  # the recipe's own, to which the others are added
        value = [*names[:at], *(old if isinstance(old, list | tuple) else filter(None, [old])), *names[at + 1 :]]
    if key in _POOLS and not isinstance(value, dict | Settings):
        value = {"transforms": [value] if isinstance(value, str) else value}
    if key in _AXES and isinstance(value, str):
        value = {"name": value}
    if isinstance(value, dict) and key in (*_AXES, *_POOLS) and old is not None:
        if isinstance(old, Settings) and "name" not in value:
            value = type(old).checked(old.values() | value, key)
        elif isinstance(old, dict | str):
            value = _carried(key, old if isinstance(old, dict) else {"name": old}, value) | value
    if key == "epochs":
        values["steps"] = None
    values[key] = value


def _carried(key: str, old: Values, new: Values) -> Values:
    """Another component drops the old one's settings; but MFCC keeps the log-mel's frames."""
    if new.get("name", old.get("name")) == old.get("name"):
        return old
    fields = _AXES[key].named(new["name"]).fields() if key == "features" else {}
    return {name: value for name, value in old.items() if name in fields}


def _full_key(values: Values, key: str) -> str:
    """`temperature` means `method.temperature` when no other part of the recipe has one."""
    if key.partition(".")[0] in Recipe.fields():
        return key
    parts = {axis: values[axis] for axis in _AXES if values.get(axis) is not None}
    kinds = {
        axis: part if isinstance(part, Component) else _AXES[axis].named(_name(part)) for axis, part in parts.items()
    }
    known = [f"{axis}.{name}" for axis, kind in kinds.items() for name in kind.fields()]
    owners = [full for full in known if full.partition(".")[2] == key]
    if len(owners) > 1:
        raise EarmarkError(f"The setting {key!r} is ambiguous. Write {' or '.join(owners)}.")
    if not owners:
        raise unknown("setting", key, [*Recipe.fields(), *known])
    return owners[0]
