"""Turning a head's outputs into confidences that hold."""

import math

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from earmark.learners.propagation.cross_validation import HeldOut
from earmark.learners.propagation.spreading import Propagation, Spreading
from earmark.model.fitted import KernelHead

_USUAL_SCALE, _SCALE_SPREAD = 8.0, 0.3
_MOST_INDEPENDENT = 50
_UNCHECKED = 1.25  # a network's own embedding is tighter than a pretrained one


def calibrated_head(points: Tensor, labels: Tensor, held: HeldOut | None, settings: Spreading) -> KernelHead:
    """The head for all the clips, giving logits."""
    head = Propagation(points, labels, int(labels.max()) + 1, settings).head(torch.ones_like(labels, dtype=torch.bool))
    usual = _USUAL_SCALE * max(math.log10(head.weights.shape[1]), 1)
    head.weights *= _confidence_scale(held, usual) if held else _UNCHECKED * usual
    return head


def _confidence_scale(held: HeldOut, usual: float) -> float:
    """The likeliest factor on held-out labels, pulled towards a usual one, which grows with the classes."""
    scales = usual * torch.linspace(-1.5, 1.5, 61).exp()
    misfit = torch.stack([cross_entropy(scale * held.outputs, held.truth, reduction="sum") for scale in scales])
    # Many labels are seldom as many recordings, so their say is capped.
    say = min(_MOST_INDEPENDENT / max(len(held.rows), 1), 1)
    return float(scales[(say * misfit + ((scales / usual).log() / _SCALE_SPREAD) ** 2 / 2).argmin()])
