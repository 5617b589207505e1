"""Training a classifier by a method."""

import copy

import numpy as np
from torch import Tensor

from earmark.data.windowed import WindowedCorpus
from earmark.encoders import Embedder
from earmark.learners.base import Training
from earmark.learners.embedded import Embedded
from earmark.learners.familiarity import learn_what_is_familiar
from earmark.learners.gradient import loop
from earmark.learners.gradient.batches import Batches
from earmark.learners.preparation import hearing_of, record_of
from earmark.learners.window_store import WindowStore
from earmark.model.architecture import fine_tuned, on_encoder, spectral
from earmark.model.classifier import Classifier
from earmark.networks import Net
from earmark.networks.ensemble import as_one


def fit_classifier(
    windowed: WindowedCorpus, classes: list[str], targets: Tensor, training: Training, embedder: Embedder | None = None
) -> Classifier:
    """`targets` has a row of class probabilities for each clip, all zero where it is unlabelled."""
    recipe, device, embedded = training.recipe, training.device, None
    if not embedder:
        front_end = spectral(recipe.features, windowed.rate, windowed.window)
    elif recipe.fine_tune:
        front_end = fine_tuned(embedder, sum(embedder.part_sizes(windowed.window)))
    else:
        embedded = Embedded(embedder, windowed, device, recipe.precision)
        front_end = embedded.front_end()

    def new_network() -> Net:
        assert recipe.network
        net = front_end.new_network(recipe.network, len(classes))
        return on_encoder(copy.deepcopy(embedder), front_end.bands, net) if embedder and recipe.fine_tune else net

    store = WindowStore(
        windowed, front_end.module.to(device), device, recipe.memory_mb, embedded.features if embedded else None
    )
    known, record = targets.any(1).numpy(), record_of(windowed, training)
    batches = Batches(store, targets, np.flatnonzero(known), np.flatnonzero(~known), training)
    kept, record.history = loop.train(new_network, len(classes), batches, training)
    model = Classifier(front_end, as_one(kept), classes, hearing_of(windowed), record)
    learn_what_is_familiar(model.to(device), store, recipe.precision, embedded)
    return model
