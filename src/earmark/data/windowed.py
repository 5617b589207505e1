"""A corpus made ready to learn from: decoded at one rate, and cut into windows of one length."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from earmark.audio.decode import Samples
from earmark.audio.spectra import by_loudness, loudness
from earmark.audio.windows import Padding, filled, window_starts
from earmark.data.clips import classes_of
from earmark.data.sounds import Sound

UNLABELLED = -1


@dataclass
class WindowedCorpus:
    """Clip `i` has the windows `firsts[i]` up to `firsts[i + 1]`; window `w` is `starts[w]` into clip `owners[w]`."""

    sounds: list[Sound]
    rate: int
    window: int
    padding: Padding
    cut: list[bool]
    """Which clips were cut from a long unlabelled recording, and so may well be background."""
    classes: list[str] = field(init=False)

    def __post_init__(self) -> None:
        self.classes = classes_of(sound.clip for sound in self.sounds)
        numbers = {name: number for number, name in enumerate(self.classes)}
        self.labels = torch.tensor([numbers.get(sound.clip.label, UNLABELLED) for sound in self.sounds])
        starts = [window_starts(sound.length, self.window) for sound in self.sounds]
        self.starts = np.concatenate(starts)
        self.owners = np.repeat(np.arange(len(starts)), list(map(len, starts)))
        self.firsts = np.searchsorted(self.owners, np.arange(len(starts) + 1))

    def having(self, clips: Sequence[int]) -> "WindowedCorpus":
        return replace(self, sounds=[self.sounds[at] for at in clips], cut=[self.cut[at] for at in clips])

    def pooled(self, of_windows: Tensor) -> Tensor:
        """Values (windows, values) as each clip's mean by loudness, which is how prediction hears a long clip."""
        return by_loudness(
            of_windows.cpu(), torch.from_numpy(self.shares), torch.from_numpy(self.owners), len(self.sounds)
        )

    @cached_property
    def shares(self) -> NDArray[np.float64]:
        """Each window's share of its clip's loudness."""
        weights = np.ones(len(self.owners))
        for window in np.flatnonzero(np.diff(self.firsts)[self.owners] > 1):
            weights[window] = loudness(self.waveforms([int(window)]))[0]
        return weights / np.bincount(self.owners, weights)[self.owners]

    def samples(self, window: int) -> Samples:
        """One window, which is short if its clip is."""
        return self.sounds[self.owners[window]].read(self.starts[window], self.window)

    def waveforms(self, windows: Sequence[int]) -> Tensor:
        return torch.from_numpy(np.stack([filled(self.samples(at), self.window, self.padding) for at in windows]))

    def window_key(self, window: int) -> str:
        return self.sounds[self.owners[window]].window_key(self.starts[window], self.window)
