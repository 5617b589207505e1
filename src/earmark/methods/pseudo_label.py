"""Pseudo-Label (Lee, 2013)."""

from earmark.components import setting
from earmark.methods.base import Batch, Losses, Ramped


class PseudoLabel(Ramped, name="pseudo-label"):
    """Confident guesses on clean unlabelled clips become labels for their weak views."""

    threshold: float = setting(0.95, "the confidence that a guess needs", ge=0, le=1)

    def losses(self, batch: Batch) -> Losses:
        guesses = self.logged(self.task.confident(self.guess(batch.unlabelled("clean")), self.threshold), batch)
        (x, y), (u, q) = self.mixed(batch, batch.labelled("weak"), (batch.unlabelled("weak"), guesses))
        on_x, on_u = self.logits(x, u)
        return {"labelled": self.task.loss(on_x, y), "unlabelled": self.ramped(batch) * self.task.loss(on_u, q)}
