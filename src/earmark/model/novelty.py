"""Telling sounds like the training clips from sounds unlike any class."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from earmark.model.fitted import Fitted

_NEIGHBOURS = 5


class Novelty(Fitted):
    """Holds embeddings of training clips and of synthetic backgrounds: silence, hiss, rumble and hum."""

    def __init__(self) -> None:
        super().__init__()
        self.centre, self.known, self.backgrounds, self.threshold = (nn.Buffer(torch.zeros(0)) for _ in range(4))

    def fit(self, clips: Tensor, labelled: Tensor, backgrounds: Tensor) -> "Novelty":
        self.centre = clips.mean(0)
        self.known, self.backgrounds = self.direction(clips), self.direction(backgrounds)
        likeness = (self.known @ self.known.T).fill_diagonal_(-1)
        self.threshold = likeness.topk(min(_NEIGHBOURS, len(clips) - 1)).values.mean(1).quantile(0.05)
        return self

    def direction(self, embeddings: Tensor) -> Tensor:
        return F.normalize(embeddings - self.centre)

    def forward(self, embeddings: Tensor) -> Tensor:
        """Whether each sound is familiar."""
        directions = self.direction(embeddings)
        nearest = (directions @ self.known.T).topk(min(_NEIGHBOURS, len(self.known))).values
        return (nearest.mean(1) >= self.threshold) & (nearest[:, 0] > (directions @ self.backgrounds.T).amax(1))
