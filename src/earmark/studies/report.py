"""A study's self-contained page."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

from earmark import __version__
from earmark.figures import confusion_png, render
from earmark.files import write_file
from earmark.studies import charts
from earmark.studies.outcome import Outcome, Summary
from earmark.studies.statistics import compare_scores, shared_folds

_MOST_DRAWN = 24


def write_report(outcome: Outcome, path: Path) -> None:
    """Of a large grid, the most accurate systems are drawn and tested; the tables hold them all."""
    summaries = outcome.summaries
    best = sorted(summaries, key=lambda s: (s.system.name != outcome.design.control, -s.accuracy))[:_MOST_DRAWN]
    drawn = [summary for summary in summaries if any(summary is each for each in best)]
    axes = [axis for axis in (drawn[0].system.point if drawn else ()) if len({s.system.point[axis] for s in drawn}) > 1]
    curves = (charts.learning_curves(drawn, term) for term in ("labelled", "loss", "accepted"))
    page = render(
        Path(__file__).with_name("report.html"),
        outcome=outcome,
        drawn=drawn,
        comparisons=_comparisons(outcome, drawn),
        axis_charts={axis: charts.against_axis(summaries, axis) for axis in axes},
        confusions=[confusion_png(s.pooled.confusion, s.pooled.classes, s.system.name) for s in drawn],
        curves=[curve for curve in curves if curve],
        times=charts.training_times(drawn) if drawn else None,
        machines=sorted({result["machine"] for summary in summaries for result in summary.results}),
        versions={"earmark": __version__} | {name: version(name) for name in ("numpy", "scipy", "scikit-learn")},
    )
    write_file(path, page)


def _comparisons(outcome: Outcome, summaries: list[Summary]) -> list[dict[str, Any]]:
    """Over the folds that every system finished, and over classes as the papers do."""
    if len(summaries) < 2:
        return []
    folds = shared_folds([summary.by_fold for summary in summaries])
    tables = {
        "Accuracy, with folds as the cases": {s.system.name: [s.by_fold[fold] for fold in folds] for s in summaries}
    }
    if len({len(summary.results) for summary in summaries}) == 1 and len(folds) == len(summaries[0].by_fold):
        tested = [name for name, row in summaries[0].pooled.per_class.items() if row["support"]]
        tables["F1, with classes as the cases"] = {
            s.system.name: [s.pooled.per_class[name]["f1"] for name in tested] for s in summaries
        }
    found = []
    for title, table in tables.items():
        if len(next(iter(table.values()))) > 1:
            control = outcome.design.control if outcome.design.control in table else None
            result = compare_scores(table, control=control, alpha=outcome.design.alpha)
            ranks = result.friedman
            diagram = charts.critical_difference(ranks["mean_ranks"], ranks["critical_difference"]) if ranks else None
            found.append({"title": title, "result": result, "diagram": diagram})
    return found
