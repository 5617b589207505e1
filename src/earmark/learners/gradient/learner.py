"""The learner behind every method."""

import torch.nn.functional as F

from earmark.data.clips import Corpus
from earmark.data.windowed import WindowedCorpus
from earmark.errors import EarmarkError
from earmark.learners.base import Learner, Training
from earmark.learners.frames.preparation import prepare_timeline
from earmark.learners.gradient.clips import fit_classifier
from earmark.learners.gradient.frames import WINDOW_FRAMES, fit_detector
from earmark.learners.preparation import prepare
from earmark.model.base import Model
from earmark.model.classifier import Classifier
from earmark.tasks.choice import trainable_classes


class Gradient(Learner, name="gradient"):
    """The recipe's method trains its network, on any task."""

    needs_method = True

    def fit(self, corpus: Corpus, training: Training) -> Model:
        recipe = training.recipe
        assert recipe.task
        if recipe.task.has_frames:
            if recipe.encoder:
                raise EarmarkError(f"For {recipe.task.about}, a method trains on the log-mel. Set encoder=none.")
            return fit_detector(*prepare_timeline(corpus, recipe, WINDOW_FRAMES), training)
        return self.classifier(corpus, training)[0]

    def classifier(self, corpus: Corpus, training: Training) -> tuple[Classifier, WindowedCorpus]:
        recipe = training.recipe
        assert recipe.task and recipe.method
        if not recipe.method.uses_unlabelled and not recipe.encoder:
            corpus = corpus.having(clip for clip in corpus.clips if clip.label)
        windowed, embedder = prepare(corpus, recipe)
        classes = trainable_classes([sound.clip for sound in windowed.sounds], corpus.source, recipe.task)
        targets = F.one_hot(windowed.labels + 1, len(classes) + 1)[:, 1:].float()
        return fit_classifier(windowed, classes, targets, training, embedder), windowed
