"""MixMatch (Berthelot and others, 2019), with cross-entropy on both parts as in Cances and others (2022)."""

import torch

from earmark.components import setting
from earmark.methods.base import Batch, Losses, Ramped


class MixMatch(Ramped, name="mixmatch"):
    """Sharpened guesses over several weak views, then mixup among labelled and unlabelled clips."""

    mixup: bool = setting(True, "train on mixtures of pairs of clips and of their targets")
    views: int = setting(2, "weak views of each unlabelled clip (K)", ge=1, le=16)
    temperature: float = setting(0.5, "below 1 sharpens the guesses (T)", gt=0)
    clean_guess: bool = setting(False, "guess on the clean clip, not on the weak views")

    def losses(self, batch: Batch) -> Losses:
        views = [batch.unlabelled("weak") for _ in range(self.views)]
        p = self.guess(batch.unlabelled("clean")) if self.clean_guess else self.guess(*views)
        guesses = self.logged(self.task.sharpened(p, self.temperature), batch)
        (x, y), (u, q) = self.mixed(
            batch, batch.labelled("weak"), (torch.cat(views), torch.cat([guesses] * self.views))
        )
        on_x, on_u = self.logits(x, u)
        return {"labelled": self.task.loss(on_x, y), "unlabelled": self.ramped(batch) * self.task.loss(on_u, q)}
