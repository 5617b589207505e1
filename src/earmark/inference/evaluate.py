"""`earmark evaluate`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from earmark.attacks import Attack
from earmark.corpus.cache import Sound, decode
from earmark.corpus.reader import Data, read_corpus
from earmark.errors import EarmarkError
from earmark.files import PathLike, write_file
from earmark.inference.robustness import guesses_under_attack
from earmark.inference.scoring import Model, Scorer, Verdict
from earmark.model.metrics import Scores, calibration_error, scores
from earmark.progress import count, log, track

_THRESHOLDS = (0.0, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95)


@dataclass(frozen=True)
class Evaluation(Scores):
    """`trained_on` counts scored clips whose labels the model saw, `heard_unlabelled` those it heard with none."""

    clips: int
    calibration_error: float
    by_threshold: list[dict[str, float | None]]
    trained_on: int
    heard_unlabelled: int
    attack: dict[str, Any] | None
    bad_files: list[str]


def evaluate(
    model: Model,
    data: Data,
    *,
    attack: str | Mapping[str, Any] | Attack | None = None,
    picture: PathLike | None = None,
    device: str = "auto",
    precision: str = "float32",
) -> Evaluation:
    """Score a model on the labelled clips of DATA. `picture` names a PNG file for the confusion matrix."""
    chosen = None if attack is None else Attack.create(attack)
    if picture is not None and Path(picture).suffix.lower() != ".png":
        raise EarmarkError(f"The picture is a PNG, so its name must end in .png: {picture}.")
    corpus, scorer = read_corpus(data), Scorer(model, device, precision)
    corpus = corpus.having(clip for clip in corpus.clips if clip.label)
    if not corpus.clips:
        raise EarmarkError(
            f"{corpus.source} has no labelled clips to score. For unlabelled ones, use `earmark predict`."
        )
    classes, record = scorer.model.classes, scorer.model.record
    sounds = decode(corpus, scorer.model.rate)
    verdicts, truth = judge(scorer, sounds), [sound.clip.label for sound in sounds]
    predicted = [classes[verdict.guess] for verdict in verdicts]
    right = np.equal(truth, predicted)

    labelled, unlabelled = set(record.labelled), set(record.unlabelled)
    # A whole file and a part of it overlap, whichever of the two was trained on.
    in_part = {key.partition(":")[0] for key in labelled}
    seen = [s.key in labelled or s.digest in (labelled if s.clip.is_span else in_part) for s in sounds]
    heard = sum(not saw and bool({s.key, s.digest} & unlabelled) for s, saw in zip(sounds, seen, strict=True))
    if any(seen):
        log.warning("The model was trained on %d of these %d clips, so the scores are too high.", sum(seen), len(seen))
    if heard:
        log.warning("The model was trained on %s of these without their labels.", count(heard, "clip"))
    if strangers := sorted(set(truth) - set(classes)):
        log.warning("The model has no class %s, so those clips count as errors.", ", ".join(map(repr, strangers)))

    under_attack = None
    if chosen:
        guesses = [classes[guess] for guess in guesses_under_attack(scorer, sounds, chosen)]
        under_attack = chosen.spec() | {"accuracy": float(np.equal(truth, guesses).mean())}
    result = Evaluation(
        **vars(scores(truth, predicted, classes)),
        clips=len(sounds),
        calibration_error=calibration_error([verdict.confidence for verdict in verdicts], right),
        by_threshold=[_at_threshold(verdicts, right, threshold) for threshold in _THRESHOLDS],
        trained_on=sum(seen),
        heard_unlabelled=heard,
        attack=under_attack,
        bad_files=list(corpus.skipped),
    )
    if picture is not None:
        from earmark.figures import confusion_png

        write_file(Path(picture), confusion_png(result.confusion, result.classes, f"accuracy {result.accuracy:.1%}"))
    corpus.skipped.report()
    return result


def judge(scorer: Scorer, sounds: Sequence[Sound]) -> list[Verdict]:
    """Verdicts on sounds that are decoded already, and so cannot be bad."""
    verdicts = track(scorer.clips(sound.blocks() for sound in sounds), "Scoring", len(sounds))
    return [verdict for verdict in verdicts if isinstance(verdict, Verdict)]


def _at_threshold(
    verdicts: Sequence[Verdict], right: np.ndarray[Any, Any], threshold: float
) -> dict[str, float | None]:
    """If only sure answers are kept: how many are kept, how many of those are right, and how many of all."""
    kept = np.array([verdict.is_sure(threshold) for verdict in verdicts])
    precision = float(right[kept].mean()) if kept.any() else None
    return {
        "threshold": threshold,
        "kept": float(kept.mean()),
        "precision": precision,
        "recall": float((right & kept).mean()),
    }
