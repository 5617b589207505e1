"""FreeMatch (Wang and others, 2023)."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, one_hot

from earmark.components import setting
from earmark.methods.base import Batch, Losses, Mixing
from earmark.networks import Net


class FreeMatch(Mixing, name="freematch"):
    """FixMatch whose thresholds follow the network's confidence in each class, with a term that favours all classes."""

    decay: float = setting(0.999, "decay of the running averages behind the thresholds", ge=0, lt=1)
    weight: float = setting(1.0, "the unlabelled loss's weight", ge=0)
    fairness: float = setting(0.01, "the fairness term's weight", ge=0)

    def setup(self, new_network: Callable[[], Net], classes: int) -> None:
        super().setup(new_network, classes)
        shape = self.task.shape(classes)
        self.confidence = nn.Buffer(torch.tensor(1 / shape[-1]))
        self.mean_guess = nn.Buffer(torch.full(shape, 1 / shape[-1]))
        self.histogram = nn.Buffer(torch.full(shape, 1 / shape[-1]))

    def losses(self, batch: Batch) -> Losses:
        p = self.guess(batch.unlabelled("weak"))
        rows = self.task.rows
        self.confidence.lerp_(p.amax(-1).mean(), 1 - self.decay)
        self.mean_guess.lerp_(rows(p).mean(0), 1 - self.decay)
        self.histogram.lerp_(rows(_votes(p)).mean(0), 1 - self.decay)
        guesses = self.logged(
            self.task.confident(p, self.confidence * self.mean_guess / self.mean_guess.amax(-1, keepdim=True)), batch
        )
        (x, y), (u, q) = self.mixed(batch, batch.labelled("weak"), (batch.unlabelled("strong"), guesses))
        on_x, on_u = self.logits(x, u)

        accepted, strong = rows(guesses).sum(-1, keepdim=True), rows(self.task.probabilities(on_u))
        seen = _per_vote((accepted * strong).mean(0), (accepted * _votes(strong)).mean(0))
        expected = _per_vote(self.mean_guess, self.histogram)
        return {
            "labelled": self.task.loss(on_x, y),
            "unlabelled": self.weight * self.task.loss(on_u, q),
            "fairness": self.fairness * (expected * torch.where(seen > 0, seen, 1).log()).sum(-1).mean(),
        }


def _votes(probabilities: Tensor) -> Tensor:
    return one_hot(probabilities.argmax(-1), probabilities.shape[-1]).float()


def _per_vote(mean: Tensor, histogram: Tensor) -> Tensor:
    """The paper's SumNorm(mean / histogram), over the classes that got a vote."""
    return normalize(mean / torch.where(histogram > 1e-12, histogram, torch.inf), p=1, dim=-1)
