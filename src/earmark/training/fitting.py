"""From a corpus and a recipe to a classifier in memory."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from earmark.corpus.clips import Corpus, trainable_classes
from earmark.errors import EarmarkError
from earmark.files import fingerprint
from earmark.model.architecture import FrontEnd, fine_tuned, on_encoder, spectral
from earmark.model.classifier import Classifier, Record
from earmark.networks import Net
from earmark.networks.encoders import Embedder
from earmark.training import loop
from earmark.training.assessment import assess, confidence_scale, cross_validate, groups_of
from earmark.training.bank import Bank
from earmark.training.batches import Batches
from earmark.training.checkpoints import Checkpoint
from earmark.training.embeddings import Embedded
from earmark.training.familiarity import learn_what_is_familiar
from earmark.training.material import Material, prepare
from earmark.training.propagation import Propagation, view_weights
from earmark.training.recipe import Recipe


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Make a run repeatable, and leave the caller's random state as it was."""
    if not 0 <= seed < 2**63:
        raise EarmarkError(f"The seed must be 0 or more, and under 2**63, not {seed}.")
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.manual_seed(seed)
        with torch.backends.cudnn.flags(enabled=True, benchmark=False, deterministic=True):
            yield


def fit(corpus: Corpus, recipe: Recipe, seed: int, device: torch.device, checkpoint: Path | None = None) -> Classifier:
    """Everything is learnt from `corpus`: the rate, the window and any normalisation too."""
    trainable_classes(corpus.clips, corpus.source)
    if recipe.method and not recipe.method.uses_unlabelled and not recipe.encoder:
        corpus = corpus.having(clip for clip in corpus.clips if clip.label)
    with seeded(seed, device):
        embedder = Embedder.pretrained(recipe.encoder) if recipe.encoder else None
        material = prepare(corpus, recipe, embedder)
        trainable_classes((sound.clip for sound in material.sounds), corpus.source)
        targets = nn.functional.one_hot(material.labels + 1, len(material.classes) + 1)[:, 1:].float()
        return fit_material(material, targets, recipe, seed, device, embedder=embedder, checkpoint=checkpoint)


def fit_material(
    material: Material,
    targets: Tensor,
    recipe: Recipe,
    seed: int,
    device: torch.device,
    *,
    embedder: Embedder | None = None,
    checkpoint: Path | None = None,
) -> Classifier:
    embedded = Embedded(embedder, material, device, recipe.precision) if embedder and not recipe.fine_tune else None
    front_end = embedded.front_end() if embedded else _front_end(recipe, material, embedder)
    bank = Bank(material, front_end.module, device, recipe.memory_mb, embedded.features if embedded else None)
    keys = [(sound.key, sound.clip.label) for sound in material.sounds]
    unlabelled = {
        s.digest if cut else s.key for s, cut in zip(material.sounds, material.cut, strict=True) if not s.clip.label
    }
    record = Record(recipe.spec(), seed, [key for key, label in keys if label], sorted(unlabelled))

    if recipe.method is None:
        assert embedded
        network, record.assessment = _propagated(embedded, bank)
    else:
        method = recipe.method.but()
        method.setup(lambda: _new_network(recipe, front_end, targets.shape[1], embedder), targets.shape[1])
        front_end.module.to(device)
        run = fingerprint(recipe.outcome_spec(), seed, keys, targets.sum(0).tolist(), device.type)
        batches = Batches(bank, targets, recipe, seed)
        record.history = loop.run(method, batches, Checkpoint(checkpoint, run) if checkpoint else None)
        network = method.network

    model = Classifier(
        front_end, network, classes=material.classes, rate=material.rate, window=material.window, record=record
    )
    learn_what_is_familiar(model.to(device), bank, recipe.precision, embedded)
    return model.to("cpu", memory_format=torch.contiguous_format).requires_grad_(False)  # type: ignore[call-overload]


def _propagated(embedded: Embedded, bank: Bank) -> tuple[Net, dict[str, Any]]:
    labels = bank.material.labels
    embedded.weigh(view_weights(bank.pooled(embedded.features[..., 0]).split(embedded.sizes, 1), labels))
    propagation = Propagation(bank.pooled(embedded.features[..., 0]), labels, len(bank.material.classes))
    held = cross_validate(propagation, groups_of(bank.material))
    head = propagation.head(torch.ones_like(propagation.labels, dtype=torch.bool))
    head.weights *= confidence_scale(held)
    return Net(nn.Flatten(), head), assess(held, bank.material)


def _front_end(recipe: Recipe, material: Material, embedder: Embedder | None) -> FrontEnd:
    if embedder:
        return fine_tuned(embedder, sum(embedder.view_sizes(material.window)))
    return spectral(recipe.features, material.rate, material.window)


def _new_network(recipe: Recipe, front_end: FrontEnd, classes: int, embedder: Embedder | None) -> Net:
    assert recipe.network
    network = recipe.network.build(front_end.bands, classes)
    return on_encoder(copy.deepcopy(embedder), front_end.bands, network) if embedder and recipe.fine_tune else network
