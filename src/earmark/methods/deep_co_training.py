"""Deep Co-Training (Qiao and others, 2018), as in Cheifa (2022), equation 3.5."""

from collections.abc import Callable

import torch
from torch.nn.functional import cross_entropy, pad

from earmark.attacks.base import OWN_GUESS
from earmark.components import setting
from earmark.methods.base import Batch, Losses, Mixing, gaussian_ramp
from earmark.methods.targets import entropy
from earmark.networks import Net


class DeepCoTraining(Mixing, name="deep-co-training"):
    """Two networks agree on unlabelled clips, and each resists the other's adversarial examples."""

    lambda_cot: float = setting(1.0, "full weight of the Jensen-Shannon term", ge=0)
    lambda_diff: float = setting(0.5, "full weight of the view-difference term", ge=0)
    ramp: float = setting(1.0, "share of training over which those weights are reached", ge=0, le=1)

    def setup(self, new_network: Callable[[], Net], classes: int) -> None:
        self.network, self.partner = new_network(), new_network()

    def losses(self, batch: Batch) -> Losses:
        nets = self.network, self.partner
        labels, clips, attacked = [], [], []
        for stream, net in enumerate(nets):
            [(x, y)] = self.mixed(batch, batch.labelled("weak", stream=stream))
            u = batch.unlabelled("weak")
            labels.append(y)
            clips.append(torch.cat([x, u]))
            attacked.append(batch.attack(net, clips[-1], pad(y.argmax(1), (0, len(u)), value=OWN_GUESS)))

        clean_a, a_on_b = self.logits(clips[0], attacked[1], network=nets[0])
        clean_b, b_on_a = self.logits(clips[1], attacked[0], network=nets[1])
        n, ramp = len(labels[0]), gaussian_ramp(batch.progress, self.ramp)
        p_a, p_b = clean_a.softmax(1), clean_b.softmax(1)
        jensen_shannon = entropy((p_a[n:] + p_b[n:]) / 2) - (entropy(p_a[n:]) + entropy(p_b[n:])) / 2
        difference = cross_entropy(b_on_a, p_a.detach()) + cross_entropy(a_on_b, p_b.detach())
        return {
            "labelled": cross_entropy(clean_a[:n], labels[0]) + cross_entropy(clean_b[:n], labels[1]),
            "co_training": ramp * self.lambda_cot * jensen_shannon.mean(),
            "difference": ramp * self.lambda_diff * difference,
        }
