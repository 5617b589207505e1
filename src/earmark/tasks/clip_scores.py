"""Scores of predictions against labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

_Z_95 = 1.959964
_USUAL_LIKENESS, _GROUPS_OF_DOUBT = 0.7, 30


@dataclass(frozen=True)
class Scores:
    """`confusion` has true classes as rows, in the order of `classes`.

    The macro scores are over the classes that occur in the labels or the predictions.
    """

    accuracy: float
    error_rate: float
    macro_precision: float
    macro_recall: float
    macro_f1: float
    per_class: dict[str, dict[str, float]]
    classes: list[str]
    confusion: list[list[int]]


def scores(truth: Sequence[str], predicted: Sequence[str], classes: Sequence[str]) -> Scores:
    from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

    names = [*classes, *sorted({*truth, *predicted} - set(classes))]
    confusion = confusion_matrix(truth, predicted, labels=names)
    columns = np.array(precision_recall_fscore_support(truth, predicted, labels=names, average=None, zero_division=0))
    precision, recall, f1, _ = columns[:, confusion.sum(0) + confusion.sum(1) > 0].mean(1).tolist()
    per_class = {
        name: {"precision": row[0], "recall": row[1], "f1": row[2], "support": int(row[3])}
        for name, row in zip(names, columns.T.tolist(), strict=True)
    }
    accuracy = float(confusion.trace() / confusion.sum())
    return Scores(accuracy, 1 - accuracy, precision, recall, f1, per_class, names, confusion.tolist())


def label_set_scores(
    truth: NDArray[np.bool_], said: NDArray[np.bool_], classes: Sequence[str]
) -> tuple[dict[str, float], dict[str, dict[str, float]]]:
    """Of masks (clips, classes): the mean over the classes that occur on either side, and each class's figures."""
    columns = zip(classes, (truth & said).sum(0).tolist(), truth.sum(0).tolist(), said.sum(0).tolist(), strict=True)
    per_class = {name: rates(hits, true, given) | {"support": true} for name, hits, true, given in columns}
    occurring = [per_class[classes[at]] for at in np.flatnonzero((truth | said).any(0)).tolist()]
    return {key: float(np.mean([row[key] for row in occurring] or 0)) for key in rates(0, 0, 0)}, per_class


def rates(hits: int, true: int, said: int, prefix: str = "") -> dict[str, float]:
    return {
        f"{prefix}precision": hits / max(said, 1),
        f"{prefix}recall": hits / max(true, 1),
        f"{prefix}f1": 2 * hits / max(true + said, 1),
    }


def calibration_error(confidence: ArrayLike, right: ArrayLike, bins: int = 10) -> float:
    """The expected gap between confidence and accuracy, over equal-width bins of confidence."""
    confidence = np.asarray(confidence, float)
    places = np.minimum((confidence * bins).astype(int), bins - 1)
    return float(np.abs(np.bincount(places, confidence - np.asarray(right))).sum() / len(confidence))


def independent_size(right: NDArray[np.bool_], groups: NDArray[Any]) -> float:
    """How many independent answers these are worth. Clips of one group tend to fail together.

    How much so is measured where there are many groups. With few it cannot be, and a group counts as little more
    than one answer.
    """
    numbers, sizes = np.unique(groups, return_inverse=True, return_counts=True)[1:]
    mean, crowding = float(right.mean()), float(np.square(sizes).sum() / len(right))
    if crowding == 1:
        return len(right)
    inflation = np.square(np.bincount(numbers, right - mean)).sum() / max(len(right) * mean * (1 - mean), 1e-9)
    measured = np.clip((inflation - 1) / (crowding - 1), 0, 1) if 0 < mean < 1 else _USUAL_LIKENESS
    likeness = (len(sizes) * measured + _GROUPS_OF_DOUBT * _USUAL_LIKENESS) / (len(sizes) + _GROUPS_OF_DOUBT)
    return float(len(right) / (1 + likeness * (crowding - 1)))


def wilson_interval(mean: float, size: float) -> tuple[float, float]:
    centre = (mean + _Z_95**2 / (2 * size)) / (1 + _Z_95**2 / size)
    half = _Z_95 * np.sqrt(mean * (1 - mean) / size + _Z_95**2 / (4 * size**2)) / (1 + _Z_95**2 / size)
    return float(max(centre - half, 0)), float(min(centre + half, 1))
