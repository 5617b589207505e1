"""Cross-validation over the labels, with whatever uses them fitted again in each fold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from earmark.data.splits import Numbers, assign_folds
from earmark.data.windowed import UNLABELLED, WindowedCorpus
from earmark.learners.propagation.sources import groups_in_each_class
from earmark.learners.propagation.spreading import Propagation, Spreading, part_weights, weighted
from earmark.model.fitted import Whitening

_MOST_UNLABELLED, _MOST_LABELLED = 1000, 3000
_FEW_WINDOWS = 250


@dataclass(frozen=True)
class Points:
    """Each clip's whitened `parts`. `refitted` gives them again, whitened without the clips that a mask leaves out."""

    parts: Sequence[Tensor]
    refitted: Callable[[Tensor], Sequence[Tensor]] | None = None
    priors: Tensor | float = 1

    @classmethod
    def of(
        cls,
        windowed: WindowedCorpus,
        features: Tensor,
        sizes: list[int],
        raw: Sequence[Tensor],
        priors: Tensor | float = 1,
    ) -> "Points":
        """Among few clips, each one bends the axes away from all the others, and would look stranger than a new one."""

        def refitted(used: Tensor) -> list[Tensor]:
            return [windowed.pooled(Whitening().fit(part[used[windowed.owners]])(part)[0]) for part in raw]

        return cls(
            windowed.pooled(features).split(sizes, 1), refitted if len(features) <= _FEW_WINDOWS else None, priors
        )


@dataclass
class HeldOut:
    """Head outputs for labelled clips whose whole group was left out, with and without the unlabelled clips.

    `kept` is the share of its class's groups that each still had to learn from.
    """

    rows: Tensor
    outputs: Tensor
    labels_only: Tensor
    truth: Tensor
    groups: Numbers
    kept: Tensor


def cross_validate(points: Points, labels: Tensor, groups: Numbers, settings: Spreading) -> HeldOut:
    """A clip is tested only if its class still has a label when its group is left out.

    A class with fewer labels than its rivals loses to them, so the head is fitted without a like share of every
    class. The parts are weighed without only the clips being tested, since that needs two labels in a class.
    """
    known, classes = labels != UNLABELLED, int(labels.max()) + 1
    sizes, fits = groups_in_each_class(labels, groups, known), 10 if len(labels) <= 500 else 6
    count = int(sizes.median().clamp(2, fits))
    folds = torch.from_numpy(assign_folds(labels.numpy(), groups, count, seed=0))
    order = torch.randperm(len(labels))
    drawn = torch.zeros_like(known)
    drawn[order[known[order]][:_MOST_LABELLED]] = drawn[order[~known[order]][:_MOST_UNLABELLED]] = True

    outputs, labels_only = torch.zeros(2, len(labels), classes)
    tested, kept = torch.zeros_like(known), torch.zeros(len(labels))
    for fold in folds[known].unique():
        used = (folds != fold) & drawn
        if len(labels[used & known].unique()) < 2:
            continue
        testable = known & (folds == fold) & torch.isin(labels, labels[used])
        kept[testable] = (groups_in_each_class(labels, groups, used) / sizes)[labels[testable]]
        tested |= testable
        for some in filter(len, np.array_split(np.unique(groups[testable.numpy()]), fits // count)):
            left_out = torch.from_numpy(np.isin(groups, some))
            seen, rows = drawn & ~left_out, testable & left_out
            parts = points.refitted(seen) if points.refitted else points.parts
            joined = weighted(
                parts, part_weights([part[seen] for part in parts], labels[seen], groups[seen.numpy()], points.priors)
            )
            propagation = Propagation(joined[used], labels[used], classes, settings)
            outputs[rows] = labels_only[rows] = propagation.head(known[used])(joined[rows])
            if not known[used].all():
                outputs[rows] = propagation.head(used[used])(joined[rows])
    rows = tested.nonzero()[:, 0]
    return HeldOut(rows, outputs[rows], labels_only[rows], labels[rows], groups[rows.numpy()], kept[rows])
