"""Draws the README's picture from the figures in the docs: `python -m benchmarks.headline`."""

import re
from pathlib import Path

import numpy as np

from earmark.figures import drawing

DOCS = Path(__file__).parents[1] / "docs"
section = (DOCS / "figures.md").read_text().split("## The default recipe")[1].split("\n\n#")[0]
rows = re.findall(r"^\| (\S+) \| (\d+) \| \*\*([\d.]+)\*\* \| ([\d.]+) \|", section, re.MULTILINE)
with drawing(6.4, 2.1) as (axes, picture):
    for offset, column, name, colour in [
        (-0.2, 2, "earmark", "#1f66d0"),
        (0.2, 3, "linear head on Whisper", "#b9c1d0"),
    ]:
        bars = axes.barh(
            np.arange(len(rows)) + offset, [float(row[column]) for row in rows], 0.38, color=colour, label=name
        )
        axes.bar_label(bars, padding=3)
    axes.set_yticks(range(len(rows)), [f"{data}, {labels} labels a class" for data, labels, *_ in rows])
    axes.set(xlim=(0, 105), xlabel="accuracy on held-out folds (%)")
    axes.invert_yaxis()
    axes.legend(frameon=False, loc="lower left", bbox_to_anchor=(0, 1), ncols=2)
(DOCS / "images" / "accuracy.png").write_bytes(picture.png)
