"""The report's charts, as PNG bytes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.colors import TABLEAU_COLORS
from matplotlib.rcsetup import cycler

from earmark.figures import drawing
from earmark.studies.results import Summary


def _by_other_axes(summaries: Sequence[Summary], axis: str) -> dict[str, list[Summary]]:
    series = defaultdict(list)
    for summary in summaries:
        rest = [str(v) if isinstance(v, str) else f"{k}={v}" for k, v in summary.system.point.items() if k != axis]
        series[", ".join(rest)].append(summary)
    return series


def _errors(summaries: Sequence[Summary]) -> np.ndarray[tuple[int, ...], np.dtype[np.float64]]:
    return 100 * np.abs([np.subtract(each.interval or (each.accuracy,) * 2, each.accuracy) for each in summaries]).T


def against_axis(summaries: Sequence[Summary], axis: str, measure: str) -> bytes:
    """Lines along a numeric axis or bars along any other, one series for each setting of the other axes."""
    levels = list(dict.fromkeys(summary.system.point[axis] for summary in summaries))
    numeric = all(type(level) in (int, float) for level in levels)
    series = _by_other_axes(summaries, axis)
    with drawing() as (axes, picture):
        marks = []
        for number, members in enumerate(series.values()):
            members = sorted(members, key=lambda summary: summary.system.point[axis]) if numeric else members
            at, heights = [each.system.point[axis] for each in members], [100 * each.accuracy for each in members]
            if numeric:
                marks.append(axes.errorbar(at, heights, _errors(members), marker="o", capsize=3)[0])
            else:
                width = 0.8 / len(series)
                places = [levels.index(level) - 0.4 + width * (number + 0.5) for level in at]
                marks.append(axes.bar(places, heights, width, yerr=_errors(members), capsize=3)[0])
        if not numeric:
            axes.set_xticks(range(len(levels)), list(map(str, levels)), rotation=25, ha="right")
        elif (sizes := [abs(level) for level in levels if level]) and max(sizes) > 50 * min(sizes):
            axes.set_xscale("symlog", linthresh=min(sizes))
            axes.set_xticks(levels, [f"{level:g}" for level in levels])
        axes.set(xlabel=axis, ylabel=f"{measure} (%)")
        if len(series) > 1:
            axes.legend(marks, list(series), loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return picture.png


def learning_curves(summaries: Sequence[Summary], term: str) -> bytes | None:
    """The mean over runs of one logged term, against the share of training done."""
    having = [s for s in summaries if s.results[0]["history"] and term in s.results[0]["history"][0]]
    if not having:
        return None
    grid = np.linspace(0.02, 1, 50)
    with drawing() as (axes, picture):
        axes.set_prop_cycle(cycler(linestyle=["-", "--", ":"]) * cycler(color=list(TABLEAU_COLORS)))
        for summary in having:
            runs = [
                np.array([(line["step"], line.get(term, np.nan)) for line in r["history"]]).T for r in summary.results
            ]
            axes.plot(100 * grid, np.mean([np.interp(grid, steps / steps[-1], values) for steps, values in runs], 0))
        axes.set(xlabel="training done (%)", ylabel=term)
        axes.legend(axes.lines, [s.system.name for s in having], loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return picture.png


def training_times(summaries: Sequence[Summary]) -> bytes:
    with drawing(height=0.8 + 0.28 * len(summaries)) as (axes, picture):
        axes.barh(range(len(summaries)), [summary.seconds for summary in summaries])
        axes.set_yticks(range(len(summaries)), [summary.system.name for summary in summaries])
        axes.set(xlabel="seconds a run")
        axes.invert_yaxis()
    return picture.png


def critical_difference(ranks: Mapping[str, float], critical: float) -> bytes:
    """Each system's mean rank. A bar joins systems that lie within the critical difference of each other."""
    names = sorted(ranks, key=lambda name: ranks[name])
    at = [ranks[name] for name in names]
    lasts = [max(j for j, rank in enumerate(at) if rank - start <= critical) for start in at]
    cliques = [(i, last) for i, last in enumerate(lasts) if last > i and (not i or last > lasts[i - 1])]
    with drawing(height=1.2 + 0.22 * (len(names) + len(cliques))) as (axes, picture):
        for row, (first, last) in enumerate(cliques):
            axes.plot([at[first] - 0.03, at[last] + 0.03], [-row - 0.5] * 2, color="black", linewidth=4)
        for row, name in enumerate(names):
            height = -len(cliques) - len(names) + row
            axes.plot([ranks[name]] * 2, [0, height], color="tab:blue", linewidth=1, marker="o", markevery=[1])
            axes.annotate(f"{name} ({ranks[name]:.2f})", (ranks[name], height), (7, -3), textcoords="offset points")
        axes.set(xlim=(0.9, len(names) + 0.1), yticks=[], ylim=(-len(cliques) - len(names) - 1, 0))
        axes.set_title(f"mean rank (higher is better); critical difference {critical:.2f}")
        axes.xaxis.tick_top()
        axes.spines[["left", "bottom"]].set_visible(False)
        axes.spines["top"].set_visible(True)
    return picture.png
