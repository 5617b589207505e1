"""Which clips to label next, and which labels to doubt."""

from collections.abc import Collection
from dataclasses import dataclass

import torch

from earmark.data.clips import Clip
from earmark.data.windowed import UNLABELLED
from earmark.labelling.embedded_corpus import LabelFit

_CANDIDATES = 3000
_DOUBT = 0.2


def choose(fitted: LabelFit, count: int, seed: int, passed_over: Collection[int] = ()) -> list[int]:
    """Unlabelled clips, best first: each is the one that best stands for the clips that nothing stands for yet.

    Once there is a model, clips that it is unsure of count for more. A large pool is sampled.
    """
    is_open = fitted.windowed.labels == UNLABELLED
    is_open[list(passed_over)] = False
    rows = is_open.nonzero()[:, 0]
    rows = rows[torch.randperm(len(rows), generator=torch.Generator().manual_seed(seed))][: max(_CANDIDATES, count)]
    points = fitted.points[rows]
    audience = points[:_CANDIDATES]
    need = 1.1 - fitted.probabilities[rows[:_CANDIDATES]].amax(1) if fitted.probabilities is not None else 1
    gains = (points @ audience.T).clamp_min_(0) * need
    covered = torch.zeros(len(audience))
    for part in fitted.points[~is_open].split(4096) if not is_open.all() else ():
        covered = torch.maximum(covered, (part @ audience.T).amax(0) * need)

    chosen: list[int] = []
    bounds = (gains - covered).clamp_min_(0).sum(1)
    while len(chosen) < min(count, len(rows)):
        # A clip's worth only falls as others are chosen, so only the leaders need be looked at again.
        leaders = bounds.topk(min(32, len(rows) - len(chosen))).indices
        bounds[leaders] = (gains[leaders] - covered).clamp_min_(0).sum(1)
        if (bounds[leaders] >= bounds.max()).any():
            best = int(leaders[bounds[leaders].argmax()])
            chosen.append(best)
            covered, bounds[best] = torch.maximum(covered, gains[best]), -1
    return rows[chosen].tolist()


@dataclass(frozen=True)
class Suspect:
    """`suspicion` is how far another class's output leads the label's, for a model that never saw the clip."""

    clip: Clip
    likelier: str
    suspicion: float

    @property
    def probably_wrong(self) -> bool:
        return self.suspicion > _DOUBT


def suspects(fitted: LabelFit) -> list[Suspect]:
    """Every label that could be tested, the most doubtful first."""
    if (held := fitted.held_out) is None:
        return []
    rival, likelier = held.outputs.scatter(1, held.truth[:, None], -torch.inf).max(1)
    lead = rival - held.outputs.gather(1, held.truth[:, None])[:, 0]
    sounds, classes = fitted.windowed.sounds, fitted.windowed.classes
    return [
        Suspect(sounds[held.rows[n]].clip, classes[likelier[n]], float(lead[n])) for n in lead.argsort(descending=True)
    ]
