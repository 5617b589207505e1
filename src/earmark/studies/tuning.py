"""Bayesian search for settings, by cross-validation within the labels that it is given.

Optuna keeps nothing. Its draws follow from the seed and from the runs' results, which are in the store, so a search
that is started again retraces its steps without training.
"""

import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

from earmark.data.clips import Corpus
from earmark.errors import EarmarkError, needs_extra
from earmark.files import PathLike
from earmark.jobs import Lost, Workers
from earmark.learners.recipe import Recipe
from earmark.learners.recipe_files import resolve
from earmark.progress import count, log, quietly, track
from earmark.store import Store, packed
from earmark.studies.design import Design, Labels, System, Tuning
from earmark.studies.folds import make_folds
from earmark.studies.runs import Result, Run, execute, failure, measure_of, plan_runs
from earmark.studies.space import space_of

Values = dict[str, Any]
_IN_A_ROUND = 6  # whatever the workers, so that they do not change the answer
_ALPHA = 0.05


@dataclass(frozen=True)
class Trial:
    """`score` is over the folds that it ran on: all of them, unless it was `pruned` or failed."""

    settings: Values
    score: float
    pruned: bool = False
    error: str = ""


@dataclass(frozen=True)
class Tuned:
    """`settings` are the `best` trial's if its `gain` passes the `noise`, and otherwise none."""

    settings: Values
    measure: str
    default_score: float
    best: Trial
    gain: float
    noise: float
    trials: list[Trial]

    def __str__(self) -> str:
        words = (
            f"The best of {count(len(self.trials), 'trial')} has {self.measure} {self.best.score:.1%}, "
            f"and the defaults {self.default_score:.1%}. "
        )
        if self.settings:
            chosen = ", ".join(f"{key}={json.dumps(value, default=str)}" for key, value in self.settings.items())
            return f"{words}The gain is clear, though expect less of it on new data. Chosen: {chosen}."
        if self.gain <= 0:
            return f"{words}So the defaults are kept."
        chance = f", where the best of so many could gain {100 * self.noise:.1f} points by chance" * (self.noise < 1)
        return f"{words}That gain is within the noise of these labels{chance}. So the defaults are kept."


class _Trying:
    """Runs settings on inner folds."""

    def __init__(self, corpus: Corpus, base: PathLike | None, given: Values, design: Design, workers: Workers) -> None:
        self._corpus, self._base, self._given, self._design, self._workers = corpus, base, given, design, workers
        self.folds, self._content = make_folds(corpus, design)
        self._store = Store("results", "tuning")

    def recipe(self, settings: Values) -> Recipe:
        return resolve(self._base, self._given | settings, self._corpus)

    def results(self, candidates: Sequence[Values], folds: int) -> list[list[tuple[Run, Result]]]:
        """For each candidate, its runs on the first so many folds."""
        planned = []
        for settings in candidates:
            system = System("a trial", {}, {}, Labels(), self.recipe(settings))
            planned.append(plan_runs(self._design, [system], self.folds[:folds], self._content))
        runs = {run.key: run for own in planned for run in own}
        results = {key: json.loads(text.tobytes()) for key, [text] in self._store.arrays(runs).items()}
        todo = [run for key, run in runs.items() if key not in results]
        for at, outcome in self._workers.map(execute, todo):
            results[todo[at].key] = result = failure(outcome.error) if isinstance(outcome, Lost) else outcome
            if "error" not in result:
                with self._store:
                    self._store.put(todo[at].key, packed([np.frombuffer(json.dumps(result).encode(), np.uint8)]))
        return [[(run, results[run.key]) for run in own] for own in planned]


