"""Saying when a model is scored on what it was trained on, or on classes that it lacks."""

from collections.abc import Iterable, Sequence

from earmark.data.clips import is_background
from earmark.data.sounds import Sound
from earmark.model.base import Model
from earmark.progress import count, log


def seen_in_training(model: Model, sounds: Sequence[Sound]) -> tuple[int, int]:
    """How many of the sounds it saw with their labels, and how many it heard with none."""
    labelled, unlabelled = set(model.record.labelled), set(model.record.unlabelled)
    # A whole file and a part of it overlap, whichever of the two was trained on.
    in_part = {key.partition(":")[0] for key in labelled}
    seen = [s.key in labelled or s.digest in (labelled if s.clip.is_span else in_part) for s in sounds]
    heard = sum(not saw and bool({s.key, s.digest} & unlabelled) for s, saw in zip(sounds, seen, strict=True))
    if any(seen):
        log.warning("The model was trained on %d of these %d clips, so the scores are too high.", sum(seen), len(seen))
    if heard:
        log.warning("The model was trained on %s of these without their labels.", count(heard, "clip"))
    return sum(seen), heard


def name_strangers(model: Model, labels: Iterable[str]) -> None:
    has_background = model.task != "one-label"
    if strangers := sorted(n for n in set(labels) - set(model.classes) if not (has_background and is_background(n))):
        log.warning("The model has no class %s, so those labels count as errors.", ", ".join(map(repr, strangers)))
