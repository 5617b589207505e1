"""`earmark suggest`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from earmark.data.clips import Clip
from earmark.data.reader import Data
from earmark.data.readers.clip_tables import format_clips
from earmark.errors import EarmarkError
from earmark.files import PathLike
from earmark.labelling.choosing import Suspect, choose, suspects
from earmark.labelling.embedded_corpus import EmbeddedCorpus, read_pile
from earmark.limits import MAX_SUGGESTIONS
from earmark.outputs import check_output, write_output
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
    overwrite: bool = False,
) -> Suggestions:
    """Pick the `count` clips most worth labelling, and rank the labels so far by how likely they are to be wrong.

    `out` gets a table with blank labels to fill in.
    """
    if not 0 <= count <= MAX_SUGGESTIONS:
        raise EarmarkError(f"The count must be from 0 to {MAX_SUGGESTIONS}, not {count}.")
    corpus = read_pile(data, unlabelled, must_have_unlabelled=count > 0)
    if out is not None:
        check_output(Path(out), corpus.files, overwrite=overwrite)
    fitted = EmbeddedCorpus(corpus, recipe, settings, seed, device).fit()
    clips = [fitted.windowed.sounds[row].clip for row in choose(fitted, count, seed)]
    if len(clips) < count:
        log.warning("Only %d clips are unlabelled.", len(clips))
    if out is not None:
        write_output(Path(out), format_clips(Path(out), [replace(clip, somewhere=clip.is_span) for clip in clips]))
    corpus.skipped.report()
    return Suggestions(clips, suspects(fitted))
