"""Cross-validation over the labels, with whatever uses them fitted again in each fold."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize

from earmark.data.splits import Numbers, assign_folds, linked_groups, linked_pairs
from earmark.data.windowed import UNLABELLED, WindowedCorpus
from earmark.embeddings.neighbours import nearest
from earmark.learners.propagation.spreading import Propagation, Spreading, part_weights, weighted
from earmark.model.fitted import Whitening

_SAME_SOURCE = float(os.environ.get("TAU", 0.7))
_MOST_UNLABELLED, _MOST_LABELLED = 1000, 3000
_FEW_WINDOWS = 250
_STRETCHES = 6


@dataclass(frozen=True)
class Points:
    """Each clip's whitened `parts`. `refitted` gives them again, whitened without the clips that a mask leaves out."""

    parts: Sequence[Tensor]
    refitted: Callable[[Tensor], Sequence[Tensor]] | None = None

    @classmethod
    def of(cls, windowed: WindowedCorpus, features: Tensor, sizes: list[int], raw: Sequence[Tensor]) -> "Points":
        """Among few clips, each one bends the axes away from all the others, and would look stranger than a new one."""

        def refitted(used: Tensor) -> list[Tensor]:
            return [windowed.pooled(Whitening().fit(part[used[windowed.owners]])(part)[0]) for part in raw]

        return cls(windowed.pooled(features).split(sizes, 1), refitted if len(features) <= _FEW_WINDOWS else None)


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
    """A clip is tested only if its class still has a label when its group is left out."""
    known, classes = labels != UNLABELLED, int(labels.max()) + 1
    count = 10 if len(labels) <= 500 else 5
    folds = torch.from_numpy(assign_folds(labels.numpy(), groups, count, seed=0))
    order = torch.randperm(len(labels))
    drawn = torch.zeros_like(known)
    drawn[order[known[order]][:_MOST_LABELLED]] = drawn[order[~known[order]][:_MOST_UNLABELLED]] = True

    outputs, labels_only = torch.zeros(2, len(labels), classes)
    tested, kept = torch.zeros_like(known), torch.zeros(len(labels))
    for fold in folds[known].unique():
        used = (folds != fold) & drawn
        testable = known & (folds == fold) & torch.isin(labels, labels[used])
        if not testable.any() or len(labels[used & known].unique()) < 2:
            continue
        parts = points.refitted(used) if points.refitted else points.parts
        joined = weighted(parts, part_weights([part[used] for part in parts], labels[used]))
        propagation = Propagation(joined[used], labels[used], classes, settings)
        outputs[testable] = labels_only[testable] = propagation.head(known[used])(joined[testable])
        if not known[used].all():
            outputs[testable] = propagation.head(used[used])(joined[testable])
        tested |= testable
        kept[testable] = (_groups_by_class(labels, groups, used) / _groups_by_class(labels, groups, known))[
            labels[testable]
        ]
    rows = tested.nonzero()[:, 0]
    return HeldOut(rows, outputs[rows], labels_only[rows], labels[rows], groups[rows.numpy()], kept[rows])


def _groups_by_class(labels: Tensor, groups: Numbers, rows: Tensor) -> Tensor:
    pairs = torch.stack([labels, torch.from_numpy(groups)], 1)[rows & (labels != UNLABELLED)].unique(dim=0)
    return pairs[:, 0].bincount(minlength=int(labels.max()) + 1)


def likely_sources(parts: Sequence[Tensor]) -> Numbers:
    """A number for each clip, shared by clips so alike that they probably come from one recording."""
    cosines, indices = nearest(normalize(torch.cat(list(parts), 1)), 4)
    rows, ranks = (cosines > _SAME_SOURCE).nonzero().T
    return linked_pairs(len(cosines), rows.numpy(), indices[rows, ranks].numpy())


def groups_of(windowed: WindowedCorpus, parts: Sequence[Tensor]) -> tuple[Numbers, bool]:
    """Clips that share a group, a file or, by their sound, a source; and whether files had to be split by time."""
    sounds, labels, sources = windowed.sounds, windowed.labels, (likely_sources(parts) + 1).tolist()
    groups = linked_groups([s.clip.group for s in sounds], [s.digest for s in sounds], sources)
    if _is_testable(labels, groups) or not any(sound.clip.is_span for sound in sounds):
        return groups, False
    stretches = [(s.digest, int(_STRETCHES * s.clip.start / s.file.seconds)) for s in sounds]
    return linked_groups(stretches, sources), True


def _is_testable(labels: Tensor, groups: Numbers) -> bool:
    return bool((_groups_by_class(labels, groups, labels != UNLABELLED) > 1).float().mean() >= 0.5)
