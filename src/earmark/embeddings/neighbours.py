"""A sparse graph of nearest neighbours among unit vectors, in about linear time and memory."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse
import torch
from torch import Tensor

_LEAF, _TREES = 3000, 6


def nearest(points: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The cosines and indices (points, `count`) of each point's neighbours.

    Exact for a few thousand points. More are searched within the leaves of several random projection trees.
    """
    count = min(count, len(points) - 1)
    cosines, indices = torch.full((len(points), count), -2.0), torch.full((len(points), count), -1)
    for _ in range(1 if len(points) <= _LEAF else _TREES):
        for leaf in _leaves(points, torch.arange(len(points))):
            members = points[leaf]
            found, places = (members @ members.T).fill_diagonal_(-2).topk(count)
            known = indices[leaf]
            found[(leaf[places][:, :, None] == known[:, None]).any(2)] = -2
            cosines[leaf], best = torch.cat([cosines[leaf], found], 1).topk(count)
            indices[leaf] = torch.cat([known, leaf[places]], 1).gather(1, best)
    return cosines, indices


def _leaves(points: Tensor, members: Tensor) -> Iterator[Tensor]:
    if len(members) <= _LEAF:
        yield members
        return
    one, other = points[members[torch.randint(len(members), (2,))]]
    for half in members[(points[members] @ (one - other)).argsort()].chunk(2):
        yield from _leaves(points, half)


def graph(points: Tensor, count: int, power: float) -> scipy.sparse.csr_array:
    """Symmetric edge weights: the cosine to the given power."""
    cosines, indices = nearest(points, count)
    rows = np.repeat(np.arange(len(points)), indices.shape[1])
    weights = cosines.clamp_min(0).pow(power).flatten().numpy()
    edges = scipy.sparse.csr_array((weights, (rows, indices.flatten().numpy())), shape=(len(points),) * 2)
    return edges + edges.T
