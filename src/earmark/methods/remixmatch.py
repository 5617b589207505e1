"""ReMixMatch (Berthelot and others, 2020), without the rotation loss, which has no meaning for sound."""

from collections.abc import Callable

import torch
from torch import nn
from torch.nn.functional import normalize

from earmark.components import setting
from earmark.methods.base import Batch, Losses, Mixing, gaussian_ramp
from earmark.networks import Net


class ReMixMatch(Mixing, name="remixmatch"):
    """A weak view's guess, aligned to the labels' class mix and sharpened, is the target of strong views."""

    mixup: bool = setting(True, "train on mixtures of pairs of clips and of their targets")
    views: int = setting(2, "strong views of each unlabelled clip", ge=1, le=16)
    temperature: float = setting(0.5, "below 1 sharpens the guesses", gt=0)
    weight: float = setting(1.5, "weight of the loss on mixed unlabelled clips", ge=0)
    unmixed_weight: float = setting(0.5, "weight of the loss on one unmixed strong view", ge=0)
    ramp: float = setting(0.0, "share of training over which those weights are reached", ge=0, le=1)
    alignment: float = setting(1.0, "the power on the correction towards the labels' class mix", ge=0, le=1)
    alignment_batches: int = setting(128, "batches over which class mixes are averaged", ge=1, le=10000)

    def setup(self, new_network: Callable[[], Net], classes: int) -> None:
        super().setup(new_network, classes)
        self.recent = nn.Buffer(torch.zeros(self.alignment_batches, 2, *self.task.shape(classes)))

    def losses(self, batch: Batch) -> Losses:
        labelled, weak = batch.labelled("strong"), batch.unlabelled("weak")
        p = self.guess(weak)
        self.recent[batch.step % self.alignment_batches] = torch.stack(
            [self.task.rows(each).mean(0) for each in (labelled[1], p)]
        )
        of_labels, of_guesses = self.recent.sum(0) + 1e-6
        aligned = normalize(p * (of_labels / of_guesses) ** self.alignment, p=1, dim=-1)
        guesses = self.logged(self.task.sharpened(aligned, self.temperature), batch)

        strong = [batch.unlabelled("strong") for _ in range(self.views)]
        (x, y), (u, q) = self.mixed(
            batch, labelled, (torch.cat([weak, *strong]), torch.cat([guesses] * (self.views + 1)))
        )
        on_x, on_u, on_unmixed = self.logits(x, u, strong[0])
        ramp = gaussian_ramp(batch.progress, self.ramp)
        return {
            "labelled": self.task.loss(on_x, y),
            "unlabelled": ramp * self.weight * self.task.loss(on_u, q),
            "unmixed": ramp * self.unmixed_weight * self.task.loss(on_unmixed, guesses),
        }
