"""Tables, read as spreadsheets save them and written so that spreadsheets run nothing."""

import csv
import io
import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice, zip_longest
from pathlib import Path

from earmark.errors import EarmarkError
from earmark.files import read_text
from earmark.outputs import write_output

_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_HEADER_WITHIN = 50
SEPARATORS = "\t;,|"


@dataclass(frozen=True)
class Row:
    """One row's cells by lower-case column name. A missing cell is blank. `clashes` are columns that stand twice."""

    where: str
    cells: dict[str, str]
    separator: str
    clashes: frozenset[str] = frozenset()

    def __getitem__(self, column: str) -> str:
        if column.casefold() in self.clashes:
            raise EarmarkError(f"{self.where} has two columns named {column.casefold()!r}, which differ. Rename one.")
        return self.cells.get(column.casefold(), "")

    def number(self, column: str) -> float:
        """The cell as a number, with a decimal point or a decimal comma. 88% is 0.88."""
        text, scale = self[column].removesuffix("%").strip(), 100 if self[column].endswith("%") else 1
        if self.separator == "," and _GROUPED.fullmatch(text):
            raise EarmarkError(f"{self.where}: {column} {text!r} is ambiguous. Write it with no thousands comma.")
        if not is_number(text) or not math.isfinite(value := float(text.replace(",", "."))):
            raise EarmarkError(f"{self.where}: {column} should be a plain number, not {self[column]!r}.")
        return value / scale


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text))


def read_table(path: Path, columns: Sequence[str], *, by_line: bool = False) -> list[Row]:
    """The rows below the first line that names all of `columns`."""

    def names_them(cells: list[str], _below: list[list[str]]) -> bool:
        return {column.casefold() for column in columns} <= {cell.casefold() for cell in cells}

    return find_table(path, names_them, f"a header row with the columns {' and '.join(columns)}", by_line=by_line)[1]


def find_table(
    path: Path, is_header: Callable[[list[str], list[list[str]]], bool], wanted: str, *, by_line: bool = False
) -> tuple[list[str], list[Row]]:
    """The header and the rows, under the separator for which `is_header` accepts a line and the lines below it.

    `by_line` is for programs that quote nothing, so that a quote in a cell is only a quote.
    """
    text = read_text(path)
    for separator in SEPARATORS:
        lines = partial(split_lines, text, separator) if by_line else partial(_lines, text, separator, strict=False)
        try:
            top = [cells for _, cells in islice(lines(), _HEADER_WITHIN)]
        except csv.Error:
            continue
        for at, header in enumerate(top):
            if is_header(header, top[at + 1 :]):
                below = islice(lines() if by_line else _lines(text, separator, strict=True), at + 1, None)
                return header, _rows(path, below, separator, header)
    raise NoHeader(f"{path} needs {wanted}. Save it as CSV, with commas, semicolons or tabs.")


class NoHeader(EarmarkError):
    """The file is not the kind of table that was looked for."""


def _rows(path: Path, lines: Iterable[tuple[int, list[str]]], separator: str, header: list[str]) -> list[Row]:
    names = [name.casefold() for name in header]
    rows, line = [], 1
    try:
        for line, cells in lines:
            if any(cells[len(names) :]):
                raise EarmarkError(f"{path}, line {line} has more cells than the header. Quote any {separator!r}.")
            if cells != header:
                pairs = list(zip_longest(names, cells, fillvalue=""))
                first = dict(reversed(pairs))
                clashes = frozenset(name for name, cell in pairs if name and cell != first[name])
                rows.append(Row(f"{path}, line {line}", first, separator, clashes))
    except csv.Error as error:
        raise EarmarkError(f"{path}, after line {line}: {error}. Look for an unclosed quote.") from None
    return rows


def _lines(text: str, separator: str, *, strict: bool) -> Iterable[tuple[int, list[str]]]:
    trimmed = "\n".join(line.rstrip(" ") for line in io.StringIO(text, newline=None).read().split("\n"))
    reader = csv.reader(io.StringIO(trimmed), delimiter=separator, skipinitialspace=True, strict=strict)
    for row in reader:
        cells = [_unguarded(cell.strip()) for cell in row]
        if any(cells):
            yield reader.line_num, cells


def split_lines(text: str, separator: str) -> Iterable[tuple[int, list[str]]]:
    """The cells of each line that has any, where no cell spans lines. Only a cell wholly in quotes loses them."""
    cell = re.compile(rf' *+(?:"((?:[^"]|"")*+)" *+|([^{separator}]*+))(?:[{separator}]|$)')
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        found = cell.findall(line.rstrip("\n"))
        cells = [_unguarded((quoted.replace('""', '"') or plain).strip()) for quoted, plain in found]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield number, cells


def _guarded(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) and not is_number(cell) else cell


def _unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def format_rows(rows: Iterable[Sequence[object]], separator: str = ",") -> str:
    """CSV in which text that a spreadsheet would run starts with an apostrophe. `read_table` drops it again."""
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows(map(_guarded, row) for row in rows)
    return text.getvalue()


def write_table(path: Path, rows: Iterable[Sequence[object]]) -> None:
    write_output(path, format_rows(rows))
