"""Labelled sounds pasted into other audio, at other levels, pitches and paces."""

from dataclasses import dataclass

import torch
from torch import Tensor

from earmark.audio.spectra import FLOOR_DB, above_floor, as_power, decibels, mel_edges
from earmark.data.annotations import SOMEWHERE
from earmark.learners.frames.timeline import Timeline

_FRAMES = 128
_GAIN_DB, _STRETCH, _BANDS = (-10, 6), 0.15, 3
_HISS_SHARE, _HISS_DEPTH_DB = 0.25, (15, 40)


@dataclass(frozen=True)
class Pasted:
    """Windows of `levels`, each with a sound of class `columns[w]`, whose frames came from `origins` on the timeline.

    An origin of -1 lies outside the piece. `beneath` has the timeline's frames that it was laid over.
    """

    levels: Tensor
    columns: Tensor
    origins: Tensor
    beneath: Tensor


def paste(timeline: Timeline, levels: Tensor, present: Tensor, folds: Tensor, count: int) -> Pasted:
    """Take sounds by their weight in `present`, class by class in turn, and lay each over audio of its own fold."""
    line = timeline.line(levels.mT.unflatten(1, (-1, 2))).flatten(0, 1)
    known = present.any(0).nonzero()[:, 0]
    columns = known[torch.arange(count) % len(known)]
    draws = torch.multinomial(present.T[known], -(-count // len(known)), replacement=True).T.flatten()[:count]
    members = {int(fold): (folds == fold).nonzero()[:, 0] for fold in folds.unique()}
    edges, ticks, bands = mel_edges(timeline.grid.rate, line.shape[1]), torch.arange(2 * _FRAMES), line.shape[1]
    boxes = [mark for mark in timeline.marks if mark.band]

    windows, origins, beneath = [], [], []
    for column, frame in zip(columns.tolist(), draws.tolist(), strict=True):
        place, pace, gain, pitch, where, hiss = torch.rand(6).tolist()
        low, high = (2 * at for at in timeline.offsets[int(timeline.piece_of[frame]) :][:2])
        times = (2 * frame + (ticks - (0.3 + 0.4 * place) * len(ticks)) * (1 + _STRETCH * (2 * pace - 1))).long()
        inside = (times >= low) & (times < high)
        power = _power(line[times.clamp(low, high - 1)]) * inside[:, None]
        if timeline.states[frame, column] != SOMEWHERE:  # a tagged clip may be the sound from end to end
            power = (power - _power(line[low:high:4].median(0).values)).clamp_min(0)
        if box := next((m.band for m in boxes if m.column == column and m.first <= frame < m.last), None):
            power *= (edges[2:] >= box[0]) & (edges[:-2] <= box[1])
        power = power[:, (torch.arange(bands) + round((2 * pitch - 1) * _BANDS)).clamp(0, bands - 1)]
        power *= 10 ** ((_GAIN_DB[0] + gain * (_GAIN_DB[1] - _GAIN_DB[0])) / 10)

        own = members[int(folds[frame])]
        under = own[(int(where * len(own)) + torch.arange(_FRAMES)) % len(own)]
        power += _power(line[(2 * under[:, None] + torch.arange(2)).flatten()])
        if hiss < _HISS_SHARE:
            depth = _HISS_DEPTH_DB[0] + hiss / _HISS_SHARE * (_HISS_DEPTH_DB[1] - _HISS_DEPTH_DB[0])
            power += power.max() * 10 ** (-depth / 10) * torch.empty_like(power).exponential_()
        windows.append(decibels(power).T)
        origins.append(torch.where(inside, times // 2, -1)[::2])
        beneath.append(under)
    return Pasted(above_floor(torch.stack(windows)), columns, torch.stack(origins), torch.stack(beneath))


def _power(levels: Tensor) -> Tensor:
    return as_power(levels.float() - FLOOR_DB)
