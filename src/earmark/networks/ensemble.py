"""Several networks as one."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from earmark.networks.base import Net


def as_one(nets: Sequence[Net]) -> Net:
    """Its embedding is theirs side by side, and its logits are the mean of theirs."""
    return nets[0] if len(nets) == 1 else Net(_Bodies(net.body for net in nets), _Heads(net.head for net in nets))


class _Bodies(nn.ModuleList):
    def forward(self, features: Tensor) -> Tensor:
        return torch.cat([body(features) for body in self], -1)


class _Heads(nn.ModuleList):
    def forward(self, embeddings: Tensor) -> Tensor:
        return torch.stack([head(own) for head, own in zip(self, embeddings.chunk(len(self), -1), strict=True)]).mean(0)
