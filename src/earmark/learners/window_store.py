"""Training data on the training device, as far as it fits; the rest on disk."""

import tempfile
from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Generator, Tensor, nn

from earmark.audio.features import Cepstra
from earmark.augmentations import Pool
from earmark.data.windowed import WindowedCorpus
from earmark.files import CACHE_FIX, cache_folder, writing

Rows = NDArray[np.int64]
_SAMPLES_AT_ONCE = 2**22


class WindowStore:
    """The waveforms and clean features of every window. `features` are computed once unless they are given."""

    def __init__(
        self,
        windowed: WindowedCorpus,
        front_end: nn.Module,
        device: torch.device,
        memory_mb: int,
        features: Tensor | None = None,
    ) -> None:
        self.windowed, self.device = windowed, device
        self.front_end = front_end[0] if isinstance(front_end, Cepstra) else front_end
        self._finish = front_end[1] if isinstance(front_end, Cepstra) else nn.Identity()
        self._budget, self._given = memory_mb * 2**20, features
        self._every = np.arange(len(windowed.owners))

    def waveforms(self, windows: Rows) -> Tensor:
        return self._taken(self._waveforms, windows)

    def features(self, windows: Rows) -> Tensor:
        return self._finish(self._taken(self._features, windows))

    def _taken(self, every: Tensor, windows: Rows) -> Tensor:
        return every[torch.from_numpy(windows).to(every.device, non_blocking=True)].to(self.device, non_blocking=True)

    def view(self, windows: Rows, pool: Pool | None, generator: Generator) -> Tensor:
        if pool is None:
            return self.features(windows)
        with torch.no_grad():
            levels = pool.view(
                self._taken(self._features, windows),
                waveforms=lambda rows: self.waveforms(windows[rows.numpy()]),
                front_end=self.front_end,
                rate=self.windowed.rate,
                generator=generator,
            )
            return self._finish(levels)

    def pick(self, clips: Rows, random: np.random.Generator) -> Rows:
        """One window of each clip. Any can come up, the louder ones more often."""
        windows = np.searchsorted(self._ladder, clips + random.random(len(clips)), side="right")
        return windows.clip(self.windowed.firsts[clips], self.windowed.firsts[clips + 1] - 1)

    def on_device(self, rows: Rows) -> Tensor:
        return torch.from_numpy(rows).to(self.device, non_blocking=True)

    @cached_property
    def _ladder(self) -> NDArray[np.float64]:
        return self.windowed.shares.cumsum()

    @cached_property
    def _waveforms(self) -> Tensor:
        return self._resident(self._read)

    @cached_property
    def _features(self) -> Tensor:
        return self._resident(self._compute) if self._given is None else self._given.to(self.device)

    def _read(self, windows: Rows) -> Tensor:
        return self.windowed.waveforms(windows.tolist()).to(self.device, non_blocking=True)

    @torch.no_grad()
    def _compute(self, windows: Rows) -> Tensor:
        return self.front_end(self._read(windows))

    def _resident(self, make: Callable[[Rows], Tensor]) -> Tensor:
        """What does not fit the budget lies in a temporary file, which the system deletes whenever this run ends."""
        one = make(self._every[:1])[0]
        shape = (len(self._every), *one.shape)
        if one.nbytes * len(self._every) <= self._budget:
            every = one.new_empty(shape)
        else:
            with writing(folder := cache_folder(), CACHE_FIX), tempfile.TemporaryFile(dir=folder) as file:
                for windows in self.chunks():
                    file.write(make(windows).float().cpu().contiguous().numpy().data)
                file.flush()
                return torch.from_numpy(np.memmap(file, np.float32, "c", shape=shape))
        for windows in self.chunks():
            every[windows[0] : windows[-1] + 1] = make(windows)
        return every

    def chunks(self, windows: Rows | None = None) -> list[Rows]:
        """Some windows, or all, in runs that are small enough to read at once."""
        windows = self._every if windows is None else windows
        size = max(_SAMPLES_AT_ONCE // self.windowed.window, 1)
        return [windows[start : start + size] for start in range(0, len(windows), size)]
