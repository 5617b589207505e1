"""Showing a newly trained model what its own sounds, and plain backgrounds, look like."""

import numpy as np
import torch
from torch import Tensor

from earmark.corpus.synthetic import backgrounds
from earmark.hardware import autocast
from earmark.model.classifier import Classifier
from earmark.training.bank import Bank
from earmark.training.embeddings import Embedded
from earmark.training.material import UNLABELLED

_REMEMBERED = {"spectral": 250, "frozen": 1500, "fine-tuned": 400}


@torch.no_grad()
def learn_what_is_familiar(model: Classifier, bank: Bank, precision: str, embedded: Embedded | None) -> None:
    """Remember some training clips, labelled ones first. Windows of long recordings are too often background."""
    material = bank.material
    order, is_labelled = torch.randperm(len(material.sounds)).numpy(), (material.labels != UNLABELLED).numpy()
    order = order if all(material.cut) else order[~np.array(material.cut)[order]]
    clips = order[np.argsort(~is_labelled[order], stable=True)][: _REMEMBERED[model.front_spec["kind"]]]
    spans = zip(material.firsts[clips], material.firsts[clips + 1], strict=True)
    loudest = np.array([first + bank.shares[first:end].argmax() for first, end in spans])
    if embedded:
        quiet = embedded.background_features(bank.device)
    else:
        quiet = model.front_end(torch.from_numpy(backgrounds(material.rate, material.window)).to(bank.device))

    def embeddings(features: Tensor) -> Tensor:
        with autocast(bank.device, precision):
            return torch.cat([model.network.body(part).float() for part in features.split(model.batch_size)])

    known = embeddings(bank.features(loudest))
    model.novelty.fit(
        known, model.network.head(known), torch.from_numpy(is_labelled[clips]).to(bank.device), embeddings(quiet)
    )
