"""How much each frame counts for and against each class: at first from the labels, and then from the model too."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from earmark.data.annotations import ABSENT, SOMEWHERE, UNKNOWN
from earmark.learners.frames.timeline import Timeline, peaks

NEAR = 250
"""Frames round a mark in which more of its class is likely."""
_TAG_WEIGHT = 10  # a tagged clip counts as much as a few marks, however much of it sounds
# In logits: how far over the threshold a frame joins its class, and how far under it no longer counts against it;
# the head start of frames near a mark; how far behind the best class, and behind its own clip's peak, it may be.
_SURE, _LIKELY, _NEAR_LEAD, _BEHIND_BEST, _BEHIND_PEAK = 0.75, 1.0, 0.75, 0.5, 2.5


@dataclass(frozen=True)
class Beliefs:
    """Weights (frames, classes). `pauses` are moments beside a sound, which teach just when it starts and stops."""

    labelled: Tensor
    guessed: Tensor
    absent: Tensor
    pauses: Tensor


class Believer:
    def __init__(self, timeline: Timeline, salience: Tensor) -> None:
        """`salience` (frames, 1) is how far each frame stands out, which hints at when a tagged class sounds."""
        states, self._clips = timeline.states, timeline.clip_of
        self._unknown, self._tagged, self._absent = (
            (states == state).float() for state in (UNKNOWN, SOMEWHERE, ABSENT)
        )
        self._near, self._edges = timeline.around_marks(NEAR).float(), timeline.beside_marks().float()
        self._marks = torch.zeros(states.shape)
        for mark in timeline.marks:
            self._marks[mark.first : mark.last, mark.column] = (mark.last - mark.first) ** -0.5
        self._salience = (salience + 0.05) / (peaks(salience, self._clips)[self._clips] + 0.05)

    def first(self) -> Beliefs:
        """Unmarked audio counts against a class, since most of it lacks any one; but not near the class's marks."""
        labelled = self._marks + self._by_clip(self._tagged * self._salience**1.5)
        absent, pauses = self._absent + self._unknown * (1 - self._near), self._tagged * (1 - self._salience) ** 4
        return Beliefs(labelled, torch.zeros_like(absent), absent, self._edges + pauses)

    def revised(self, line: Tensor, threshold: float, unmarked: float) -> Beliefs:
        """From a model's logits. `unmarked` is the share of events that are thought to have no mark."""
        lead, is_best = line - threshold + _NEAR_LEAD * self._near, line >= line.amax(1, keepdim=True) - _BEHIND_BEST
        sure = (2 * (lead - _SURE)).sigmoid() * (lead > _SURE - 1) * is_best * self._unknown
        likely = F.max_pool1d(((2 * (lead + _LIKELY)).sigmoid() * is_best).T, 7, 1, 3).T
        absent = self._absent + self._unknown * (1 - unmarked * self._near) * (1 - unmarked * likely)
        if not self._tagged.any():
            return Beliefs(self._marks, unmarked * sure, absent, self._edges)
        sounding = (2 * (line - peaks(line, self._clips)[self._clips] + _BEHIND_PEAK)).sigmoid()
        labelled = self._marks + self._by_clip(self._tagged * sounding * self._salience**0.3)
        pauses = self._edges + self._tagged * (1 - sounding) * (1 - self._salience) ** 4
        return Beliefs(labelled, unmarked * sure, absent, pauses)

    def _by_clip(self, weights: Tensor) -> Tensor:
        totals = torch.zeros(int(self._clips.max()) + 1, weights.shape[1]).index_add_(0, self._clips, weights)
        return weights * (_TAG_WEIGHT / totals.clamp_min(1e-9))[self._clips]
