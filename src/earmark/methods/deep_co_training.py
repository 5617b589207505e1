"""Deep Co-Training (Qiao and others, 2018), as in Cheifa (2022), equation 3.5."""

from collections.abc import Callable

import torch

from earmark.components import added_setting, setting
from earmark.methods.base import Batch, Losses, Mixing, gaussian_ramp
from earmark.networks import Net


class DeepCoTraining(Mixing, name="deep-co-training"):
    """Two networks agree on unlabelled clips, and each resists the other's adversarial examples."""

    lambda_cot: float = setting(1.0, "full weight of the Jensen-Shannon term", ge=0)
    lambda_diff: float = setting(0.5, "full weight of the view-difference term", ge=0)
    ramp: float = setting(1.0, "share of training over which those weights are reached", ge=0, le=1)
    temperature: float = added_setting(1.0, "below 1 sharpens what each network teaches the other", gt=0)
    ensemble: bool = added_setting(False, "the model is both networks, and not the first alone")

    def setup(self, new_network: Callable[[], Net], classes: int) -> None:
        self.network, self.partner = new_network(), new_network()

    def kept(self) -> list[Net]:
        return [self.network, self.partner] if self.ensemble else [self.network]

    def losses(self, batch: Batch) -> Losses:
        nets = self.network, self.partner
        labels, clips, attacked = [], [], []
        for stream, net in enumerate(nets):
            [(x, y)] = self.mixed(batch, batch.labelled("weak", stream=stream))
            u = batch.unlabelled("weak")
            labels.append(y)
            clips.append(torch.cat([x, u]))
            attacked.append(self.task.attacked(batch.attack, net, clips[-1], y))

        clean_a, a_on_b = self.logits(clips[0], attacked[1], network=nets[0])
        clean_b, b_on_a = self.logits(clips[1], attacked[0], network=nets[1])
        n, ramp = len(labels[0]), gaussian_ramp(batch.progress, self.ramp)
        p_a, p_b = self.task.probabilities(clean_a), self.task.probabilities(clean_b)
        entropy = self.task.entropy
        jensen_shannon = entropy((p_a[n:] + p_b[n:]) / 2) - (entropy(p_a[n:]) + entropy(p_b[n:])) / 2
        q_a, q_b = (self.task.sharpened(p.detach(), self.temperature) for p in (p_a, p_b))
        difference = self.task.loss(b_on_a, q_a) + self.task.loss(a_on_b, q_b)
        return {
            "labelled": self.task.loss(clean_a[:n], labels[0]) + self.task.loss(clean_b[:n], labels[1]),
            "co_training": ramp * self.lambda_cot * jensen_shannon.mean(),
            "difference": ramp * self.lambda_diff * difference,
        }
