"""Folds that keep groups whole, and draws of a few labels."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from earmark.data.clips import Clip

Numbers = NDArray[np.int64]


def linked_groups(*columns: Sequence[Hashable]) -> Numbers:
    """A number for each clip, shared by clips that a chain of equal, non-blank values links in any column."""
    pairs = []
    for column in columns:
        first: dict[Hashable, int] = {}
        pairs += [(row, first.setdefault(value, row) if value else row) for row, value in enumerate(column)]
    return linked_pairs(len(columns[0]), *np.array(pairs).T)


def linked_pairs(size: int, ones: Numbers, others: Numbers) -> Numbers:
    links = coo_array((np.ones(len(ones)), (ones, others)), shape=(size, size))
    return connected_components(links, directed=False)[1].astype(np.int64)


def assign_folds(labels: Numbers, groups: Numbers, count: int, seed: int) -> Numbers:
    """Each clip's fold, with every class spread as evenly as whole groups allow.

    A negative label means unlabelled; a group with no label at all gets the fold -1. scikit-learn's
    StratifiedGroupKFold refuses classes with fewer clips than folds, which is the usual case here.
    """
    known = np.flatnonzero(labels >= 0)
    known = known[np.argsort(groups[known], kind="stable")]
    members = np.split(known, np.flatnonzero(np.diff(groups[known])) + 1)
    order = sorted(np.random.default_rng(seed).permutation(len(members)), key=lambda group: -len(members[group]))
    sizes = np.bincount(labels[known])
    shares, totals, folds = np.zeros((count, len(sizes))), np.zeros(count), np.full(groups.max() + 1, -1)
    for rows in (members[group] for group in order):
        fold = np.lexsort((totals, shares[:, labels[rows]].sum(1).round(9)))[0]
        np.add.at(shares[fold], labels[rows], 1 / sizes[labels[rows]])
        totals[fold] += len(rows)
        folds[groups[rows[0]]] = fold
    return folds[groups]


def keep_labels(
    clips: Sequence[Clip], random: np.random.Generator, *, share: float, per_class: int | None
) -> list[Clip]:
    """Blank all labels but `per_class` of each class, or else a share of it. Fewer labels are a subset of more."""
    by_class: dict[str, list[int]] = {}
    for row in random.permutation(len(clips)).tolist():
        for name in clips[row].labels:
            by_class.setdefault(name, []).append(row)
    kept = {row for rows in by_class.values() for row in rows[: per_class or max(round(share * len(rows)), 1)]}
    # Where marks are hidden, the rest of their recording is no longer known to be background.
    thinned = {clip.path for row, clip in enumerate(clips) if clip.is_span and clip.label and row not in kept}
    kept -= {row for row in kept if not clips[row].is_span and clips[row].path in thinned}
    return [clip if row in kept else replace(clip, label="") for row, clip in enumerate(clips)]
