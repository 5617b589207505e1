"""`earmark predict`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TextIO

import numpy as np

from earmark.data.clips import BACKGROUND, JOIN
from earmark.errors import AudioError, EarmarkError
from earmark.files import PathLike
from earmark.inference.per_file import Answer, FileJob, each_outcome
from earmark.inference.results import open_results
from earmark.inference.runner import SURE, check_threshold, opened
from earmark.inference.scoring import FrameScorer, Scorer, Sounds, Verdict
from earmark.inference.sources import Audio, inputs_of
from earmark.jobs import Workers
from earmark.model.base import Model
from earmark.model.detector import Detector
from earmark.progress import Skipped
from earmark.records import Records
from earmark.store import Array

_CLOSE = 0.1


@dataclass(frozen=True)
class Prediction:
    """`why` says why it is `unsure`. An array has no path. Several labels are joined by ";"."""

    path: Path | None
    label: str
    confidence: float
    unsure: bool
    probabilities: dict[str, float]
    why: str = ""


def predict(
    model: Model | PathLike,
    audio: Audio,
    out: PathLike | TextIO | None = None,
    *,
    rate: int | None = None,
    threshold: float = SURE,
    unsure: bool = False,
    scores: bool = False,
    device: str = "auto",
    precision: str = "auto",
    jobs: int = 1,
    ray: str | None = None,
    overwrite: bool = False,
) -> Records[Prediction]:
    """The label of each file or array, whatever its length. Bad files are named and skipped.

    With `out`, a path or an open text file, rows are written as they come; `unsure` and `scores` add columns.
    Files that were done before are not done again. `jobs` and `ray` share the files among workers.
    """
    check_threshold(threshold)
    inputs, model = inputs_of(audio, rate), opened(model)
    job, workers = _Prediction(model, precision), Workers(device, jobs, ray)
    paths = [each.path for each in inputs if each.path]
    if out is not None and len(paths) < len(inputs):
        raise EarmarkError("Arrays have no path to write. Leave `out` unset, and use the returned predictions.")
    header = ["path", "label", "confidence", *["unsure", "why"] * unsure, *model.classes * scores]
    skipped, made = Skipped(), Records[Prediction]()
    with open_results(out, header, inputs=paths, overwrite=overwrite) as results:
        for outcome, each in zip(each_outcome(job, inputs, workers), inputs, strict=True):
            if outcome.problem and each.path is None:
                raise outcome.problem
            if outcome.problem:
                skipped.add(outcome.problem)
                continue
            reading = _label_set if isinstance(model, Detector) else _one_label
            made.append(said := replace(reading(outcome.arrays, model.classes, threshold), path=each.path))
            doubt = ["yes" if said.unsure else "no", said.why] * unsure
            by_class = [f"{value:.4f}" for value in said.probabilities.values()] * scores
            results.write([results.spelt(each.path), said.label, f"{said.confidence:.4f}", *doubt, *by_class])
        skipped.report(out_of=len(inputs))
    return made


class _Prediction(FileJob):
    """An answer holds a detector's peaks, or a classifier's probabilities and whether the sound is familiar."""

    doing = "Predicting"

    def answers(self, scorer: Scorer, sounds: Sounds) -> Iterator[Answer]:
        for found in scorer.peaks(sounds) if isinstance(scorer, FrameScorer) else scorer.clips(sounds):
            if isinstance(found, AudioError):
                yield [], found
            else:
                yield [found.probabilities, np.array([found.familiar])] if isinstance(found, Verdict) else [found], None


def _one_label(answer: list[Array], classes: Sequence[str], threshold: float) -> Prediction:
    (probabilities, [familiar]), why = answer, ""
    if not familiar:
        why = "unlike the training clips"
    elif probabilities.max() < threshold:
        why = f"could be {classes[probabilities.argsort()[-2]]}"
    by_class = dict(zip(classes, probabilities.tolist(), strict=True))
    return Prediction(None, classes[int(probabilities.argmax())], float(probabilities.max()), bool(why), by_class, why)


def _label_set(answer: list[Array], classes: Sequence[str], threshold: float) -> Prediction:
    """The confidence is that of the least sure label or, for background, that no class is there."""
    by_class = dict(zip(classes, answer[0].tolist(), strict=True))
    said = {name: peak for name, peak in by_class.items() if peak >= threshold}
    close = [name for name, peak in by_class.items() if abs(peak - threshold) < _CLOSE]
    why = f"near the threshold: {JOIN.join(close)}" if close else ""
    confidence = min(said.values(), default=1 - max(by_class.values()))
    return Prediction(None, JOIN.join(said) or BACKGROUND, confidence, bool(why), by_class, why)
