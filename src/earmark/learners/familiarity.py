"""Showing a newly trained model what its own sounds, and plain backgrounds, look like."""

import numpy as np
import torch
from torch import Tensor

from earmark.data.synthetic import backgrounds
from earmark.data.windowed import UNLABELLED
from earmark.hardware import autocast
from earmark.learners.embedded import Embedded
from earmark.learners.window_store import WindowStore
from earmark.model.classifier import Classifier

_REMEMBERED = {"spectral": 250, "frozen": 1500, "fine-tuned": 400}


@torch.no_grad()
def learn_what_is_familiar(model: Classifier, store: WindowStore, precision: str, embedded: Embedded | None) -> None:
    """Remember some training clips, labelled ones first. Windows of long recordings are too often background."""
    windowed = store.windowed
    order, is_labelled = torch.randperm(len(windowed.sounds)).numpy(), (windowed.labels != UNLABELLED).numpy()
    order = order if all(windowed.cut) else order[~np.array(windowed.cut)[order]]
    clips = order[np.argsort(~is_labelled[order], stable=True)][: _REMEMBERED[model.front_spec["kind"]]]
    spans = zip(windowed.firsts[clips], windowed.firsts[clips + 1], strict=True)
    loudest = np.array([first + windowed.shares[first:end].argmax() for first, end in spans])
    if embedded:
        quiet = embedded.background_features()
    else:
        quiet = model.front_end(torch.from_numpy(backgrounds(windowed.rate, windowed.window)).to(store.device))

    def embeddings(features: Tensor) -> Tensor:
        with autocast(store.device, precision):
            return torch.cat([model.network.body(part).float() for part in features.split(model.batch_size)])

    known = embeddings(store.features(loudest))
    model.familiarity.fit(
        known, model.network.head(known), torch.from_numpy(is_labelled[clips]).to(store.device), embeddings(quiet)
    )
