"""Where a corpus's clips lie among each other, and what the labels so far say about each."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import normalize

from earmark.corpus.clips import Corpus
from earmark.files import PathLike
from earmark.hardware import pick_device
from earmark.model.architecture import spectral
from earmark.model.fitted import Whitening
from earmark.networks.encoders import Embedder
from earmark.training.assessment import HeldOut, confidence_scale, cross_validate, groups_of
from earmark.training.bank import Bank
from earmark.training.embeddings import Embedded
from earmark.training.fitting import seeded
from earmark.training.material import Material, prepare
from earmark.training.propagation import Propagation, view_weights
from earmark.training.recipe_files import resolve


@dataclass(frozen=True)
class Survey:
    """Unit `points` for all clips. With two classes labelled, also `probabilities` and held-out outputs."""

    material: Material
    points: Tensor
    probabilities: Tensor | None = None
    held_out: HeldOut | None = None


class Landscape:
    """Embeds the corpus once. A recipe with no encoder, such as `scratch`, gets summaries of the log-mel."""

    def __init__(
        self, corpus: Corpus, recipe: PathLike | None, settings: Mapping[str, Any] | None, seed: int, device: str
    ) -> None:
        chosen, self._seed, self._device = resolve(recipe, settings or {}, corpus.layout), seed, pick_device(device)
        with seeded(seed, self._device):
            embedder = Embedder.pretrained(chosen.encoder) if chosen.encoder else None
            self.material = material = prepare(corpus, chosen, embedder)
            bank = Bank(
                material, spectral(chosen.features, material.rate, material.window).module, torch.device("cpu"), 0
            )
            if embedder:
                embedded = Embedded(embedder, material, self._device, chosen.precision)
                self._views = bank.pooled(embedded.features[..., 0]).split(embedded.sizes, 1)
            else:
                summaries = bank.pooled(torch.cat([_summary(bank.features(rows)) for rows in bank.chunks()]))
                self._views = Whitening().fit(summaries)(summaries)[:1]

    def survey(self, labels: Mapping[int, str]) -> Survey:
        """Fit to the corpus's labels, with `labels` for further clips by number."""
        sounds = [sound.labelled(labels[n]) if n in labels else sound for n, sound in enumerate(self.material.sounds)]
        material = replace(self.material, sounds=sounds)
        with seeded(self._seed, self._device):
            weights = view_weights(self._views, material.labels)
            points = normalize(
                torch.cat([view * weight.sqrt() for view, weight in zip(self._views, weights, strict=True)], 1)
            )
            if len(material.classes) < 2:
                return Survey(material, points)
            propagation = Propagation(points, material.labels, len(material.classes))
            held = cross_validate(propagation, groups_of(material))
            head = propagation.head(torch.ones(len(points), dtype=torch.bool))
        outputs = torch.cat([head(part) for part in points.split(4096)])
        return Survey(material, points, (outputs * confidence_scale(held)).softmax(1), held)


def _summary(levels: Tensor) -> Tensor:
    """Each band's mean, deviation and peak over time, and how fast it changes."""
    change = levels.diff(dim=2, prepend=levels[..., :1]).abs().mean(2)
    return torch.cat([levels.mean(2), levels.std(2, correction=0), levels.amax(2), change], 1)
