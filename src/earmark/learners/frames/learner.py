"""The default learner for events and for several labels a clip."""

import torch

from earmark.components import setting
from earmark.data.clips import Corpus
from earmark.encoders import Embedder
from earmark.encoders.pyramid import pretrained_pyramid
from earmark.errors import EarmarkError
from earmark.learners.base import Learner, Training
from earmark.learners.frames.encoded import EncodedFrames
from earmark.learners.frames.estimate import estimate
from earmark.learners.frames.preparation import prepare_timeline, record_of
from earmark.learners.frames.self_training import SelfTrainer
from earmark.learners.frames.thresholds import Judgement
from earmark.model.architecture import spectral
from earmark.model.detector import Detector
from earmark.model.frame_heads import FrozenFrames


class SelfTraining(Learner, name="self-training"):
    """Linear heads on a ResNet's frames learn the labels, and then their own surest finds in the unmarked audio."""

    rounds: int = setting(3, "rounds of learning from the unmarked audio", ge=0, le=20)
    folds: int = setting(3, "held-out folds, which set thresholds and give the estimate", ge=2, le=10)
    pasted: int = setting(200, "windows in which a labelled sound is laid over other audio", ge=0, le=5000)

    @torch.no_grad()
    def fit(self, corpus: Corpus, training: Training) -> Detector:
        recipe = training.recipe
        if not (recipe.task and recipe.task.has_frames):
            raise EarmarkError("The self-training learner scores frames. Set task=several-labels or task=events.")
        pyramid, others = pretrained_pyramid(recipe.encoder)
        features, timeline = prepare_timeline(corpus, recipe)
        network = FrozenFrames(
            pyramid, Embedder.pretrained(others, timeline.grid.rate, exactly=True) if others else None
        )
        front_end = spectral(features, timeline.grid.rate, timeline.grid.window)
        encoded = EncodedFrames(timeline, features, network, training.device, recipe.precision)
        folds, by_time = timeline.folds(self.folds)
        trainer = SelfTrainer(timeline, encoded, folds, self.pasted)
        record = record_of(timeline, training)

        def report(judgement: Judgement) -> None:
            record.history.append(
                {"step": len(record.history), "held_out_f1": judgement.f1, "marked": judgement.marked}
            )
            training.callback(dict(record.history[-1]))

        best = trainer.train(self.rounds, report)
        network.heads, decision = best.averaged(), trainer.judge.decision(best.judgement.by_class)
        held_out = trainer.held_out([timeline.line(decision(logits)) for logits in best.logits])
        record.assessment = estimate(timeline, held_out, trainer.tested, by_time)
        return Detector(
            front_end, network, timeline.classes, timeline.grid, record, task=recipe.task.name, decision=decision
        )
