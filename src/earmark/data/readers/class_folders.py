"""Labels from the names of folders, unless those are places or dates."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from earmark.data.clips import JOIN, Clip, is_background, tidy_label, tidy_name
from earmark.data.clock import DATE_FOLDER
from earmark.progress import log

_LABELLED, _UNLABELLED = {"labelled", "labeled"}, {"unlabelled", "unlabeled"}
_PLACE = re.compile(
    r"(site|plot|station|location|transect|recorder|deployment|audiomoth)[ _-]?([a-z]|[a-z]{0,3}[ _-]?\d+)"
    rf"|{DATE_FOLDER}",
    re.I,
)


def clips_in_folders(folder: Path, files: Sequence[Path], stated: Sequence[Clip], *, as_places: bool) -> list[Clip]:
    """A row for each file. `stated` has the rows of all tables, whose word on a file is taken over its folder's."""
    tops = {path: _top(folder, path) for path in files}
    names = {name for name, _ in tops.values()} - {""}
    by_file = {os.path.abspath(path): path for path in files}
    told = [(by_file[key], c) for c in stated if c.says_something and (key := c.place[0]) in by_file]
    said = {name for _, clip in told for name in clip.labels}

    def shows_a_place(path: Path, clip: Clip) -> bool:
        name, declared = tops[path]
        return bool(name) and not declared and (clip.group == name or (clip.is_span and name not in said))

    doubtful = {name for name, declared in tops.values() if name and not declared and not is_background(name)} - said
    are_places = as_places or any(shows_a_place(*pair) for pair in told) or all(map(_PLACE.fullmatch, doubtful))
    places = doubtful if are_places else set()
    if places:
        listed = ", ".join(sorted(places)[:5]) + (", ..." if len(places) > 5 else "")
        log.info("In %s, %s are taken as places or dates. Put any that are classes in `labelled`.", folder, listed)

    spoken_for = {path for path, _ in told}
    return [
        Clip(path, group=name)
        if name in places
        else Clip(path, "" if path in spoken_for else _classes(name, names), source=folder)
        for path, (name, _) in tops.items()
    ]


def _top(folder: Path, path: Path) -> tuple[str, bool]:
    """The folder that would be a file's class, and whether it lies in `labelled`."""
    top, *rest = path.relative_to(folder).parts
    declared = top.casefold() in _LABELLED and len(rest) > 1
    if declared:
        top, *rest = rest
    return tidy_name(top) if rest and top.casefold() not in _UNLABELLED else "", declared


def _classes(name: str, others: set[str]) -> str:
    """`robin,wren` is two classes, as in BirdNET. `Owl, Tawny` is one, unless both parts are folders too."""
    parts = [part.strip() for part in name.split(",")]
    return tidy_label(JOIN.join(parts) if ", " not in name or others.issuperset(parts) else name)
