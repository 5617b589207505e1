"""The page of `earmark summarise`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import numpy as np

from earmark.figures import drawable, drawing, render

Rows = Sequence[Mapping[str, Any]]
_MOST_DRAWN, _MOST_TICKS = 30, 24


def summary_page(
    name: str, rows: Rows, recorded: Mapping[tuple[str, str, int | None], float], bad_files: list[str]
) -> str:
    totals: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    by_site: dict[tuple[str, str], int] = defaultdict(int)
    for row in rows:
        by_site[row["label"], row["site"]] += row["events"]
        for key in ("events", "minutes", "accepted", "rejected"):
            totals[row["label"]][key] += row[key]
    classes = sorted(totals, key=lambda label: -totals[label]["events"])
    hours = [_summed(recorded, axis) for axis in range(3)]
    days = sorted(date.fromisoformat(day) for day in hours[1])
    every_day = (
        [(days[0] + timedelta(later)).isoformat() for later in range((days[-1] - days[0]).days + 1)] if days else []
    )
    axes: list[tuple[str, list[Any]]] = [("site", sorted(hours[0])), ("day", every_day), ("hour", list(range(24)))]
    charts = {
        axis: _rates(rows, classes[:_MOST_DRAWN], axis, levels, own)
        for (axis, levels), own in zip(axes, hours, strict=True)
        if own and classes
    }
    return render(
        Path(__file__).with_name("summary.html"),
        **{"name": name, "classes": classes, "totals": totals, "by_site": by_site, "bad_files": bad_files},
        **{"hours": dict(sorted(hours[0].items())), "charts": charts, "drawn": _MOST_DRAWN},
    )


def _summed(recorded: Mapping[tuple[Any, ...], float], axis: int) -> dict[Any, float]:
    hours: dict[Any, float] = defaultdict(float)
    for slot, value in recorded.items():
        if slot[axis] not in ("", None):
            hours[slot[axis]] += value
    return hours


def _rates(rows: Rows, classes: list[str], axis: str, levels: list[Any], hours: Mapping[Any, float]) -> bytes:
    """Events for each hour recorded. Where nothing was recorded, the cell is grey."""
    events: dict[tuple[str, Any], int] = defaultdict(int)
    for row in rows:
        events[row["label"], row[axis]] += row["events"]
    rates = [[events[name, at] / hours[at] if hours.get(at) else np.nan for at in levels] for name in classes]
    with drawing(min(2.5 + 0.45 * len(levels), 9), 0.9 + 0.25 * len(classes)) as (axes, picture):
        axes.set_facecolor("#ddd")
        image = axes.imshow(rates, cmap="Blues", vmin=0, aspect="auto", interpolation="nearest")
        axes.figure.colorbar(image, label="events an hour")
        ticks = range(0, len(levels), -(-len(levels) // _MOST_TICKS))
        slanted: dict[str, Any] = {} if axis == "hour" else {"rotation": 45, "ha": "right"}
        axes.set_xticks(ticks, drawable([str(level) for level in levels])[:: ticks.step], **slanted)
        axes.set_yticks(range(len(classes)), drawable(classes))
    return picture.png
