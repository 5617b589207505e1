"""Scoring a classifier on clips with one label each."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from earmark.attacks import Attack
from earmark.data.clips import Clip, Corpus
from earmark.data.sounds import sounds_of
from earmark.evaluation.leaks import name_strangers, seen_in_training
from earmark.evaluation.robustness import guesses_under_attack
from earmark.inference.scoring import ClipScorer, Verdict
from earmark.model.classifier import Classifier
from earmark.records import Tabular
from earmark.tasks.clip_scores import Scores, calibration_error, scores

_THRESHOLDS = (0.0, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95)


class ByClass(Tabular):
    per_class: dict[str, dict[str, float]]

    def table_rows(self) -> Iterable[Mapping[str, Any]]:
        return ({"class": name, **row} for name, row in self.per_class.items())


@dataclass(frozen=True)
class Evaluation(Scores, ByClass):
    """`trained_on` counts scored clips whose labels the model saw, `heard_unlabelled` those it heard with none."""

    clips: int
    calibration_error: float
    by_threshold: list[dict[str, float | None]]
    trained_on: int
    heard_unlabelled: int
    attack: dict[str, Any] | None
    bad_files: list[str]
    said: dict[Clip, tuple[str, float]] = field(repr=False)


def evaluate_clips(model: Classifier, corpus: Corpus, attack: Attack | None, device: str, precision: str) -> Evaluation:
    scorer, sounds = ClipScorer(model, device, precision), sounds_of(corpus, model.rate)
    verdicts, truth = scorer.judge(sounds), [sound.clip.label for sound in sounds]
    predicted, confidences = [model.classes[v.guess] for v in verdicts], [v.confidence for v in verdicts]
    right, (seen, heard) = np.equal(truth, predicted), seen_in_training(model, sounds)
    name_strangers(model, truth)
    under_attack = None
    if attack:
        guesses = [model.classes[guess] for guess in guesses_under_attack(model, sounds, attack, scorer.device)]
        under_attack = attack.spec() | {"accuracy": float(np.equal(truth, guesses).mean())}
    return Evaluation(
        **vars(scores(truth, predicted, model.classes)),
        clips=len(sounds),
        calibration_error=calibration_error(confidences, right),
        by_threshold=[_at_threshold(verdicts, right, threshold) for threshold in _THRESHOLDS],
        trained_on=seen,
        heard_unlabelled=heard,
        attack=under_attack,
        bad_files=list(corpus.skipped),
        said={sound.clip: (label, round(p, 4)) for sound, label, p in zip(sounds, predicted, confidences, strict=True)},
    )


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
