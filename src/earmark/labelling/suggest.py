"""`earmark suggest`."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from earmark.corpus.clip_tables import read_clips, write_clips
from earmark.corpus.clips import Clip
from earmark.corpus.reader import Data, read_corpus
from earmark.errors import EarmarkError
from earmark.files import PathLike
from earmark.labelling.choosing import Suspect, choose, suspects
from earmark.labelling.landscape import Landscape
from earmark.limits import MAX_SUGGESTIONS
from earmark.progress import log


@dataclass(frozen=True)
class Suggestions:
    """`clips` to label, best first, and every testable label, the most doubtful first."""

    clips: list[Clip]
    suspects: list[Suspect]


def suggest(
    data: Data,
    count: int,
    out: PathLike | None = None,
    *,
    unlabelled: PathLike | None = None,
    recipe: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    device: str = "auto",
) -> Suggestions:
    """Pick the `count` clips most worth labelling, and rank the labels so far by how likely they are to be wrong.

    `out` gets a table with blank labels to fill in. A file that holds labels, or anything else, is never replaced.
    """
    if not 0 <= count <= MAX_SUGGESTIONS:
        raise EarmarkError(f"The count must be from 0 to {MAX_SUGGESTIONS}, not {count}.")
    corpus = read_corpus(data, unlabelled)
    if out is not None and Path(out).exists() and (Path(out).samefile(corpus.source) or not _is_blank(Path(out))):
        raise EarmarkError(f"{out} exists and may hold your own work. Choose another name.")
    survey = Landscape(corpus, recipe, settings, seed, device).survey({})
    clips = [survey.material.sounds[row].clip for row in choose(survey, count, seed)]
    if len(clips) < count:
        log.warning("Only %d clips are unlabelled.", len(clips))
    if out is not None:
        write_clips(Path(out), clips)
    corpus.skipped.report()
    return Suggestions(clips, suspects(survey))


def _is_blank(table: Path) -> bool:
    try:
        return not table.stat().st_size or not any(clip.label for clip in read_clips(table))
    except EarmarkError:
        return False
