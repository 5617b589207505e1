"""`earmark list`: everything that can be named, with its settings."""

import json
from dataclasses import dataclass, field

from earmark.attacks import Attack
from earmark.audio.features import Features
from earmark.augmentations import Augmentation, Pool
from earmark.components import Component, Settings
from earmark.encoders import Encoder
from earmark.learners.base import Learner
from earmark.learners.recipe import Recipe
from earmark.learners.recipe_files import BUILT_IN
from earmark.methods import Method
from earmark.networks import Network
from earmark.studies.design import NAMED, Design, Labels, Tuning, read_design
from earmark.tasks import Task

_AXES: dict[str, type[Component]] = {
    "tasks": Task,
    "learners": Learner,
    "methods": Method,
    "networks": Network,
    "encoders": Encoder,
    "augmentations": Augmentation,
    "attacks": Attack,
    "features": Features,
}


@dataclass(frozen=True)
class Entry:
    """`settings` gives each setting's default, as TOML, and its meaning."""

    about: str
    settings: dict[str, tuple[str, str]] = field(default_factory=dict)


def list_components() -> dict[str, dict[str, Entry]]:
    """Recipes, every kind of component, studies, and the keys of their files."""
    tables = {"recipe": Recipe, "pool": Pool, "study": Design, "labels": Labels, "tuning": Tuning}
    return {
        "recipes": {name: Entry(path.read_text().partition("\n")[0].lstrip("# ")) for name, path in BUILT_IN.items()},
        **{title: {name: _entry(kind) for name, kind in axis.registry.items()} for title, axis in _AXES.items()},
        "studies": {name: Entry(read_design(name).title) for name in NAMED},
        "settings": {name: _entry(kind) for name, kind in tables.items()},
    }


def _entry(kind: type[Settings]) -> Entry:
    settings = {
        name: ("unset" if info.default is None else json.dumps(info.default, default=str), info.description or "")
        for name, info in kind.fields().items()
    }
    return Entry((kind.__doc__ or "").partition("\n")[0], settings)


def reference() -> str:
    """The catalogue as the Markdown of the docs' reference page."""
    lines = ["# Reference", "", "Written by `earmark list --markdown`. The named recipes override these defaults."]
    for title, entries in list_components().items():
        lines += ["", f"## {title.capitalize()}"]
        if not any(entry.settings for entry in entries.values()):
            lines += ["", *(f"- `{name}`: {entry.about}" for name, entry in entries.items())]
            continue
        for name, entry in entries.items():
            lines += ["", f"### `{name}`", "", entry.about]
            if entry.settings:
                lines += ["", "| Setting | Default | Meaning |", "|---|---|---|"]
                lines += [f"| `{key}` | `{default}` | {about} |" for key, (default, about) in entry.settings.items()]
    return "\n".join(lines)
