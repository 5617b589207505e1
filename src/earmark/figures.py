"""Pictures, and the pages that hold them."""

import base64
import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import imsave
from numpy.typing import ArrayLike

_MOST_NUMBERED_CLASSES, _MOST_NAMED_CLASSES = 25, 100


class Picture:
    png = b""


@contextmanager
def drawing(width: float = 6.4, height: float = 3.8) -> Iterator[tuple[Axes, Picture]]:
    """Axes whose text stays text, even with dollar signs in it. The picture is filled in on leaving."""
    picture, out = Picture(), io.BytesIO()
    style: Any = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False, "font.size": 9}
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure((width, height), dpi=110)
        yield figure.subplots(), picture
        figure.savefig(out, format="png", bbox_inches="tight")
    picture.png = out.getvalue()


def drawable(names: Sequence[str]) -> list[str]:
    """A name that the font has no letters for becomes its number, from 1. Pages list the names by number."""
    letters = font_manager.get_font(font_manager.findfont("DejaVu Sans")).get_charmap()
    return [name if all(ord(c) in letters for c in name) else f"no. {number}" for number, name in enumerate(names, 1)]


def confusion_png(confusion: ArrayLike, classes: Sequence[str], title: str = "") -> bytes:
    counts, side = np.asarray(confusion), min(2 + 0.3 * len(classes), 16)
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    with drawing(side, side) as (axes, picture):
        axes.figure.colorbar(
            axes.imshow(shares, cmap="Blues", vmin=0, vmax=1), shrink=0.6, label="share of the true class"
        )
        axes.set(xlabel="predicted", ylabel="true", title=title)
        if len(classes) <= _MOST_NAMED_CLASSES:
            axes.set_xticks(range(len(classes)), drawable(classes), rotation=45, ha="right")
            axes.set_yticks(range(len(classes)), drawable(classes))
        for row, column in np.argwhere(counts) if len(classes) <= _MOST_NUMBERED_CLASSES else []:
            colour = "white" if shares[row, column] > 0.5 else "black"
            axes.text(column, row, counts[row, column], ha="center", va="center", color=colour, fontsize=8)
    return picture.png


def spectrogram_png(levels: ArrayLike, top_db: float = 0) -> bytes:
    """Levels (bands, frames) in dB, one pixel each."""
    out = io.BytesIO()
    imsave(out, np.asarray(levels), vmin=top_db - 80, vmax=top_db, cmap="magma", origin="lower", format="png")
    return out.getvalue()


def data_url(content: bytes, kind: str = "image/png") -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def render(template: Path, **values: Any) -> str:
    """Fill a page's template. Every value is escaped."""
    loader = jinja2.FileSystemLoader([template.parent, Path(__file__).parent])
    pages = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    pages.filters["data_url"] = data_url
    return pages.get_template(template.name).render(values)
