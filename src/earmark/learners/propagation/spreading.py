"""Learning from embeddings without gradients: spread the labels over a neighbour graph, then fit a kernel head."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize, one_hot

from earmark.components import Settings, setting
from earmark.data.splits import Numbers
from earmark.data.windowed import UNLABELLED
from earmark.embeddings.neighbours import graph
from earmark.model.fitted import KernelHead, kernel

_EDGE_POWER, _ROUNDS = 6, 30
_GUESS_SHARE = 0.5
_LANDMARKS = 1024
_LABELS_FOR_PARTS, _MOST_FOR_ALL_SETS = 200, 8


class Spreading(Settings):
    """How labels spread, and how the head is fitted."""

    neighbours: int = setting(5, "edges from each clip to those most like it", ge=1, le=100)
    spread: float = setting(0.9, "the share of a label that moves on along each edge", ge=0, lt=1)
    unlabelled_weight: float = setting(0.5, "how much a sure guess counts beside a label", ge=0, le=10)
    ridge: float = setting(0.1, "the head's penalty", gt=0, le=1000)


def weighted(parts: Sequence[Tensor], weights: Tensor) -> Tensor:
    return torch.cat([part * weight.sqrt() for part, weight in zip(parts, weights, strict=True)], 1)


def part_weights(
    parts: Sequence[Tensor], labels: Tensor, groups: Numbers | None = None, priors: Tensor | float = 1
) -> Tensor:
    """Let the labels say which parts matter: a soft vote among sets of them, by leave-one-out likelihood.

    Each group counts once, or parts that know one recording from another would win.
    """
    mixes = normalize(_sets(len(parts)) * priors, p=1)
    rows = (labels != UNLABELLED).nonzero()[:, 0]
    rows = rows[torch.randperm(len(rows))]
    if groups is not None:
        rows = rows[np.sort(np.unique(np.c_[groups[rows.numpy()], labels[rows]], axis=0, return_index=True)[1])]
    rows = rows[:_LABELS_FOR_PARTS]
    known = labels[rows].unique(return_inverse=True)[1]
    paired = known.bincount()[known] > 1
    if len(parts) == 1 or len(rows) < 2:
        return mixes[-1]
    if not paired.any():
        return normalize(mixes[-1] * _by_margins(parts, rows, labels == UNLABELLED), p=1, dim=0)
    targets = one_hot(known).float()
    targets -= targets.mean(1, keepdim=True)
    likeness = torch.stack([part[rows] @ part[rows].T for part in parts])
    inverses = torch.cholesky_inverse(
        torch.linalg.cholesky(torch.tensordot(mixes, likeness, 1) + 0.3 * torch.eye(len(rows)))
    )
    left_out = targets - inverses @ targets / inverses.diagonal(dim1=1, dim2=2)[..., None]
    misfit = cross_entropy(12 * left_out[:, paired].mT, known[paired].expand(len(mixes), -1), reduction="none").sum(1)
    return (-0.3 * misfit).softmax(0) @ mixes


def _by_margins(parts: Sequence[Tensor], rows: Tensor, unlabelled: Tensor) -> Tensor:
    """With one label a class, a part is good if unlabelled clips are clearly nearer to one label than to the next."""
    if unlabelled.sum() < len(rows):
        return torch.full((len(parts),), 1 / len(parts))
    likeness = torch.stack([part[unlabelled] @ part[rows].T for part in parts])
    nearest, second = likeness.topk(2).values.unbind(2)
    return (3 * (nearest - second).mean(1) / likeness.std((1, 2)).clamp_min(1e-9)).softmax(0)


def _sets(count: int) -> Tensor:
    """Masks, ending with that of all. Of many parts, only each alone and all but each."""
    if count <= _MOST_FOR_ALL_SETS:
        return torch.tensor(list(product([0.0, 1.0], repeat=count))[1:])
    return torch.cat([torch.eye(count), 1 - torch.eye(count), torch.ones(1, count)])


class Propagation:
    """Holds the graph and the kernel, so that a head is cheap to fit with and without the unlabelled clips."""

    def __init__(self, embeddings: Tensor, labels: Tensor, classes: int, settings: Spreading) -> None:
        self._settings = settings
        self.points, self.labels, self.classes = normalize(embeddings), labels, classes
        self._edges = graph(self.points, settings.neighbours, _EDGE_POWER) if (labels == UNLABELLED).any() else None
        self._landmarks = self.points[_landmark_rows(labels, max(_LANDMARKS, 2 * classes))]
        among = kernel(self._landmarks.double(), self._landmarks.double())
        root = torch.linalg.cholesky(among + 1e-3 * torch.eye(len(among)))
        self._to_basis = torch.linalg.solve_triangular(root, torch.eye(len(root)).double(), upper=False).T.float()
        self._basis = torch.cat([kernel(part, self._landmarks) @ self._to_basis for part in self.points.split(4096)])

    def head(self, used: Tensor) -> KernelHead:
        """Ridge regression on the clips in the mask `used`, to outputs near 1 for the class and 0 for the rest."""
        targets, weights = self._targets(used)
        gram, moments = (
            self._settings.ridge * torch.eye(self._basis.shape[1]),
            torch.zeros(self._basis.shape[1], self.classes),
        )
        for rows in used.nonzero()[:, 0].split(4096):
            basis = self._basis[rows]
            scaled = basis.T * weights[rows]
            gram.addmm_(scaled, basis)
            moments.addmm_(scaled, targets[rows])
        head = KernelHead()
        head.landmarks = self._landmarks
        head.weights = self._to_basis @ torch.linalg.solve(gram.double(), moments.double()).float()
        return head

    def _targets(self, used: Tensor) -> tuple[Tensor, Tensor]:
        known = used & (self.labels != UNLABELLED)
        labelled = one_hot(self.labels.clamp_min(0), self.classes).float() * known[:, None]
        if known.equal(used):
            return labelled, known.float()
        # Each class pours in the same mass, and a linear guess adds a little everywhere,
        # so that a cluster which holds no label is not lost to its nearest neighbour.
        sources = labelled / labelled.sum(0).clamp_min(1)
        sources += self._linear_guess(labelled, known) * used[:, None] * (_GUESS_SHARE * self.classes / used.sum())
        mass = self._spread(sources, used)
        # Dividing by each class's whole mass would assume classes of equal size; its root only leans that way.
        guesses = normalize(mass / mass.sum(0).clamp_min(1e-12).sqrt() + 1e-20, p=1, eps=1e-30)
        weights = torch.where(known, 1, self._settings.unlabelled_weight * guesses.amax(1) ** 3)
        return torch.where(known[:, None], labelled, (4 * guesses.log()).softmax(1)), weights

    def _linear_guess(self, labelled: Tensor, known: Tensor) -> Tensor:
        points = self.points[known]
        weights = torch.linalg.solve(points.T @ points + torch.eye(points.shape[1]), points.T @ labelled[known])
        return (15 * self.points @ weights).softmax(1)

    def _spread(self, sources: Tensor, used: Tensor) -> Tensor:
        assert self._edges is not None
        mask = used.float().numpy()[:, None]
        scale = mask / np.sqrt(np.maximum(self._edges @ mask, 1e-9))
        mass = start = sources.numpy()
        for _ in range(_ROUNDS):
            mass = self._settings.spread * scale * (self._edges @ (scale * mass)) + start
        return torch.from_numpy(mass)


def _landmark_rows(labels: Tensor, count: int) -> Tensor:
    """Up to half are labelled clips, taken class by class in turn; the rest are drawn at random."""
    order = torch.randperm(len(labels))
    turn = torch.full((len(labels),), torch.inf)
    for label in labels[labels != UNLABELLED].unique():
        own = labels[order] == label
        turn[own] = torch.arange(int(own.sum())).float()
    first = turn.argsort(stable=True)[: count // 2]
    rest = torch.ones(len(labels), dtype=torch.bool).index_fill_(0, first, False)
    return torch.cat([order[first], order[rest]])[:count]