def search_settings(
    corpus: Corpus, base: PathLike | None, given: Mapping[str, Any], tuning: Tuning, seed: int, workers: Workers
) -> Tuned:
    """Each trial runs on a third of the folds, and goes on to the rest unless it is below the median there."""
    if not (find_spec("optuna") and find_spec("tomli_w")):
        raise needs_extra("Tuning", "tune")
    import optuna

    trying = _Trying(corpus, base, dict(given), Design(fold_count=tuning.tune_folds, seeds=[seed]), workers)
    space, folds = space_of(trying.recipe({}), tuning.search), len(trying.folds)
    for key, dimension in space.items():
        for value in dimension.extremes:
            trying.recipe({key: value})
    [default] = trying.results([{}], folds)
    if problem := _error(default):
        raise EarmarkError(f"The recipe cannot be cross-validated on these labels. {problem}")

    optuna.logging.set_verbosity(logging.ERROR)
    sampler = optuna.samplers.TPESampler(n_startup_trials=_IN_A_ROUND, seed=seed % 2**32, constant_liar=True)
    study = optuna.create_study(direction="maximize", sampler=sampler, pruner=optuna.pruners.MedianPruner(1))
    trials, finished = list[Trial](), list[tuple[Trial, list[tuple[Run, Result]]]]()
    rounds = range(0, tuning.tune, _IN_A_ROUND)
    for first in track(rounds, "Tuning", len(rounds)):
        asked = [study.ask() for _ in range(min(_IN_A_ROUND, tuning.tune - first))]
        drawn = [{key: dimension.drawn(trial, key) for key, dimension in space.items()} for trial in asked]
        going = []
        for trial, settings, runs in zip(asked, drawn, trying.results(drawn, max(folds // 3, 1)), strict=True):
            trial.report(score := _score(runs), 0)
            if _error(runs) or trial.should_prune():
                trials.append(Trial(settings, score, not _error(runs), _error(runs)))
                study.tell(trial, state=optuna.trial.TrialState.PRUNED)
            else:
                going.append((trial, settings))
        for (trial, settings), runs in zip(going, trying.results([each for _, each in going], folds), strict=True):
            trials.append(Trial(settings, _score(runs), error=_error(runs)))
            study.tell(trial, trials[-1].score)
            finished += [] if _error(runs) else [(trials[-1], runs)]
        log.info(
            "After %s, the best has %.1f%%.",
            count(len(trials), "trial"),
            100 * max((t.score for t, _ in finished), default=0),
        )
    if not finished:
        raise EarmarkError(f"Every trial failed. The first: {trials[0].error}")

    best, runs = max(finished, key=lambda pair: pair[0].score)
    gain, noise = best.score - _score(default), _noise(runs, default, len(trials))
    measure = {"accuracy": "accuracy", "macro_f1": "macro F1"}.get(measure_of(runs[0][1]), "average precision")
    return Tuned(best.settings if gain > noise else {}, measure, _score(default), best, gain, noise, trials)


def _error(runs: list[tuple[Run, Result]]) -> str:
    return next((result["error"] for _, result in runs if "error" in result), "")


def _cases(runs: list[tuple[Run, Result]]) -> list[tuple[object, float]]:
    """Scores whose mean is the measure, each with the source that it shares with others.

    Events are judged by average precision, which unmarked calls in a held-out recording bias less than they do F1.
    """
    cases: list[tuple[object, float]] = []
    for run, result in runs:
        if measure_of(result) == "accuracy":
            pairs = zip(run.fold.test, result["predictions"], strict=True)
            cases += [(clip.group or clip.path, float(clip.label == said)) for clip, (said, _) in pairs]
        else:
            for name, row in result["scores"]["per_class"].items():
                if row.get("support", row.get("marks")):
                    cases.append(((run.fold.name, name), row.get("average_precision", row.get("f1"))))
    return cases


def _score(runs: list[tuple[Run, Result]]) -> float:
    return 0.0 if _error(runs) else float(np.mean([score for _, score in _cases(runs)]))


def _noise(ones: list[tuple[Run, Result]], others: list[tuple[Run, Result]], trials: int) -> float:
    """The gain that the luckiest of so many trials passes one time in twenty, with sources as the cases."""
    pairs, sources = list(zip(_cases(ones), _cases(others), strict=True)), dict[object, int]()
    owners = [sources.setdefault(source, len(sources)) for (source, _), _ in pairs]
    gaps = np.array([one - other for (_, one), (_, other) in pairs])
    if len(sources) < 3:
        return 1.0
    error = np.bincount(owners, gaps - gaps.mean()).std(ddof=1) * np.sqrt(len(sources)) / len(gaps)
    return float(stats.t.isf(_ALPHA / trials, len(sources) - 1) * error)


def tuned_and_executed(run: Run, device: str, folder: Path | None = None) -> Result:
    """A study's run. If its system is tuned, the search gets the training side alone."""
    system, training = (
        run.system,
        Corpus(Path(f"the training side of fold {run.fold.name}"), run.train, run.system.layout),
    )
    if not system.tuning.tune:
        return execute(run, device, folder)
    try:
        with quietly(logging.WARNING):
            found = search_settings(training, system.base, system.given, system.tuning, run.seed, Workers(device))
            recipe = resolve(system.base, system.given | found.settings, training) if found.settings else run.recipe
    except EarmarkError as error:
        return failure(error)
    return execute(replace(run, recipe=recipe), device, folder) | {"tuned": found.settings}
