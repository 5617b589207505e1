"""Mean Teacher (Tarvainen and Valpola, 2017)."""

import copy
from collections.abc import Callable

import torch
from torch.nn.functional import mse_loss

from earmark.components import setting
from earmark.methods.base import Batch, Losses, Ramped, View
from earmark.networks import Net


class MeanTeacher(Ramped, name="mean-teacher"):
    """A student learns to agree with the running average of its own weights, which becomes the model."""

    decay: float = setting(0.999, "the average's greatest decay", ge=0, lt=1)
    teacher_view: View = setting("weak", "what the teacher sees: clean, weak or strong; the student sees weak")

    def setup(self, new_network: Callable[[], Net], classes: int) -> None:
        self.student = new_network()
        self.network = copy.deepcopy(self.student).requires_grad_(False)

    def losses(self, batch: Batch) -> Losses:
        (x, y), u = batch.labelled("weak"), batch.unlabelled("weak")
        taught = self.guess(torch.cat([batch.labelled(self.teacher_view)[0], batch.unlabelled(self.teacher_view)]))
        # Labels and the teacher's probabilities sit side by side, so that mixup treats both alike.
        [(x, both)] = self.mixed(batch, (x, torch.cat([y, taught[: len(x)]], 1)))
        [(u, q)] = self.mixed(batch, (u, taught[len(x) :]))
        y, p = both.chunk(2, 1)
        logits = self.student(torch.cat([x, u]))
        return {
            "labelled": self.task.loss(logits[: len(x)], y),
            "consistency": self.ramped(batch) * mse_loss(self.task.probabilities(logits), torch.cat([p, q])),
        }

    @torch.no_grad()
    def after_step(self, batch: Batch) -> None:
        decay = min(1 - 1 / (batch.step + 1), self.decay)
        torch._foreach_lerp_(list(self.network.parameters()), list(self.student.parameters()), 1 - decay)
