"""earmark as scikit-learn classifiers. A label of -1 means unlabelled."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from earmark.data.readers.objects import is_path
from earmark.errors import EarmarkError
from earmark.inference.predict import predict
from earmark.learners.fitting import seeded
from earmark.learners.propagation.calibration import calibrated_head
from earmark.learners.propagation.cross_validation import Points, cross_validate
from earmark.learners.propagation.sources import near_copies
from earmark.learners.propagation.spreading import Spreading
from earmark.learners.train import train
from earmark.model.fitted import Whitening

Array = NDArray[Any]


class _Classifier(ClassifierMixin, BaseEstimator):
    classes_: Array

    def predict_proba(self, X: Any) -> Array:
        raise NotImplementedError

    def predict(self, X: Any) -> Array:
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy on the labelled sounds."""
        known = ~_is_unlabelled(y := np.asarray(y))
        return float(np.average(self.predict(X) == y, weights=known * (1 if sample_weight is None else sample_weight)))

    def _numbers(self, X: Any, y: Any) -> Array:
        """Each label's place in `classes_`, or -1."""
        known, numbers = ~_is_unlabelled(y := np.asarray(y)), np.full(len(y), -1)
        if len(X) != len(y) or y.ndim != 1:
            raise EarmarkError(f"y must have one label for each of the {len(X)} sounds, and has the shape {y.shape}.")
        self.classes_, numbers[known] = np.unique(y[known], return_inverse=True)
        if len(self.classes_) < 2:
            raise EarmarkError("A classifier needs labels of two classes or more.")
        return numbers


def _is_unlabelled(labels: Array) -> Array:
    return np.isin(labels.astype(str), ("-1", "-1.0", "", "None", "nan"))


class SoundClassifier(_Classifier):
    """X holds paths, or one array for each sound at `rate`. The other parameters are those of `earmark.train`."""

    def __init__(
        self,
        *,
        rate: int | None = None,
        recipe: str | None = None,
        method: str | None = None,
        network: str | None = None,
        settings: Mapping[str, Any] | None = None,
        seed: int = 0,
        device: str = "auto",
    ) -> None:
        self.rate, self.recipe, self.method, self.network = rate, recipe, method, network
        self.settings, self.seed, self.device = settings, seed, device

    def fit(self, X: Any, y: Any) -> Self:
        rows = [
            (sound, self.rate, f"{n:06}" if n >= 0 else None) for sound, n in zip(X, self._numbers(X, y), strict=True)
        ]
        options = {key: value for key, value in self.get_params(deep=False).items() if key != "rate"}
        self.model_ = train(rows, **options)
        return self

    def predict_proba(self, X: Any) -> Array:
        check_is_fitted(self)
        sounds = list(X)
        # `predict` gives a path one row however often it is named, and none if it is bad.
        found = predict(self.model_, sounds, rate=self.rate, device=self.device)
        if all(map(is_path, sounds)):
            by_path = {each.path: each for each in found}
            if bad := next((sound for sound in sounds if Path(sound) not in by_path), None):
                raise EarmarkError(f"{bad} is not a file that can be decoded.")
            found[:] = [by_path[Path(sound)] for sound in sounds]
        return np.array([[each.probabilities.get(f"{n:06}", 0) for n in range(len(self.classes_))] for each in found])


class EmbeddingClassifier(_Classifier):
    """The default learner on embeddings (sounds, values) that you have computed already."""

    def __init__(self, *, settings: Mapping[str, Any] | None = None, seed: int = 0) -> None:
        self.settings, self.seed = settings, seed

    def fit(self, X: Any, y: Any) -> Self:
        rows, labels = _embeddings(X), torch.from_numpy(self._numbers(X, y))
        settings = Spreading.checked(self.settings or {}, "propagation")
        with seeded(self.seed, torch.device("cpu")):
            self.n_features_in_, self.whitening_ = rows.shape[1], Whitening().fit(rows)
            points = self.whitening_(rows)[0]
            held = cross_validate(Points([points]), labels, near_copies([points]), settings)
            self.head_ = calibrated_head(points, labels, held, settings)
        return self

    def predict_proba(self, X: Any) -> Array:
        check_is_fitted(self)
        if (rows := _embeddings(X)).shape[1] != self.n_features_in_:
            raise EarmarkError(
                f"These embeddings have {rows.shape[1]} values, and those of `fit` {self.n_features_in_}."
            )
        return np.asarray(self.head_(self.whitening_(rows)[0]).softmax(1))


def _embeddings(X: Any) -> torch.Tensor:
    rows = torch.tensor(np.asarray(X, np.float32))
    if rows.ndim != 2 or not rows.isfinite().all():
        raise EarmarkError(f"Embeddings are finite numbers shaped (sounds, values), not {tuple(rows.shape)}.")
    return rows
