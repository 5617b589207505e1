"""`earmark predict`, and embeddings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

import numpy as np

from earmark.audio.decode import Samples
from earmark.errors import AudioError, EarmarkError
from earmark.files import PathLike
from earmark.inference.results import job_name, open_results
from earmark.inference.scoring import UNSURE_BELOW, Model, Scorer, Verdict, check_threshold
from earmark.inference.sources import Audio, Source, blocks_of, sources_of
from earmark.progress import Skipped, track


@dataclass(frozen=True)
class Prediction:
    """`unsure` marks a confidence under the threshold, or a sound unlike the training clips. An array has no path."""

    path: Path | None
    label: str
    confidence: float
    unsure: bool
    probabilities: dict[str, float]


def predict(
    model: Model,
    audio: Audio,
    out: PathLike | TextIO | None = None,
    *,
    rate: int | None = None,
    threshold: float = UNSURE_BELOW,
    unsure: bool = False,
    device: str = "auto",
    precision: str = "float32",
    overwrite: bool = False,
) -> list[Prediction]:
    """One label for each file or array, whatever its length. Bad files are named and skipped.

    With `out`, a path or an open text file, rows are written as they come, and `unsure` adds that column.
    A killed job resumes when it is called again, and then returns only the predictions that were still missing.
    """
    check_threshold(threshold)
    sources, scorer = sources_of(audio), Scorer(model, device, precision)
    paths = [source for source in sources if isinstance(source, Path)]
    if out is not None and len(paths) < len(sources):
        raise EarmarkError("Arrays have no path to write. Leave `out` unset, and use the returned predictions.")
    header = ["path", "label", "confidence", *(["unsure"] if unsure else [])]
    classes, skipped, made = scorer.model.classes, Skipped(), []
    with open_results(
        out, lambda: job_name(scorer.model, paths, threshold, header, precision), header, overwrite=overwrite
    ) as results:
        for source, verdict in _verdicts(scorer, sources[results.done :], rate):
            path = source if isinstance(source, Path) else None
            if isinstance(verdict, Verdict):
                label, sure = classes[verdict.guess], verdict.is_sure(threshold)
                by_class = dict(zip(classes, verdict.probabilities.tolist(), strict=True))
                made.append(Prediction(path, label, verdict.confidence, not sure, by_class))
                results.write([str(path), label, f"{verdict.confidence:.4f}", "no" if sure else "yes"][: len(header)])
            elif path is None:
                raise verdict
            else:
                skipped.add(verdict)
            results.finish()
        skipped.report(out_of=len(sources))
    return made


def embed(model: Model, audio: Audio, *, rate: int | None = None, device: str = "auto") -> Samples:
    """The model's embedding of each file or array, (sounds, values). A bad file is an error, so rows stay in step."""
    rows = []
    for _, verdict in _verdicts(Scorer(model, device), sources_of(audio), rate):
        if isinstance(verdict, AudioError):
            raise verdict
        rows.append(verdict.embedding)
    return np.stack(rows)


def _verdicts(
    scorer: Scorer, sources: Sequence[Source], rate: int | None
) -> Iterator[tuple[Source, Verdict | AudioError]]:
    verdicts = scorer.clips(blocks_of(source, rate, scorer.model.rate) for source in sources)
    return zip(sources, track(verdicts, "Predicting", len(sources)), strict=True)
