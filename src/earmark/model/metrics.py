"""Scores of predictions against labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

_Z_95 = 1.959964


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
    columns = np.array(precision_recall_fscore_support(truth, predicted, labels=names, zero_division=0))
    precision, recall, f1, _ = columns[:, confusion.sum(0) + confusion.sum(1) > 0].mean(1).tolist()
    per_class = {
        name: {"precision": row[0], "recall": row[1], "f1": row[2], "support": int(row[3])}
        for name, row in zip(names, columns.T.tolist(), strict=True)
    }
    accuracy = float(confusion.trace() / confusion.sum())
    return Scores(accuracy, 1 - accuracy, precision, recall, f1, per_class, names, confusion.tolist())


def calibration_error(confidence: ArrayLike, right: ArrayLike, bins: int = 10) -> float:
    """The expected gap between confidence and accuracy, over equal-width bins of confidence."""
    confidence = np.asarray(confidence, float)
    places = np.minimum((confidence * bins).astype(int), bins - 1)
    return float(np.abs(np.bincount(places, confidence - np.asarray(right))).sum() / len(confidence))


def accuracy_interval(right: NDArray[np.bool_], groups: NDArray[Any]) -> tuple[float, float]:
    """Wilson's 95% interval. Clips of one group tend to fail together, so they count for fewer than they are."""
    mean, size = float(right.mean()), float(len(right))
    residuals = np.bincount(np.unique(groups, return_inverse=True)[1], right - mean)
    variance = np.square(residuals).sum() / size**2
    if len(residuals) < size:
        inflated = variance * len(residuals) / max(len(residuals) - 1, 1)
        size = min(size, mean * (1 - mean) / inflated) if variance > 1e-12 else len(residuals)
    centre = (mean + _Z_95**2 / (2 * size)) / (1 + _Z_95**2 / size)
    half = _Z_95 * np.sqrt(mean * (1 - mean) / size + _Z_95**2 / (4 * size**2)) / (1 + _Z_95**2 / size)
    return float(max(centre - half, 0)), float(min(centre + half, 1))
