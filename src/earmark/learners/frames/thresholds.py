"""Thresholds and smoothing, from the scores of held-out recordings.

Most events may be unmarked, so a detection that meets no mark need not be false. If a share c of the events is
marked, the marked ones found are c of all those found, and F1 = 2 found / (marked + c x said). c itself is read
from the surest detections: with every event marked, half of them or more meet a mark.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from earmark.data.annotations import SOMEWHERE
from earmark.learners.frames.timeline import Timeline, peaks
from earmark.model.detector import Decision, smoothed

_SEGMENT, _MARKS_IN_A_SEGMENT = 50, 4  # the most frames in a segment: a second at the usual hop
_UNTIMED = 24  # frames that an event is taken to last where no mark says
_SMOOTHING = 0.25  # of a class's usual length
_SUREST, _SUREST_RIGHT = 0.3, 0.5  # the detections that find this share of the marks are taken to be this often right
_HOLD, _SOFTNESS = 0.5, 0.25  # logits
_FEWEST_HELD_OUT, _UNTESTED_TIMES, _UNTESTED_SHARE = 3, 15, (0.004, 0.04)


@dataclass(frozen=True)
class Judgement:
    """`f1` is the estimated mean over classes at the one threshold `common`. `marked` is the share c."""

    f1: float
    common: float
    marked: float
    by_class: Tensor


class Judge:
    """Compares scores with labels in bags of frames: short segments, or whole clips where times are not known."""

    def __init__(self, timeline: Timeline, tested: Tensor) -> None:
        """`tested` (frames, classes) says where scores come from a model that knows the class and not that frame."""
        self._timeline, self._tested = timeline, tested
        self._lengths = [frames or _UNTIMED for frames in timeline.usual_frames]
        self._smoothing = [min(int(frames * _SMOOTHING), timeline.grid.margin * 2) for frames in self._lengths]
        marked = sorted(frames for frames in timeline.usual_frames if frames)
        size = min(_MARKS_IN_A_SEGMENT * marked[len(marked) // 2], _SEGMENT) if marked else timeline.grid.frames
        offsets = torch.arange(len(timeline.places)) - torch.tensor(timeline.offsets)[timeline.piece_of]
        segments = timeline.piece_of * len(offsets) + offsets // size
        is_whole = peaks(timeline.states == SOMEWHERE, timeline.clip_of).any(1)[timeline.clip_of]
        self._bags = torch.where(is_whole, -1 - timeline.clip_of, segments).unique(return_inverse=True)[1]
        self._truth = peaks(timeline.found_by_users & tested, self._bags)

    def smoothed_line(self, logits: Tensor) -> Tensor:
        """Windows' logits as the timeline's, smoothed as the detector will smooth them."""
        return self._timeline.line(smoothed(logits, self._smoothing))

    def judge(self, line: Tensor, marked: float | None = None) -> Judgement:
        known = self._truth.any(0)
        if self._truth.sum() < _FEWEST_HELD_OUT or 3 * known.sum() < len(known):
            return self._untested(line)
        top, truth = peaks(line.masked_fill(~self._tested, -1e4), self._bags)[:, known], self._truth[:, known]
        levels = torch.arange(float(top[truth].min()) - 3, float(top[truth].max()) + 1, 0.1)[-300:]
        found, said = (_counts_above(top, weights, levels) for weights in (truth.float(), torch.ones_like(top)))
        wanted = truth.sum(0)
        if marked is None:
            surest = int((found.sum(1) >= _SUREST * wanted.sum()).sum()) - 1
            marked = min(float(found[surest].sum() / said[surest].sum().clamp_min(1e-9)) / _SUREST_RIGHT, 1)
        f1 = 2 * found / (wanted + marked * said)
        common = _middle_of_best(levels, f1.mean(1, keepdim=True))
        # A class with few labels keeps near the common threshold.
        own = f1 * self._timeline.examples[known] - (levels[:, None] - common).square()
        by_class = common.repeat(len(known))
        by_class[known] = levels[own.argmax(0)]
        return Judgement(float(f1.mean(1).max()), float(common), marked, by_class)

    def _untested(self, line: Tensor) -> Judgement:
        """With too little held out, each class is taken to sound for some multiple of the time that it is marked."""
        stated = (self._timeline.states >= SOMEWHERE).float().mean(0)
        counts, ranked = (_UNTESTED_TIMES * stated).clamp(*_UNTESTED_SHARE) * len(line), line.sort(0, True).values
        # Where labels are most of the audio, that share would cut into them.
        of_labels = line.masked_fill(self._timeline.states < SOMEWHERE, torch.nan).nanmedian(0).values
        # More labels rank better, so detections may go deeper. Guesses may not, since their errors grow.
        strict, deeper = (
            ranked.gather(0, (counts * times).long()[None])[0].fmin(of_labels - 1)
            for times in (1, self._timeline.examples.clamp(1, 30) ** 0.2)
        )
        return Judgement(0.0, float(strict.median()), 0.0, deeper)

    def decision(self, thresholds: Tensor) -> Decision:
        reach = [min(frames, self._timeline.grid.frames // 4) for frames in self._lengths]
        return Decision(self._smoothing, thresholds.tolist(), reach, [_HOLD] * len(reach))


def _counts_above(scores: Tensor, weights: Tensor, levels: Tensor) -> Tensor:
    """The weight of each class's scores above each of the levels, (levels, classes), with soft edges."""
    places = torch.bucketize(scores.contiguous(), levels)
    counts = torch.zeros(len(levels) + 1, scores.shape[1]).scatter_add_(0, places, weights)[1:]
    return ((levels - levels[:, None]) / _SOFTNESS).sigmoid() @ counts


def _middle_of_best(levels: Tensor, f1: Tensor) -> Tensor:
    """Where many thresholds do about equally well, the middle one is safest."""
    return levels @ (100 * f1).softmax(0)
