"""Training on the labels alone."""

from earmark.components import setting
from earmark.methods.base import Batch, Losses, Mixing


class Supervised(Mixing, name="supervised"):
    """Cross-entropy on the labelled clips: the baseline."""

    uses_unlabelled = False
    alpha: float = setting(0.4, "mixing weights are drawn from Beta(alpha, alpha)", gt=0, le=1000)

    def losses(self, batch: Batch) -> Losses:
        [(x, y)] = self.mixed(batch, batch.labelled("weak"))
        return {"labelled": self.task.loss(self.network(x), y)}
