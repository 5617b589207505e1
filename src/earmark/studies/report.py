"""A study's self-contained page."""

import json
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from earmark import __version__
from earmark.evaluation.statistics import compare_scores, interval
from earmark.figures import confusion_png, render
from earmark.outputs import write_output
from earmark.progress import count
from earmark.studies import charts
from earmark.studies.results import StudyResults, Summary
from earmark.tasks.clip_scores import Scores

_MOST_DRAWN, _MOST_CONFUSED = 24, 5


def write_report(done: StudyResults, path: Path) -> None:
    """Of a large grid, the best systems are drawn and tested; the tables hold them all.

    A system with a failed run is not ranked or tested, since its mean is over other folds or seeds.
    """
    summaries, control = done.summaries, done.design.control
    complete = [summary for summary in summaries if summary.is_complete]
    best = sorted(complete, key=lambda s: (s.system.name != control, -s.accuracy))[:_MOST_DRAWN]
    drawn = [summary for summary in complete if any(summary is each for each in best)]
    axes = [axis for axis in (drawn[0].system.point if drawn else ()) if len({s.system.point[axis] for s in drawn}) > 1]
    curves = (charts.learning_curves(drawn, term) for term in ("labelled", "loss", "accepted"))
    systems = {run.system.name: run.system for run, _ in done.runs}
    page = render(
        Path(__file__).with_name("report.html"),
        done=done,
        verdict=_verdict(done, complete),
        left_out=[name for name in systems if all(summary.system.name != name for summary in complete)],
        drawn=drawn,
        comparisons=_comparisons(done, drawn),
        axis_charts={axis: charts.against_axis(complete, axis, done.measure_in_words) for axis in axes},
        confusions={s.system.name: _confusion(s.pooled) for s in drawn if s.pooled},
        curves=[curve for curve in curves if curve],
        times=charts.training_times(drawn) if drawn else None,
        folds={run.fold.name: run.fold for run, _ in done.runs},
        settings={
            name: json.dumps(s.labels.spec() | s.tuning.spec() | s.recipe.outcome_spec(), indent=1)
            for name, s in systems.items()
        },
        machines=sorted({result["machine"] for summary in summaries for result in summary.results}),
        versions={"earmark": __version__} | {name: version(name) for name in ("numpy", "scipy", "scikit-learn")},
    )
    write_output(path, page)


def _verdict(done: StudyResults, complete: list[Summary]) -> str:
    """Which system is best, by how much, and how surely."""
    if not complete:
        return "No system finished all its runs."
    best, *rest = sorted(complete, key=lambda summary: -summary.accuracy)
    score = f"{done.measure_in_words} {best.accuracy:.1%}"
    if not rest:
        return f"{best.system.name} has {score}."
    leads = np.array([best.by_fold[fold] - rest[0].by_fold[fold] for fold in best.by_fold]) * 100
    words = f"{best.system.name} is best, with {score}: {leads.mean():.1f} points above {rest[0].system.name}, "
    words += f"and ahead on {(leads > 0).sum()} of {count(len(leads), 'fold')}."
    if len(leads) < 3:
        return f"{words} That is too few folds to say whether the lead is real."
    low, high = interval(leads, done.design.alpha)
    surely = "so it is unlikely to be chance" if low > 0 else "so it could be chance"
    return f"{words} The lead's {1 - done.design.alpha:.0%} interval is {low:.1f} to {high:.1f} points, {surely}."


def _confusion(pooled: Scores) -> dict[str, Any]:
    counts = np.array(pooled.confusion)
    wrong = sorted(np.argwhere(counts * ~np.eye(len(counts), dtype=bool)).tolist(), key=lambda at: -counts[tuple(at)])
    pairs = [
        (pooled.classes[true], pooled.classes[said], int(counts[true, said])) for true, said in wrong[:_MOST_CONFUSED]
    ]
    return {"png": confusion_png(counts, pooled.classes), "pairs": pairs}


def _comparisons(done: StudyResults, summaries: list[Summary]) -> list[dict[str, Any]]:
    """Over folds, and over classes as the papers do."""
    if len(summaries) < 2:
        return []
    tables = {
        f"{done.measure_in_words}, with folds as the cases": {
            s.system.name: list(s.by_fold.values()) for s in summaries
        },
        "F1, with classes as the cases": {s.system.name: list(s.f1_by_class.values()) for s in summaries},
    }
    found = []
    for title, table in tables.items():
        if len(next(iter(table.values()))) > 1:
            control = done.design.control if done.design.control in table else None
            result = compare_scores(table, control=control, alpha=done.design.alpha)
            ranks = result.friedman
            diagram = charts.critical_difference(ranks["mean_ranks"], ranks["critical_difference"]) if ranks else None
            found.append({"title": title, "result": result, "diagram": diagram})
    return found
