"""FixMatch (Sohn and others, 2020)."""

from earmark.components import setting
from earmark.methods.base import Batch, Losses, Mixing


class FixMatch(Mixing, name="fixmatch"):
    """Confident guesses on weak views become labels for strong ones."""

    threshold: float = setting(0.95, "the confidence that a guess needs", ge=0, le=1)
    weight: float = setting(1.0, "the unlabelled loss's weight", ge=0)

    def losses(self, batch: Batch) -> Losses:
        guesses = self.logged(self.task.confident(self.guess(batch.unlabelled("weak")), self.threshold), batch)
        (x, y), (u, q) = self.mixed(batch, batch.labelled("weak"), (batch.unlabelled("strong"), guesses))
        on_x, on_u = self.logits(x, u)
        return {"labelled": self.task.loss(on_x, y), "unlabelled": self.weight * self.task.loss(on_u, q)}
