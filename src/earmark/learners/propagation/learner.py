"""The default learner for one label a clip."""

from torch import nn

from earmark.data.clips import Corpus
from earmark.errors import EarmarkError
from earmark.learners.base import Learner, Training
from earmark.learners.familiarity import learn_what_is_familiar
from earmark.learners.preparation import hearing_of, prepare, record_of
from earmark.learners.propagation.assessment import assess
from earmark.learners.propagation.calibration import calibrated_head
from earmark.learners.propagation.choice import embed_usefully, weights_of
from earmark.learners.propagation.cross_validation import Points, cross_validate, groups_of
from earmark.learners.propagation.spreading import Spreading
from earmark.learners.window_store import WindowStore
from earmark.model.classifier import Classifier
from earmark.networks import Net
from earmark.tasks.choice import trainable_classes


class LabelPropagation(Learner, Spreading, name="propagation"):
    """Labels spread over a graph of pretrained embeddings, and a kernel head learns them."""

    def fit(self, corpus: Corpus, training: Training) -> Classifier:
        recipe = training.recipe
        if not recipe.task or recipe.task.has_frames or not recipe.encoder:
            raise EarmarkError("The propagation learner needs an encoder, and one label a clip.")
        windowed, embedder = prepare(corpus, recipe)
        assert embedder
        classes = trainable_classes([sound.clip for sound in windowed.sounds], corpus.source, recipe.task)
        embedded, labels = embed_usefully(embedder, windowed, training.device, recipe.precision), windowed.labels
        points = Points.of(windowed, embedded.features[..., 0], embedded.sizes, embedded.raw)
        groups, by_time = groups_of(windowed, points.parts)
        held = cross_validate(points, labels, groups, self)
        embedded.weigh(weights_of(embedded))
        head = calibrated_head(windowed.pooled(embedded.features[..., 0]), labels, held, self)
        record, front_end = record_of(windowed, training), embedded.front_end()
        record.assessment = assess(held, windowed, by_time)
        if record.assessment["accuracy"] is not None:
            record.history.append({"step": 0, "estimated_accuracy": record.assessment["accuracy"]})
            training.callback(dict(record.history[-1]))
        store = WindowStore(windowed, front_end.module, training.device, recipe.memory_mb, embedded.features)
        model = Classifier(front_end, Net(nn.Flatten(), head), classes, hearing_of(windowed), record)
        learn_what_is_familiar(model.to(training.device), store, recipe.precision, embedded)
        return model
