"""The labels choose among the encoders, so that one which hears nothing useful is not run."""

from dataclasses import dataclass

import torch
from torch import Tensor

from earmark.data.splits import Numbers
from earmark.data.windowed import UNLABELLED, WindowedCorpus
from earmark.encoders import Embedder
from earmark.learners.embedded import Embedded
from earmark.learners.propagation.cross_validation import Points
from earmark.learners.propagation.sources import groups_of
from earmark.learners.propagation.spreading import part_weights

_LEAST_WEIGHT = 0.02
_TRIED_LABELLED, _TRIED_UNLABELLED = 200, 150


@dataclass(frozen=True)
class Choice:
    """What the labels make of an embedded corpus, before any encoder is dropped."""

    embedded: Embedded
    points: Points
    groups: Numbers
    by_time: bool
    weights: Tensor

    @classmethod
    def of(cls, embedded: Embedded) -> "Choice":
        windowed = embedded.windowed
        points = Points.of(windowed, embedded.features[..., 0], embedded.sizes, embedded.raw, embedded.priors)
        groups, by_time = groups_of(windowed, points.parts)
        return cls(
            embedded, points, groups, by_time, part_weights(points.parts, windowed.labels, groups, points.priors)
        )

    @property
    def useful_encoders(self) -> list[int]:
        totals = torch.tensor(self.embedded.encoder_of_part).bincount(self.weights)
        return (totals >= _LEAST_WEIGHT).nonzero()[:, 0].tolist()


def choose_encoders(embedder: Embedder, windowed: WindowedCorpus, device: torch.device, precision: str) -> Choice:
    """A large corpus is tried on a sample first. Only strong evidence takes an encoder's weight so low."""
    order = torch.randperm(len(windowed.labels))
    is_known = windowed.labels[order] != UNLABELLED
    tried = torch.cat([order[is_known][:_TRIED_LABELLED], order[~is_known][:_TRIED_UNLABELLED]]).sort().values
    if 3 * len(tried) < len(order):
        sample = Embedded(embedder, windowed.having(tried.tolist()), device, precision)
        embedder = embedder.only(Choice.of(sample).useful_encoders)
    return Choice.of(Embedded(embedder, windowed, device, precision))
