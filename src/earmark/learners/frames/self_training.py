"""Linear heads on a frozen encoder's frames, which teach themselves from the unmarked audio."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from earmark.data.annotations import SOMEWHERE
from earmark.learners.frames.beliefs import Beliefs, Believer
from earmark.learners.frames.encoded import EncodedFrames
from earmark.learners.frames.logistic import Evidence, fit_head, shares
from earmark.learners.frames.pasting import paste
from earmark.learners.frames.thresholds import Judge, Judgement
from earmark.learners.frames.timeline import Timeline
from earmark.model.detector import running_mean
from earmark.model.frame_heads import WHEN_PARTS, FrameHeads
from earmark.progress import track

_WHAT_GAINS, _WHEN_GAINS = (0, 0.5, 0.7, 0.7), (1, 1, 1, 0.5)  # for the pyramid's levels; context has 1 and 0
_WHAT_PASTED, _WHEN_PASTED = 0.15, 0.4  # the share of the evidence that is pasted
_ABSENCE, _PENALTY, _FEWEST_GUESSED = 4, 0.012, 20
_ALL_MARKED = 0.8
# Held-out marks are few and their verdict is noisy, so it must be clear to overrule what usually holds: that
# guesses help only where classes compete for them.
_FEWEST_RIVALS, _GUESS_MARGIN = 3, 0.06


@dataclass(frozen=True)
class Round:
    """The heads of each model, their logits for all windows and for the timeline, and how the held-out ones did."""

    heads: list[FrameHeads]
    logits: list[Tensor]
    lines: list[Tensor]
    judgement: Judgement

    def averaged(self) -> FrameHeads:
        """Each class is averaged over the models that had labels of it."""
        knowing = torch.stack([each.what.any(0) for each in self.heads]).sum(0)
        what, when = (torch.stack([getattr(each, name) for each in self.heads]) for name in ("what", "when"))
        return FrameHeads.of(what.sum(0) / knowing, when.sum(0) / knowing)


class SelfTrainer:
    """Trains a model without each fold and one on everything, in step, so that the first set thresholds for all."""

    def __init__(self, timeline: Timeline, encoded: EncodedFrames, folds: Tensor, pasted_windows: int) -> None:
        self._timeline, self._parts = timeline, encoded.parts
        self._believer = Believer(timeline, timeline.line(running_mean(encoded.salience()[..., None], 3)))
        stated = timeline.states >= SOMEWHERE
        self._held = [folds == fold for fold in folds.unique() if stated[folds != fold].any()]
        self._uses = [~held for held in self._held] + [torch.ones_like(folds, dtype=torch.bool)]
        self.tested = torch.zeros_like(stated)
        for held in self._held:
            self.tested[held] = stated[~held].any(0) & timeline.testable
        self.judge = Judge(timeline, self.tested)
        self._pasted = None
        if pasted_windows:
            self._pasted = paste(timeline, encoded.levels, self._believer.first().labelled, folds, pasted_windows)
            self._pasted_parts = encoded.encode(self._pasted.levels)

    def train(self, rounds: int, report: Callable[[Judgement], None]) -> Round:
        first = last = self._round([self._believer.first()] * len(self._uses))
        report(first.judgement)
        if not first.judgement.f1 and self._timeline.examples.median() < 2:  # guesses from one mark go astray
            return first
        for _ in track(range(rounds), "Learning", rounds):
            unmarked = max(1 - last.judgement.marked / _ALL_MARKED, 0)
            last = self._round([self._believer.revised(line, last.judgement.common, unmarked) for line in last.lines])
            report(last.judgement)
        gain = self.judge.judge(self.held_out(last.lines), first.judgement.marked).f1 - first.judgement.f1
        is_safe = len(self._timeline.classes) >= _FEWEST_RIVALS or first.judgement.marked >= _ALL_MARKED
        return last if gain > (-_GUESS_MARGIN if is_safe else _GUESS_MARGIN) else first

    def held_out(self, lines: list[Tensor]) -> Tensor:
        """Each frame's value from the model that did not train on it or, where there is none, on everything."""
        values = lines[-1].clone()
        for line, held in zip(lines, self._held, strict=False):
            values = torch.where(held[:, None] & self.tested, line, values)
        return values

    def _round(self, beliefs: Iterable[Beliefs]) -> Round:
        heads = [self._fit(*pair) for pair in zip(beliefs, self._uses, strict=True)]
        logits = [each(self._parts) for each in heads]
        # A model with no label of a class never says it.
        lines = [
            self.judge.smoothed_line(own) - 1e3 * ~each.what.any(0) for own, each in zip(logits, heads, strict=True)
        ]
        return Round(heads, logits, lines, self.judge.judge(self.held_out(lines)))

    def _fit(self, beliefs: Beliefs, used: Tensor) -> FrameHeads:
        """Guesses teach only what a class is. Their edges are vague, and would blur when it sounds."""
        labelled, absent, pauses = (
            shares(x * used[:, None]) for x in (beliefs.labelled, beliefs.absent, beliefs.pauses)
        )
        guessed = beliefs.guessed * used[:, None]
        with_guesses = shares(labelled + guessed.amax() * shares(guessed, _FEWEST_GUESSED))
        penalty = _PENALTY / float(self._timeline.examples.float().median().clamp_min(1)) ** 0.8
        context = len(self._parts) - WHEN_PARTS

        def head(gains: tuple[float, ...], present: Tensor, against: Tensor, pasted: float) -> Tensor:
            real = Evidence(self._parts, self._timeline.places, (1 - pasted) * present, (1 - pasted) * against)
            weights = fit_head([real, *self._pasted_evidence(labelled, against, used, pasted)], gains, penalty)
            return weights * labelled.any(0)

        what = head(_WHAT_GAINS + (1,) * context, with_guesses, _ABSENCE * absent, _WHAT_PASTED)
        return FrameHeads.of(what, head(_WHEN_GAINS + (0,) * context, labelled, absent + pauses, _WHEN_PASTED))

    def _pasted_evidence(self, present: Tensor, absent: Tensor, used: Tensor, share: float) -> list[Evidence]:
        """A pasted frame holds its sound's class as its origin did, and lacks another class if both its sources do."""
        if not (pasted := self._pasted):
            return []
        origins, beneath = pasted.origins.flatten(), pasted.beneath.flatten()
        inside = ((origins >= 0) & used[origins])[:, None]
        own = F.one_hot(pasted.columns, present.shape[1]).repeat_interleave(pasted.origins.shape[1], 0)
        against = torch.where(inside, absent[origins] * (absent[beneath] > 0), absent[beneath]) * used[beneath, None]
        holds, places = shares(present[origins] * own * inside), torch.arange(len(origins))
        return [Evidence(self._pasted_parts, places, share * holds, share * absent.sum(0) * shares(against))]
