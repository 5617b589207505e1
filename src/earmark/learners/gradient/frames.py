"""Training a detector by a method."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from earmark.audio.features import LogMel
from earmark.data.annotations import ABSENT, PRESENT, SOMEWHERE, UNKNOWN
from earmark.data.windowed import WindowedCorpus
from earmark.hardware import autocast
from earmark.learners.base import Training
from earmark.learners.frames.beliefs import NEAR
from earmark.learners.frames.estimate import estimate
from earmark.learners.frames.preparation import record_of
from earmark.learners.frames.thresholds import Judge
from earmark.learners.frames.timeline import Timeline
from earmark.learners.gradient import loop
from earmark.learners.gradient.batches import Batches
from earmark.learners.window_store import Rows, WindowStore
from earmark.model.architecture import spectral
from earmark.model.detector import Detector
from earmark.networks.base import FrameNet, for_prediction
from earmark.networks.ensemble import as_one
from earmark.tasks.base import Choices

WINDOW_FRAMES = 128
_FOLDS = 5
_UNMARKED, _UNMARKED_NEAR = 0.3, 0.05  # how far unmarked audio counts as absence, away from and near a class's marks
_PRESENCE = 2.0


def fit_detector(features: LogMel, timeline: Timeline, training: Training, taught: Tensor | None = None) -> Detector:
    """One fold's labels are kept back to set the thresholds. `taught` is a teacher's scores for the timeline."""
    recipe, grid, classes = training.recipe, timeline.grid, timeline.classes
    assert recipe.task
    front_end = spectral(features, grid.rate, grid.window)
    sounds = [
        (whole := timeline.pieces[piece].sound).part(start, min(grid.window, whole.length))
        for piece, start in zip(timeline.owners, timeline.starts, strict=True)
    ]
    windowed = WindowedCorpus(sounds, grid.rate, grid.window, grid.padding, [False] * len(sounds))
    store = WindowStore(windowed, front_end.module.to(training.device), training.device, recipe.memory_mb)

    folds, by_time = timeline.folds(_FOLDS)
    stated = timeline.states >= SOMEWHERE
    # A class that would be left with no label is trained on, and not tested.
    tested = (folds == 0)[:, None] & stated[folds != 0].any(0) & (taught is None)
    targets = _targets(timeline, tested, taught)

    def new_network() -> Choices:
        assert recipe.network
        return Choices(FrameNet(front_end.new_network(recipe.network, len(classes)), grid.frames))

    batches = Batches(store, targets, _balanced(targets), np.arange(len(sounds)), training)
    record = record_of(timeline, training)
    kept, record.history = loop.train(new_network, len(classes), batches, training)
    network = FrameNet(as_one([choices.frames.net for choices in kept]), grid.frames)

    quick = for_prediction(network, training.device)
    with torch.no_grad(), autocast(training.device, recipe.precision):
        logits = torch.cat([quick(store.features(rows)).float().cpu() for rows in store.chunks()])
    judge = Judge(timeline, tested)
    line = judge.smoothed_line(logits)
    decision = judge.decision(judge.judge(line).by_class if taught is None else _as_often(line, taught))
    record.assessment = estimate(timeline, timeline.line(decision(logits)), tested, by_time)
    return Detector(front_end, network, classes, grid, record, task=recipe.task.name, decision=decision)


def _as_often(logits: Tensor, taught: Tensor) -> Tensor:
    """The thresholds at which a student says each class for as long as its teacher does."""
    counts = (taught >= 0.5).sum(0).clamp_max(len(logits) - 1)
    return logits.sort(0, descending=True).values.gather(0, counts[None])[0] + 0.25


def _targets(timeline: Timeline, hidden: Tensor, taught: Tensor | None) -> Tensor:
    """(windows, frames + 1, classes, 2), as `tasks.base` lays them out."""
    states = timeline.states
    unmarked = torch.where(timeline.around_marks(NEAR), _UNMARKED_NEAR, _UNMARKED)
    absent = torch.where((states == ABSENT) | timeline.beside_marks(), 1, unmarked * (states == UNKNOWN))
    present = (states == PRESENT).float()
    line = torch.stack([absent * (1 - present), _PRESENCE * present], 2) * ~hidden[..., None]
    if taught is not None:
        sharp = (2 * taught.logit(1e-6)).sigmoid()
        guessed = torch.stack([1 - sharp, _PRESENCE * sharp], 2)
        line = torch.where((((states == PRESENT) | (states == ABSENT)) & ~hidden)[..., None], line, guessed)

    places = timeline.window_frames()
    frames, known = line[places], (states * ~hidden)[places]
    # One label for a whole window weighs as much as a quarter of its frames.
    anywhere = torch.stack([(known == ABSENT).all(1), (known == SOMEWHERE).any(1)], 2) * (places.shape[1] / 4)
    return torch.cat([frames, anywhere[:, None] * timeline.has(SOMEWHERE)], 1)


def _balanced(targets: Tensor) -> Rows:
    """The labelled stream: as many windows for each class, and half as many again from anywhere that has a target."""
    holds = F.threshold(targets[..., 1].amax(1), 1, 0).T
    known = targets.flatten(1).any(1).nonzero()[:, 0].numpy()
    own = [column.nonzero()[:, 0].numpy() for column in holds if column.any()]
    each = max(2 * len(known) // max(len(own), 1), *map(len, own), 1)
    return np.concatenate([known, *(np.resize(rows, each) for rows in own)])
