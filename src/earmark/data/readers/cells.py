"""What the cells of any table of labels mean: times, bands, and the mark of a program's output."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from earmark.data.clips import BACKGROUND, Clip
from earmark.errors import EarmarkError
from earmark.tables import Row, is_number

LABEL_COLUMNS = (
    *("label", "labels", "primary_label", "event_label", "event_labels", "annotation", "manual id", "species"),
    *("class", "class_name", "category", "common name", "common_name", "scientific name", "scientific_name"),
    *("species code", "call type", "call_type", "tag", "tags", "type"),
)
_SCORE_COLUMNS = ("confidence", "score", "probability")
_POINT_SECONDS = 0.5  # a label with no length stands for this much sound on each side


@dataclass
class Labels:
    """What one file holds. `by_machine` is true of a program's detections."""

    clips: list[Clip] = field(default_factory=list)
    by_machine: bool = False
    names_files: bool = False


def checked_and_empty(recording: Path) -> Labels:
    return Labels([Clip(recording, BACKGROUND)])


def filled_column(rows: Sequence[Row], names: Iterable[str]) -> str:
    """The first of the columns that holds anything, or else a blank."""
    return next((name for name in names if any(row.cells.get(name) for row in rows)), "")


def span(row: Row, start: float, end: float | None) -> tuple[float, float | None]:
    if start == end:
        return max(start - _POINT_SECONDS, 0), start + _POINT_SECONDS
    if start < 0 or (end is not None and end < start):
        raise EarmarkError(f"{row.where}: a clip must start at 0 s or later and end after it starts.")
    return start, end


def band(row: Row, low: str, high: str) -> tuple[float, float] | None:
    """Hertz run into thousands, which a spreadsheet may group by whichever mark the row's times do not use."""
    others = (cell for name, cell in row.cells.items() if name not in (low.casefold(), high.casefold()))
    marks = {mark for cell in others if is_number(cell) for mark in ".," if mark in cell}
    grouping = re.compile(rf"[\s{''.join(set('.,') - marks) if marks else ''}](?=\d{{3}})")
    edges = [grouping.sub("", row[name]).replace(",", ".") for name in (low, high)]
    is_box = all(map(is_number, edges)) and 0 <= float(edges[0]) < float(edges[1])
    return (float(edges[0]), float(edges[1])) if is_box else None


def are_scores(cells: Iterable[str]) -> bool:
    """People grade their labels in words or whole numbers; programs give fractions."""
    values = [float(cell.replace(",", ".")) if is_number(cell) else -1 for cell in cells]
    return all(0 <= value <= 1 for value in values) and any(0 < value < 1 for value in values)


def confidence(row: Row) -> float | None:
    return next((row.number(name) for name in _SCORE_COLUMNS if is_number(row.cells.get(name, ""))), None)


def are_detections(rows: Sequence[Row]) -> bool:
    return any(are_scores(row.cells.get(name, "") for row in rows) for name in _SCORE_COLUMNS)
