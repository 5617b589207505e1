"""The default learner for one label a clip."""

from torch import nn

from earmark.data.clips import Corpus
from earmark.errors import EarmarkError
from earmark.learners.base import Learner, Training
from earmark.learners.embedded import Embedded
from earmark.learners.familiarity import learn_what_is_familiar
from earmark.learners.preparation import hearing_of, prepare, record_of
from earmark.learners.propagation.assessment import assess
from earmark.learners.propagation.calibration import calibrated_head
from earmark.learners.propagation.choice import choose_encoders
from earmark.learners.propagation.cross_validation import cross_validate
from earmark.learners.propagation.spreading import Spreading
from earmark.learners.window_store import WindowStore
from earmark.model.base import Record
from earmark.model.classifier import Classifier
from earmark.model.fitted import KernelHead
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
        trainable_classes([sound.clip for sound in windowed.sounds], corpus.source, recipe.task)
        choice = choose_encoders(embedder, windowed, training.device, recipe.precision)
        embedded, labels = choice.embedded, windowed.labels
        held = cross_validate(choice.points, labels, choice.groups, self)
        embedded.weigh(choice.weights, choice.useful_encoders)
        head = calibrated_head(windowed.pooled(embedded.features[..., 0]), labels, held, self)
        record = record_of(windowed, training)
        record.assessment = assess(held, windowed, choice.by_time)
        if record.assessment["accuracy"] is not None:
            record.history.append({"step": 0, "estimated_accuracy": record.assessment["accuracy"]})
            training.callback(dict(record.history[-1]))
        return finished_classifier(embedded, head, record, training)


def finished_classifier(embedded: Embedded, head: KernelHead, record: Record, training: Training) -> Classifier:
    windowed, front_end, recipe = embedded.windowed, embedded.front_end(), training.recipe
    store = WindowStore(windowed, front_end.module, training.device, recipe.memory_mb, embedded.features)
    model = Classifier(front_end, Net(nn.Flatten(), head), windowed.classes, hearing_of(windowed), record)
    learn_what_is_familiar(model.to(training.device), store, recipe.precision, embedded)
    return model
