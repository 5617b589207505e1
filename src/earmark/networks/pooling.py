"""The stage at which a network's frames become one embedding. Left out, the network gives a result for each frame."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_NEARBY = 3


class Pooling(nn.Module):
    """Takes maps (clips, channels, bands, frames) or (clips, channels, frames), and gives (clips, values).

    With `keeps_frames` it gives (clips, frames, values), of which the layers after it take each frame on its own.
    """

    keeps_frames = False

    def forward(self, maps: Tensor) -> Tensor:
        frames = maps.permute(0, 2, 3, 1).mean(1, dtype=torch.float32) if maps.ndim == 4 else maps.mT
        return self.pooled(frames)

    def pooled(self, frames: Tensor) -> Tensor:
        return self.mean(frames)

    def mean(self, frames: Tensor) -> Tensor:
        return frames if self.keeps_frames else frames.mean(1)

    def peak(self, frames: Tensor) -> Tensor:
        return F.max_pool1d(frames.mT, _NEARBY, 1, _NEARBY // 2).mT if self.keeps_frames else frames.amax(1)


class MeanAndPeak(Pooling):
    def pooled(self, frames: Tensor) -> Tensor:
        return torch.cat([self.mean(frames), self.peak(frames)], -1)


class Attention(Pooling):
    """Each value has its own weights over time, which it learns from the frames (Kong and others, 2018)."""

    def __init__(self, values: int) -> None:
        super().__init__()
        self.salience = nn.Linear(values, values)

    def pooled(self, frames: Tensor) -> Tensor:
        return frames if self.keeps_frames else (self.salience(frames).float().softmax(1) * frames).sum(1)


class MeanPlusPeak(Pooling):
    def pooled(self, frames: Tensor) -> Tensor:
        return self.mean(frames) + self.peak(frames)
