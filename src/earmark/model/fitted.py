"""The parts of a model that are fitted to data without gradients."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from earmark.hardware import full_precision
from earmark.networks.fitted import Fitted


class Whitening(Fitted):
    """One part standardised, reduced to its principal axes, half whitened, and given the length `share`."""

    _AXES, _POWER = 96, 0.5
    mean: Tensor
    scale: Tensor
    axes: Tensor
    share: Tensor
    usual_distance: Tensor

    def fit(self, sample: Tensor) -> "Whitening":
        self.mean, deviation = sample.mean(0), sample.std(0, correction=0)
        # A steady value must not be scaled until its rounding in the cache stands out.
        self.scale = 1 / (deviation + 1e-3 * deviation.mean() + 4e-3 * self.mean.abs() + 1e-6)
        standardised = (sample - self.mean) * self.scale
        # A new clip lies further out than the few from which the mean and deviation were taken.
        allowance = ((len(sample) + 1) / max(len(sample) - 3, 0.01)) ** 0.5
        self.usual_distance = allowance * standardised.norm(dim=1).quantile(0.9).clamp_min(1e-6)
        rows = F.normalize(standardised)
        count = min(self._AXES, max(len(rows) - 1, 1), rows.shape[1])
        _, spread, axes = torch.svd_lowrank(rows, min(count + 10, *rows.shape))
        self.axes = (axes[:, :count] / spread[:count].clamp_min(1e-2) ** self._POWER).contiguous()
        return self

    def forward(self, part: Tensor) -> tuple[Tensor, Tensor]:
        """The whitened part, and each clip's distance from the mean, which is under 1 for most training clips."""
        standardised = (part - self.mean) * self.scale
        return F.normalize(standardised @ self.axes) * self.share, standardised.norm(dim=1) / self.usual_distance


class Projection(nn.Module):
    """An embedder's raw output as features (clips, values, 1), each part whitened on its own.

    Whitening forgets how far a sound is from all the training clips, so a remote one is given shorter features.
    """

    def __init__(self, parts: Sequence[Whitening]) -> None:
        super().__init__()
        self.parts = nn.ModuleList(parts)

    @property
    def whitenings(self) -> list[Whitening]:
        return [part for part in self.parts if isinstance(part, Whitening)]

    def forward(self, raw: Tensor) -> Tensor:
        with full_precision(raw):
            parts = raw.float().split([part.mean.shape[0] for part in self.whitenings], 1)
            whitened, distances = zip(
                *(whiten(part) for whiten, part in zip(self.parts, parts, strict=True)), strict=True
            )
            length = torch.stack(distances).mean(0).clamp(1, 3) ** -2
            return (torch.cat(whitened, 1) * length[:, None])[..., None]


def kernel(embeddings: Tensor, landmarks: Tensor) -> Tensor:
    """A Gaussian kernel between unit vectors."""
    return (embeddings @ landmarks.T - 1).exp()


class KernelHead(Fitted):
    """Logits as a weighted sum of an embedding's likeness to some training clips."""

    landmarks: Tensor
    weights: Tensor

    def forward(self, embeddings: Tensor) -> Tensor:
        return kernel(F.normalize(embeddings), self.landmarks) @ self.weights
