"""Recordings laid end to end as one line of frames, with what is known of each class in each frame."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from earmark.audio.windows import filled, stitched, window_starts
from earmark.data.annotations import PRESENT, SOMEWHERE, Annotation, Recording, frame_span, frame_states, within
from earmark.data.sounds import Sound
from earmark.data.splits import assign_folds, linked_groups
from earmark.model.detector import FrameGrid

_WINDOWS_IN_A_PIECE = 8


@dataclass(frozen=True)
class Piece:
    """A stretch of recording number `recording`. Its annotations count time from its own start."""

    sound: Sound
    recording: int
    annotations: list[Annotation]


@dataclass(frozen=True)
class Mark:
    """Frames `first` up to `last` of the timeline, in a piece, hold class number `column`."""

    piece: int
    first: int
    last: int
    column: int
    band: tuple[float, float] | None
    offered: bool


def cut_pieces(recordings: Sequence[Recording], sounds: Sequence[Sound], grid: FrameGrid) -> Iterator[Piece]:
    size = grid.window + (_WINDOWS_IN_A_PIECE - 1) * grid.hop
    for number, (recording, sound) in enumerate(zip(recordings, sounds, strict=True)):
        starts = range(0, max(sound.length - grid.window, 1), size)  # a short remainder joins the piece before it
        for start, end in zip(starts, [*starts[1:], sound.length], strict=True):
            said = within(recording.annotations, start / grid.rate, end / grid.rate)
            yield Piece(sound.part(start, end - start), number, said)


def sample_pieces(pieces: Sequence[Piece], samples: int) -> list[Piece]:
    """About so many samples. Pieces with a label come first, class by class in turn; a quarter is kept for the rest."""
    turns: dict[str, int] = {}
    ranks = np.zeros(len(pieces))
    for at in torch.randperm(len(pieces)).tolist():
        names = {name for each in pieces[at].annotations for name in (*each.present, *each.absent)}
        rarest = min(names, key=lambda name: (turns.get(name, 0), name), default="")
        turns[rarest] = turns.get(rarest, 0) + 1
        ranks[at] = turns[rarest] * (1 if rarest else 3 / max(len(turns) - 1, 1))
    order = ranks.argsort(stable=True)
    lengths = np.array([pieces[at].sound.length for at in order])
    kept = (lengths.cumsum() - lengths < samples) | (ranks[order] <= 1)
    return [pieces[at] for at in sorted(order[kept])]


class Timeline:
    """Piece `p` has the frames `offsets[p]` up to `offsets[p + 1]`. Window `w` is `starts[w]` into piece `owners[w]`.

    Frame `f` is scored by frame `places[f]` of all the windows' frames in a row.
    """

    def __init__(self, pieces: Sequence[Piece], classes: list[str], grid: FrameGrid) -> None:
        self.pieces, self.classes, self.grid = pieces, classes, grid
        self.owners: list[int] = []
        self.starts: list[int] = []
        places = []
        for number, piece in enumerate(pieces):
            starts, length = (
                window_starts(piece.sound.length, grid.window, grid.hop),
                min(piece.sound.length, grid.window),
            )
            rows = len(self.starts) * grid.frames + np.arange(len(starts) * grid.frames).reshape(-1, grid.frames)
            windows = ((start, length, row) for start, row in zip(starts, rows, strict=True))
            places.append(np.concatenate(list(stitched(windows, grid.step, grid.margin))))
            self.owners += [number] * len(starts)
            self.starts += starts
        sizes = list(map(len, places))
        self.places, self.offsets = torch.from_numpy(np.concatenate(places)), np.cumsum([0, *sizes]).tolist()
        self.piece_of = torch.arange(len(pieces)).repeat_interleave(torch.tensor(sizes))
        states = [
            frame_states(p.annotations, classes, grid.step_seconds, n) for p, n in zip(pieces, sizes, strict=True)
        ]
        self.states = torch.from_numpy(np.concatenate(states))

    def waveforms(self, windows: Sequence[int]) -> Tensor:
        parts = [self.pieces[self.owners[at]].sound.read(self.starts[at], self.grid.window) for at in windows]
        return torch.from_numpy(np.stack([filled(part, self.grid.window, self.grid.padding) for part in parts]))

    def window_key(self, window: int) -> str:
        return self.pieces[self.owners[window]].sound.window_key(self.starts[window], self.grid.window)

    def line(self, of_windows: Tensor) -> Tensor:
        """Values (windows, frames, ...) as the timeline's (frames, ...)."""
        return of_windows.flatten(0, 1)[self.places]

    def window_frames(self) -> Tensor:
        """The timeline's frame for each frame of each window, (windows, frames). A short piece repeats."""
        firsts, sizes = torch.tensor(self.offsets)[self.owners], torch.tensor(self.offsets).diff()[self.owners]
        lengths = torch.tensor([self.pieces[owner].sound.length for owner in self.owners])
        samples = (
            torch.tensor(self.starts)[:, None] + torch.arange(self.grid.frames) * self.grid.step + self.grid.step // 2
        )
        return firsts[:, None] + (samples % lengths[:, None] // self.grid.step).minimum(sizes[:, None] - 1)

    @cached_property
    def clip_of(self) -> Tensor:
        """A number for each frame, shared by the frames of one recording, or of one stretch of it that is tagged."""
        numbers: dict[object, int] = {}
        owners = torch.tensor([numbers.setdefault(piece.recording, len(numbers)) for piece in self.pieces])[
            self.piece_of
        ]
        for piece, first, last in zip(self.pieces, self.offsets, self.offsets[1:], strict=False):
            for tag in (each for each in piece.annotations if not each.timed and each.end < np.inf):
                number = numbers.setdefault(
                    (piece.recording, round(piece.sound.clip.start + tag.start, 3)), len(numbers)
                )
                owners[first:last][frame_span(tag, self.grid.step_seconds, last - first)] = number
        return owners.unique(return_inverse=True)[1]

    @cached_property
    def marks(self) -> list[Mark]:
        marks = []
        for number, piece in enumerate(self.pieces):
            offset, size = self.offsets[number], self.offsets[number + 1] - self.offsets[number]
            for each in (each for each in piece.annotations if each.is_mark):
                span = frame_span(each, self.grid.step_seconds, size)
                columns = (self.classes.index(name) for name in each.present)
                marks += [
                    Mark(number, offset + span.start, offset + span.stop, at, each.band, each.offered) for at in columns
                ]
        return marks

    @cached_property
    def outlines(self) -> list[Mark]:
        """The marks whose edges count. An accepted offer may be a part of its event, so it serves only if no other."""
        drawn = {mark.column for mark in self.marks if not mark.offered}
        return [mark for mark in self.marks if not (mark.offered and mark.column in drawn)]

    @cached_property
    def usual_frames(self) -> list[int]:
        """The median length of each class's marks, or 0 if it has none."""
        lengths = [[m.last - m.first for m in self.outlines if m.column == at] for at in range(len(self.classes))]
        return [int(np.median(own)) if own else 0 for own in lengths]

    @cached_property
    def examples(self) -> Tensor:
        """How many marks and tagged recordings each class has."""
        marks = torch.tensor([mark.column for mark in self.marks], dtype=torch.long)
        tagged = peaks(self.states == SOMEWHERE, self.clip_of).sum(0)
        return marks.bincount(minlength=len(self.classes)) + tagged

    @cached_property
    def found_by_users(self) -> Tensor:
        """A mask of the labels that are a fair sample. What a model offered is just what it finds easy."""
        mask = self.states >= SOMEWHERE
        for mark in sorted(self.marks, key=lambda mark: not mark.offered):
            mask[mark.first : mark.last, mark.column] = not mark.offered
        return mask

    @cached_property
    def testable(self) -> Tensor:
        """The classes with two labels or more that users found themselves."""
        offered = torch.tensor([mark.column for mark in self.marks if mark.offered], dtype=torch.long)
        return self.examples - offered.bincount(minlength=len(self.classes)) > 1

    def around_marks(self, reach: int, share: float = 0, marks: Sequence[Mark] = ()) -> Tensor:
        """A mask of each class's marks, widened by `reach` frames or by that `share` of their length."""
        mask = torch.zeros(self.states.shape, dtype=torch.bool)
        for mark in marks or self.marks:
            extra, (low, high) = (
                max(reach, int(share * (mark.last - mark.first))),
                self.offsets[mark.piece : mark.piece + 2],
            )
            mask[max(mark.first - extra, low) : min(mark.last + extra, high), mark.column] = True
        return mask

    def beside_marks(self) -> Tensor:
        """A mask of the moments just before and after each class's marks, where it is not."""
        return self.around_marks(3, 1 / 3, self.outlines) & (self.states != PRESENT)

    def folds(self, count: int) -> tuple[Tensor, bool]:
        """Each frame's fold, and whether recordings had to be split by time to leave most classes some labels."""
        sounds = [piece.sound for piece in self.pieces]
        groups = torch.from_numpy(linked_groups([s.clip.group for s in sounds], [s.digest for s in sounds]))
        is_tagged = (self.states == SOMEWHERE).any(1)
        stretches = torch.arange(len(self.places)) // (self.grid.frames // 2)
        for mark in self.marks:  # half of a mark is no test of the other half
            stretches[mark.first : mark.last] = int(stretches[mark.first])
        by_time = [torch.where(is_tagged, -1 - self.clip_of, units) for units in (self.piece_of, stretches)]
        for tried, units in enumerate([groups[self.piece_of], *by_time]):
            units = units.unique(return_inverse=True)[1]
            holds = peaks(self.states >= SOMEWHERE, units)
            if (holds.sum(0) > 1).float().mean() > 0.5 or tried == len(by_time):
                break
        return _spread(holds.numpy(), count)[units], tried > 0

    def has(self, state: int) -> bool:
        return bool((self.states == state).any())


def peaks(values: Tensor, owners: Tensor) -> Tensor:
    """The greatest of the (frames, classes) values that each owner has."""
    start = values.new_zeros(int(owners.max()) + 1, values.shape[1])
    return start.scatter_reduce_(0, owners[:, None].expand_as(values), values, "amax", include_self=False)


def _spread(holds: NDArray[np.bool_], count: int) -> Tensor:
    """A fold for each unit, given the classes (units, classes) that it holds."""
    units, columns = np.nonzero(holds)
    folds = np.arange(len(holds)) % count
    folds[units] = assign_folds(columns, units, count, seed=0)
    return torch.from_numpy(folds)
