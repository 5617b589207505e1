"""Attacks that move every value by a fixed amount."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from earmark.attacks.base import Attack, filled, gradient, others, own
from earmark.components import setting


class Fgsm(Attack, name="fgsm"):
    """One step along the sign of the cross-entropy's gradient."""

    epsilon: float = setting(0.02, "the step, in dB of the log-mel", ge=0)

    def perturb(self, network: nn.Module, clips: Tensor, labels: Tensor) -> Tensor:
        logits = network(clips.requires_grad_()).float()
        labels = filled(labels, logits)
        # The log-odds against the label rise with the cross-entropy, so their gradients have the same sign,
        # but theirs does not round to zero on a confident clip.
        log_odds = others(logits, labels).logsumexp(1) - own(logits, labels)
        return clips + self.epsilon * gradient(log_odds, clips).sign()


class Universal(Attack, name="universal"):
    """One perturbation for all clips, found by sign steps on their summed, capped cross-entropy."""

    epsilon: float = setting(2.0, "the largest change of any value, in dB of the log-mel", ge=0)
    steps: int = setting(4, "gradient steps", ge=1, le=1000)

    def perturb(self, network: nn.Module, clips: Tensor, labels: Tensor) -> Tensor:
        change = torch.zeros_like(clips[0])
        for _ in range(self.steps):
            logits = network(clips + change.requires_grad_()).float()
            labels = filled(labels, logits)
            # The cap stops clips that are fooled already from taking the whole perturbation.
            loss = F.cross_entropy(logits, labels, reduction="none").clamp_max(3.0)
            step = min(2.5 / self.steps, 1) * self.epsilon * gradient(loss, change).sign()
            change = (change.detach() + step).clamp(-self.epsilon, self.epsilon)
        return clips + change

    def aimed(self, network: nn.Module, sample: Tensor, labels: Tensor) -> Callable[..., Tensor]:
        change = (self(network, sample, labels) - sample)[0]
        return lambda _network, clips, _labels: clips + change
