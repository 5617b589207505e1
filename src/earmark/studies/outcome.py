"""A study's results, gathered by system and written as tables."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from earmark.model.metrics import Scores, scores
from earmark.studies.design import Design, System
from earmark.studies.runs import Result, Run
from earmark.studies.statistics import interval
from earmark.tables import write_table

_MEASURES = ("accuracy", "error_rate", "macro_precision", "macro_recall", "macro_f1")


@dataclass(frozen=True)
class Summary:
    """One system. Seeds are averaged within each fold first: they share a test set, so they are not separate cases."""

    system: System
    by_fold: dict[str, float]
    macro_f1: float
    seconds: float
    pooled: Scores
    results: list[Result]

    @property
    def accuracy(self) -> float:
        return float(np.mean(list(self.by_fold.values())))

    @property
    def interval(self) -> tuple[float, float] | None:
        """95%, over folds."""
        if len(self.by_fold) < 2:
            return None
        low, high = interval(np.array(list(self.by_fold.values())))
        return max(low, 0), min(high, 1)


@dataclass
class Outcome:
    design: Design
    runs: list[tuple[Run, Result]]

    @property
    def failures(self) -> list[tuple[Run, str]]:
        return [(run, result["error"]) for run, result in self.runs if "error" in result]

    @cached_property
    def classes(self) -> list[str]:
        folds = {run.fold.name: run.fold for run, _ in self.runs}.values()
        return sorted({clip.label for fold in folds for clip in (*fold.train, *fold.test)} - {""})

    @cached_property
    def summaries(self) -> list[Summary]:
        by_system = defaultdict(list)
        for run, result in self.runs:
            if "error" not in result:
                by_system[run.system.name].append((run, result))
        return [self._summary(runs) for runs in by_system.values()]

    def write_tables(self, out: Path) -> None:
        axes = list(self.runs[0][0].system.point)
        named = [f"axis:{axis}" if axis in ("system", "steps") else axis for axis in axes]
        header = ["system", *named, "fold", "seed", "labels", "steps", *_MEASURES, "seconds", "error", "run"]
        write_table(out / "scores.csv", header, (self._score_row(*pair) for pair in self.runs))
        rows = (
            (run.system.name, run.fold.name, run.seed, str(clip.path), clip.start, clip.end, clip.label, *said)
            for run, result in self.runs
            for clip, said in zip(run.fold.test, result.get("predictions", []), strict=False)
        )
        header = ["system", "fold", "seed", "path", "start", "end", "label", "predicted", "confidence"]
        write_table(out / "predictions.csv", header, rows)

    @staticmethod
    def _score_row(run: Run, result: Result) -> list[Any]:
        failed = "error" in result
        measures = ["" if failed else round(result["scores"][measure], 6) for measure in _MEASURES]
        place = [run.system.name, *run.system.point.values(), run.fold.name, run.seed]
        work = [sum(bool(clip.label) for clip in run.train), run.steps]
        return [*place, *work, *measures, "" if failed else round(result["seconds"], 1), result.get("error"), run.key]

    def _summary(self, runs: list[tuple[Run, Result]]) -> Summary:
        by_fold = defaultdict(list)
        for run, result in runs:
            by_fold[run.fold.name].append([result["scores"]["accuracy"], result["scores"]["macro_f1"]])
        means = {fold: np.mean(values, axis=0).tolist() for fold, values in by_fold.items()}
        pairs = [
            (clip.label, label)
            for run, result in runs
            for clip, (label, _) in zip(run.fold.test, result["predictions"], strict=True)
            if label
        ]
        return Summary(
            runs[0][0].system,
            {fold: accuracy for fold, (accuracy, _) in means.items()},
            float(np.mean([f1 for _, f1 in means.values()])),
            float(np.mean([result["seconds"] for _, result in runs])),
            scores([truth for truth, _ in pairs], [label for _, label in pairs], self.classes),
            [result for _, result in runs],
        )
