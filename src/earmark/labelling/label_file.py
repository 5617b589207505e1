"""The file that the page keeps its labels in. It is the one truth: a user may edit it at any time, and add columns."""

from collections.abc import Sequence
from pathlib import Path

from earmark.data.clips import Clip
from earmark.data.readers import read_labels
from earmark.data.readers.clip_tables import cells_of, format_cells
from earmark.errors import EarmarkError
from earmark.files import encoded, write_file
from earmark.tables import find_table

Cells = dict[str, object]


class LabelFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._content: bytes | None = None
        self._header: list[str] = []
        self._rows: list[tuple[Clip, Cells]] = []
        self._own_cells: dict[object, Cells] = {}  # what users wrote beside each label, even once it is removed

    def clips(self) -> list[Clip]:
        content = self.path.read_bytes() if self.path.exists() else None
        if content != self._content:
            self._header, self._rows = self._read() if content else ([], [])
            self._content = content
        return [clip for clip, _ in self._rows]

    def change(self, add: Sequence[Clip], remove: Sequence[Clip]) -> None:
        """All or nothing. A row that takes another's place keeps its position and its other cells."""
        present = list(map(_identity, self.clips()))
        if gone := next((clip for clip in remove if _identity(clip) not in present), None):
            raise EarmarkError(f"The label of {gone} has been changed since, in another tab or in the file.")
        removed, waiting, rows = set(map(_identity, remove)), list(add), []
        for clip, cells in self._rows:
            if _identity(clip) not in removed:
                rows.append((clip, cells))
                continue
            self._own_cells[clip.place] = {key: value for key, value in cells.items() if key not in _SAYING}
            if new := next((each for each in waiting if each.place == clip.place), None):
                waiting.remove(new)
                rows.append(self._row(new))
        rows += map(self._row, waiting)
        content = encoded(format_cells([cells for _, cells in rows], self._header))
        write_file(self.path, content)
        self._rows, self._content = rows, content

    def _row(self, clip: Clip) -> tuple[Clip, Cells]:
        own = {key: value for key, value in self._own_cells.get(clip.place, {}).items() if value != ""}
        return clip, cells_of(clip, self.path) | own

    def _read(self) -> tuple[list[str], list[tuple[Clip, Cells]]]:
        wanted = "a header row with the columns path and label"
        header, rows = find_table(
            self.path, lambda cells, _: {"path", "label"} <= set(map(str.casefold, cells)), wanted
        )
        pairs = zip(read_labels(self.path).clips, rows, strict=True)
        return list(filter(None, header)), [(clip, {**row.cells, **cells_of(clip, self.path)}) for clip, row in pairs]


_SAYING = ("path", "label", "start", "end", "timing", "absent", "low_hz", "high_hz")


def _identity(clip: Clip) -> tuple[object, ...]:
    return clip.path.resolve(), clip.start, clip.end, clip.label, clip.absent
