"""The labels choose among the encoders, so that one which hears nothing useful is not run."""

import torch
from torch import Tensor

from earmark.data.windowed import UNLABELLED, WindowedCorpus
from earmark.encoders import Embedder
from earmark.learners.embedded import Embedded
from earmark.learners.propagation.spreading import part_weights

_LEAST_WEIGHT = 0.02
_TRIED_LABELLED, _TRIED_UNLABELLED = 300, 100


def embed_usefully(embedder: Embedder, windowed: WindowedCorpus, device: torch.device, precision: str) -> Embedded:
    """A large corpus is tried on a sample first. Only strong evidence takes an encoder's weight so low."""
    order = torch.randperm(len(windowed.labels))
    is_known = windowed.labels[order] != UNLABELLED
    tried = torch.cat([order[is_known][:_TRIED_LABELLED], order[~is_known][:_TRIED_UNLABELLED]]).sort().values
    if 4 * len(tried) < len(order):
        embedder = embedder.only(_useful(Embedded(embedder, windowed.having(tried.tolist()), device, precision)))
    embedded = Embedded(embedder, windowed, device, precision)
    embedded.keep(_useful(embedded))
    return embedded


def weights_of(embedded: Embedded) -> Tensor:
    windowed = embedded.windowed
    return part_weights(windowed.pooled(embedded.features[..., 0]).split(embedded.sizes, 1), windowed.labels)


def _useful(embedded: Embedded) -> list[int]:
    totals = torch.tensor(embedded.encoder_of_part).bincount(weights_of(embedded))
    return (totals >= _LEAST_WEIGHT).nonzero()[:, 0].tolist()
