"""`earmark predict`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TextIO

from earmark.audio.decode import Samples
from earmark.data.clips import BACKGROUND, JOIN
from earmark.errors import AudioError, EarmarkError
from earmark.files import PathLike
from earmark.inference.results import job_name, open_results
from earmark.inference.runner import SURE, check_threshold, opened
from earmark.inference.scoring import ClipScorer, FrameScorer, Sounds, Verdict
from earmark.inference.sources import Audio, inputs_of
from earmark.model.base import Model
from earmark.model.classifier import Classifier
from earmark.model.detector import Detector
from earmark.progress import Skipped, track
from earmark.records import Records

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
    precision: str = "float32",
    overwrite: bool = False,
) -> Records[Prediction]:
    """The label of each file or array, whatever its length. Bad files are named and skipped.

    With `out`, a path or an open text file, rows are written as they come; `unsure` and `scores` add columns.
    A killed job resumes when it is called again, and then returns only the predictions that were still missing.
    """
    check_threshold(threshold)
    inputs, model = inputs_of(audio, rate), opened(model)
    paths = [each.path for each in inputs if each.path]
    if out is not None and len(paths) < len(inputs):
        raise EarmarkError("Arrays have no path to write. Leave `out` unset, and use the returned predictions.")
    header = ["path", "label", "confidence", *["unsure", "why"] * unsure, *model.classes * scores]
    skipped, made = Skipped(), Records[Prediction]()
    with open_results(
        out, lambda: job_name(model, paths, threshold, header, precision), header, inputs=paths, overwrite=overwrite
    ) as results:
        left = inputs[results.done :]
        answers = predictions(model, (each.blocks(model.rate) for each in left), threshold, device, precision)
        for each, said in zip(left, track(answers, "Predicting", len(left)), strict=True):
            if isinstance(said, Prediction):
                made.append(replace(said, path=each.path))
                doubt = ["yes" if said.unsure else "no", said.why] * unsure
                by_class = [f"{value:.4f}" for value in said.probabilities.values()] * scores
                results.write([results.spelt(each.path), said.label, f"{said.confidence:.4f}", *doubt, *by_class])
            elif each.path is None:
                raise said
            else:
                skipped.add(said)
            results.finish()
        skipped.report(out_of=len(inputs))
    return made


def predictions(
    model: Model, sounds: Sounds, threshold: float, device: str, precision: str
) -> Iterator[Prediction | AudioError]:
    if isinstance(model, Detector):
        for peaks in FrameScorer(model, device, precision).peaks(sounds):
            yield peaks if isinstance(peaks, AudioError) else _label_set(peaks, model.classes, threshold)
    elif isinstance(model, Classifier):
        for verdict in ClipScorer(model, device, precision).clips(sounds):
            yield verdict if isinstance(verdict, AudioError) else _one_label(verdict, model.classes, threshold)


def _one_label(verdict: Verdict, classes: Sequence[str], threshold: float) -> Prediction:
    why = ""
    if not verdict.familiar:
        why = "unlike the training clips"
    elif verdict.confidence < threshold:
        why = f"could be {classes[verdict.probabilities.argsort()[-2]]}"
    by_class = dict(zip(classes, verdict.probabilities.tolist(), strict=True))
    return Prediction(None, classes[verdict.guess], verdict.confidence, bool(why), by_class, why)


def _label_set(peaks: Samples, classes: Sequence[str], threshold: float) -> Prediction:
    """The confidence is that of the least sure label or, for background, that no class is there."""
    by_class = dict(zip(classes, peaks.tolist(), strict=True))
    said = {name: peak for name, peak in by_class.items() if peak >= threshold}
    close = [name for name, peak in by_class.items() if abs(peak - threshold) < _CLOSE]
    why = f"near the threshold: {JOIN.join(close)}" if close else ""
    confidence = min(said.values(), default=1 - max(by_class.values()))
    return Prediction(None, JOIN.join(said) or BACKGROUND, confidence, bool(why), by_class, why)
