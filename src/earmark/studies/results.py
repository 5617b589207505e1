"""A study's results, gathered by system and written as tables."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from earmark.data.clips import Corpus
from earmark.evaluation.statistics import interval
from earmark.records import Tabular
from earmark.studies.design import Design, System
from earmark.studies.runs import Result, Run, headline, measure_of
from earmark.tables import format_rows, write_table
from earmark.tasks.clip_scores import Scores, scores

_MEASURES = {
    "accuracy": ("accuracy", "error_rate", "macro_precision", "macro_recall", "macro_f1"),
    "macro_f1": ("macro_f1", "macro_precision", "macro_recall"),
    "segment_f1": ("segment_f1", "segment_precision", "segment_recall", "event_f1", "overlap_f1", "average_precision"),
}
_WORDS = {"accuracy": "accuracy", "macro_f1": "macro F1", "segment_f1": "segment F1"}


@dataclass(frozen=True)
class Summary:
    """One system. Seeds are averaged within each fold first: they share a test set, so they are not separate cases.

    `by_fold` has the study's measure. `pooled` is for one label a clip. `planned` counts failed runs too.
    """

    system: System
    by_fold: dict[str, float]
    macro_f1: float
    seconds: float
    pooled: Scores | None
    f1_by_class: dict[str, float]
    results: list[Result]
    planned: int
    alpha: float

    @property
    def accuracy(self) -> float:
        """The mean over folds. For several labels or events it is an F1."""
        return float(np.mean(list(self.by_fold.values())))

    @property
    def interval(self) -> tuple[float, float] | None:
        """Over folds, at the study's alpha. Two folds are too few."""
        if len(self.by_fold) < 3:
            return None
        low, high = interval(np.array(list(self.by_fold.values())), self.alpha)
        return max(low, 0), min(high, 1)

    @property
    def is_complete(self) -> bool:
        return len(self.results) == self.planned


class StudyResults(Tabular):
    def __init__(self, design: Design, corpus: Corpus, planned: list[Run], results: Mapping[str, Result]) -> None:
        self.design, self.corpus = design, corpus
        self.runs = [(run, results[run.key]) for run in planned if run.key in results]

    @property
    def failures(self) -> list[tuple[Run, str]]:
        return [(run, result["error"]) for run, result in self.runs if "error" in result]

    @cached_property
    def measure(self) -> str:
        return next((measure_of(result) for _, result in self.runs if "error" not in result), "accuracy")

    @property
    def measure_in_words(self) -> str:
        return _WORDS[self.measure]

    @cached_property
    def classes(self) -> list[str]:
        return sorted({name for summary in self.summaries for name in summary.f1_by_class})

    @cached_property
    def summaries(self) -> list[Summary]:
        by_system = defaultdict(list)
        for run, result in self.runs:
            by_system[run.system.name].append((run, result))
        return [
            _summary(runs, self.design.alpha)
            for runs in by_system.values()
            if any("error" not in result for _, result in runs)
        ]

    def table_rows(self) -> Iterable[Mapping[str, Any]]:
        for run, result in self.runs:
            point = {f"axis:{key}" if key in ("system", "steps") else key: v for key, v in run.system.point.items()}
            failed, labels = "error" in result, sum(bool(clip.label) for clip in run.train)
            yield {
                **{"system": run.system.name, **point, "fold": run.fold.name, "seed": run.seed},
                **{"labels": labels, "steps": run.steps},
                **{key: None if failed else round(result["scores"][key], 6) for key in _MEASURES[self.measure]},
                **{"seconds": None if failed else round(result["seconds"], 1), "error": result.get("error")},
                "run": run.key,
            }

    def write_tables(self, out: Path) -> None:
        for table in (out / "scores.csv", out / "predictions.csv"):
            write_table(table, self._lines(table))

    def would_write(self, file: Path) -> bool:
        """Whether a file holds nothing but what these results give."""
        if not (self.runs and file.is_file()):
            return False
        text = file.read_text("utf-8", "surrogateescape")
        if file.suffix != ".csv":  # a page cannot be made again to the byte, and nobody keeps their work in one
            return "<h2>Versions and hardware</h2>" in text
        return set(text.splitlines()) <= set(format_rows(self._lines(file)).splitlines())

    def _lines(self, table: Path) -> Iterator[list[Any]]:
        if table.name == "scores.csv":
            rows = list(self.table_rows())
            yield from [list(rows[0]), *(list(row.values()) for row in rows)]
            return
        yield ["system", "fold", "seed", "path", "start", "end", "label", "predicted", "confidence"]
        for run, result in self.runs:
            place, test = [run.system.name, run.fold.name, run.seed], run.fold.test
            for clip, said in zip(test, result.get("predictions", []), strict=False):
                yield [*place, str(clip.path), clip.start, clip.end, clip.label, *said]
            for row, start, end, label, confidence in result.get("events", []):
                yield [*place, str(test[row].path), round(start, 5), round(end, 5), "", label, round(confidence, 4)]


def _summary(planned: list[tuple[Run, Result]], alpha: float) -> Summary:
    runs = [(run, result) for run, result in planned if "error" not in result]
    by_fold, by_class = defaultdict(list), defaultdict(list)
    for run, result in runs:
        by_fold[run.fold.name].append([headline(result), result["scores"].get("macro_f1", headline(result))])
        for name, row in result["scores"]["per_class"].items():
            if row.get("support", row.get("marks")):
                by_class[name].append(row.get("f1", row.get("segment_f1")))
    means = {fold: np.mean(values, axis=0).tolist() for fold, values in by_fold.items()}
    pooled, f1_by_class = None, {name: float(np.mean(values)) for name, values in sorted(by_class.items())}
    if measure_of(runs[0][1]) == "accuracy":
        pairs = [
            (clip.label, label)
            for run, result in runs
            for clip, (label, _) in zip(run.fold.test, result["predictions"], strict=True)
            if label
        ]
        pooled = scores([truth for truth, _ in pairs], [label for _, label in pairs], list(f1_by_class))
        f1_by_class = {name: pooled.per_class[name]["f1"] for name in f1_by_class}
    return Summary(
        runs[0][0].system,
        {fold: score for fold, (score, _) in means.items()},
        float(np.mean([f1 for _, f1 in means.values()])),
        float(np.mean([result["seconds"] for _, result in runs])),
        pooled,
        f1_by_class,
        [result for _, result in runs],
        len(planned),
        alpha,
    )
