"""Which clips come from one recording, and so must be held out together."""

import functools
from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from scipy.cluster.hierarchy import fcluster, linkage
from torch import Tensor

from earmark.audio.spectra import MelLevels, peak_normalised
from earmark.data.sounds import Sound
from earmark.data.splits import Numbers, linked_groups, linked_pairs
from earmark.data.windowed import UNLABELLED, WindowedCorpus
from earmark.embeddings.neighbours import nearest

_NEAR_COPY, _SAME_COLOUR = 0.8, 0.4  # cosines
_BANDS, _BROAD, _MOST_DB, _SECONDS = 256, 25, 4, 10
_MOST_COMPARED, _STRETCHES = 3000, 6


def groups_of(windowed: WindowedCorpus, parts: Sequence[Tensor]) -> tuple[Numbers, bool]:
    """Clips that share a group, a file or, by their sound, a source; and whether files had to be split by time."""
    sounds, labels = windowed.sounds, windowed.labels
    by_sound = (near_copies(parts) + 1).tolist(), _by_colour(windowed)
    groups = linked_groups([s.clip.group for s in sounds], [s.digest for s in sounds], *by_sound)
    is_testable = (groups_in_each_class(labels, groups, labels != UNLABELLED) > 1).float().mean() >= 0.5
    if is_testable or not any(sound.clip.is_span for sound in sounds):
        return groups, False
    return linked_groups(
        [(s.digest, int(_STRETCHES * s.clip.start / s.file.seconds)) for s in sounds], by_sound[0]
    ), True


def groups_in_each_class(labels: Tensor, groups: Numbers, rows: Tensor) -> Tensor:
    pairs = torch.stack([labels, torch.from_numpy(groups)], 1)[rows & (labels != UNLABELLED)].unique(dim=0)
    return pairs[:, 0].bincount(minlength=int(labels.max()) + 1)


def near_copies(parts: Sequence[Tensor]) -> Numbers:
    """A number for each clip, shared by those whose embeddings are nearly the same."""
    cosines, indices = nearest(F.normalize(torch.cat(list(parts), 1)), 4)
    rows, ranks = (cosines > _NEAR_COPY).nonzero().T
    return linked_pairs(len(cosines), rows.numpy(), indices[rows, ranks].numpy())


def _by_colour(windowed: WindowedCorpus) -> list[tuple[int, int] | None]:
    """A room, a microphone and a machine leave fine ripples in the spectrum, which other recordings do not share."""
    rows = (windowed.labels != UNLABELLED).nonzero()[:_MOST_COMPARED, 0]
    ripples = torch.stack([_ripples(windowed.sounds[row].labelled("")) for row in rows.tolist()])
    ripples = (ripples - ripples.median(0).values).clamp(-_MOST_DB, _MOST_DB) + 1e-3
    sources: list[tuple[int, int] | None] = [None] * len(windowed.sounds)
    for label in windowed.labels[rows].unique().tolist():
        if (own := windowed.labels[rows] == label).sum() > 1:
            clusters = fcluster(linkage(ripples[own].double(), "average", "cosine"), 1 - _SAME_COLOUR, "distance")
            for row, cluster in zip(rows[own].tolist(), np.asarray(clusters).tolist(), strict=True):
                sources[row] = label, cluster
    return sources


@functools.lru_cache(_MOST_COMPARED)
def _ripples(sound: Sound) -> Tensor:
    samples = peak_normalised(torch.from_numpy(sound.read(0, _SECONDS * sound.rate))[None])
    levels = _mel_levels(sound.rate)(samples)[0]
    spectrum = levels[:, levels.amax(0) >= levels.max() - 60].clamp_min(levels.max() - 90).mean(1)
    return spectrum - F.avg_pool1d(spectrum[None], _BROAD, 1, _BROAD // 2, count_include_pad=False)[0]


@functools.lru_cache(1)
def _mel_levels(rate: int) -> MelLevels:
    return MelLevels(rate, 2048, 2048, _BANDS)
