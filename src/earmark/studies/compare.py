"""`earmark compare`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from statistics import mean

from earmark.errors import EarmarkError, unknown
from earmark.evaluation.statistics import Comparison, compare_scores, shared_folds
from earmark.files import PathLike
from earmark.progress import count, log
from earmark.tables import Row, find_table, is_number

_CASE_COLUMNS = {"", "case", "class", "label", "fold", "seed", "run", "id", "dataset", "subject", "name", "year"}
_MEASURES = ("accuracy", "segment_f1", "macro_f1")
_SUMMARY_ROWS = {"mean", "average", "avg", "total", "sum", "median", "std", "sd", "macro avg", "weighted avg"}


def compare(
    table: PathLike | Mapping[str, Sequence[float]],
    *,
    control: str | None = None,
    case: str | None = None,
    alpha: float = 0.05,
    lower_is_better: bool = False,
) -> Comparison:
    """Test whether systems differ, from a table with one row per case and one column per system.

    A study's `scores.csv` gives its systems' accuracies, with the folds as the cases.
    """
    scores = table if isinstance(table, Mapping) else read_scores(Path(table), case)
    if control is not None and control not in scores:
        control = next((name for name in scores if name.casefold() == control.casefold()), control)
    return compare_scores(scores, control=control, alpha=alpha, lower_is_better=lower_is_better)


def read_scores(path: Path, case: str | None = None) -> dict[str, list[float]]:
    header, rows = find_table(path, _heads_scores, "a header row naming two systems or more, above rows of scores")
    names = {name.casefold() for name in header}
    if {"system", "fold"} <= names and _names_cases("system", rows):
        if not (measure := next((name for name in _MEASURES if name in names), None)):
            raise EarmarkError(f"{path} needs a header row with the columns system, fold and accuracy.")
        return _by_system(rows, measure)
    columns = [header[0], *filter(None, header[1:])]
    if case is not None and case.casefold() not in names:
        raise unknown("case column", case, filter(None, header))
    named = [name for name in columns if case and name.casefold() == case.casefold()]
    leading = named or takewhile(lambda name: _names_cases(name, rows), columns)
    for naming in dict.fromkeys([*leading, *(name for name in columns if name.casefold() in _CASE_COLUMNS)]):
        columns.remove(naming)
        log.info("The column %r names the cases.", naming)
        for row in [row for row in rows if row[naming].casefold() in _SUMMARY_ROWS]:
            log.warning("%s is a summary, not a case, and was left out.", row.where)
            rows.remove(row)
    columns = [name for name in columns if any(_is_score(row[name]) for row in rows)]  # the rest are remarks
    if len(columns) < 2:
        raise EarmarkError(f"{path} needs two columns of scores or more, and has {len(columns)}.")
    return {name: [row.number(name) for row in rows] for name in columns}


def _by_system(runs: list[Row], measure: str) -> dict[str, list[float]]:
    """From a row for each run. As in a report, seeds are averaged, on the folds that every system finished."""
    scores: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for run in runs:
        if run[measure] and run["fold"].casefold() not in {"", *_SUMMARY_ROWS}:
            scores[run["system"]][run["fold"]].append(run.number(measure))
    folds = shared_folds(list(scores.values()))
    for fold in dict.fromkeys(fold for by_fold in scores.values() for fold in by_fold if fold not in folds):
        lacking = next(system for system, by_fold in scores.items() if fold not in by_fold)
        log.warning("Fold %r was left out: the system %r has no %s for it.", fold, lacking, measure)
    log.info("Comparing %s, with %s as the cases.", measure, count(len(folds), "fold"))
    return {system: [mean(by_fold[fold]) for fold in folds] for system, by_fold in scores.items()}


def _is_score(cell: str) -> bool:
    return is_number(cell.removesuffix("%").strip())


def _heads_scores(cells: list[str], below: list[list[str]]) -> bool:
    """The last line before the scores start that names nearly as many columns as they fill."""
    scores = [cell for cell in below[0] if _is_score(cell)] if below else []
    named = sum(map(bool, cells))
    return bool(scores) and named >= max(sum(map(bool, below[0])) - 1, 2) and len(cells) >= len(scores)


def _names_cases(column: str, rows: list[Row]) -> bool:
    cells = [row[column] for row in rows if row[column].casefold() not in _SUMMARY_ROWS]
    counts_up = any(cells == [str(first + number) for number in range(len(cells))] for first in (0, 1))
    return column.casefold() in _CASE_COLUMNS or counts_up or 2 * sum(map(_is_score, cells)) < len(cells)
