"""The windowing and pooling of prediction as tensor operations, for sounds of any length, so that they export."""

from typing import cast

import torch
from torch import Tensor, nn

from earmark.audio.spectra import by_loudness, loudness
from earmark.audio.windows import clip_slack
from earmark.inference.scoring import UNFAMILIAR_SCALE
from earmark.model.base import Hearing
from earmark.model.classifier import Classifier
from earmark.model.detector import Detector


class WholeClips(nn.Module):
    def __init__(self, model: Classifier) -> None:
        super().__init__()
        self.model = model

    def forward(self, waveform: Tensor) -> Tensor:
        (clips, size), window = waveform.shape, self.model.window
        count = cast(int, torch.sym_max((size - clip_slack(window) + window - 1) // window, 1))
        windows = _windows(waveform, _starts(count, window, size, window), self.model.hearing)
        owners = torch.arange(clips * count) // count
        probabilities, familiar = self.model.judged(
            by_loudness(self.model.embed(windows), loudness(windows), owners, clips)
        )
        return probabilities * torch.where(familiar, 1.0, UNFAMILIAR_SCALE)[:, None]


class WholeRecordings(nn.Module):
    def __init__(self, model: Detector) -> None:
        super().__init__()
        self.model = model

    def forward(self, waveform: Tensor) -> Tensor:
        (clips, size), grid = waveform.shape, self.model.hearing
        last = cast(int, torch.sym_max(size, grid.window)) - grid.window
        count = (last + grid.hop - 1) // grid.hop + 1
        starts = _starts(count, grid.hop, size, grid.window)
        scores = self.model(_windows(waveform, starts, grid)).reshape(
            clips, count * grid.frames, len(self.model.classes)
        )
        firsts = (starts + grid.step // 2) // grid.step
        length = torch.sym_min(size, grid.window)
        frames = torch.arange((last + grid.step // 2) // grid.step + (length + grid.step - 1) // grid.step)
        which = ((frames - grid.margin).clamp_min(0) // (grid.hop // grid.step)).minimum(torch.full((), count - 1))
        return scores[:, which * grid.frames + frames - firsts[which]]


def _starts(count: int, hop: int, size: int, window: int) -> Tensor:
    return (torch.arange(count) * hop).clamp_max(torch.full((), size - window).clamp_min(0))


def _windows(waveform: Tensor, starts: Tensor, hearing: Hearing) -> Tensor:
    """As `filled` makes them."""
    places, size = starts[:, None] + torch.arange(hearing.window), torch.full((), waveform.shape[1])
    windows, is_real = waveform[:, places % size], places < size
    if hearing.padding != "silence":
        windows = windows - (windows * is_real).sum(2, keepdim=True) / is_real.sum(1, keepdim=True)
    return (windows if hearing.padding == "repeat" else windows * is_real).reshape(-1, hearing.window)
