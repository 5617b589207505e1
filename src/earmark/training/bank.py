"""Training data on the training device, as far as it fits; the rest is read from disk when asked for."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Generator, Tensor, nn

from earmark.audio.spectra import loudness
from earmark.augmentations import Pool
from earmark.training.material import Material

Rows = NDArray[np.int64]
_SAMPLES_AT_ONCE = 2**22


class Bank:
    """The waveforms and clean features of every window. `features` are computed once unless they are given."""

    def __init__(
        self,
        material: Material,
        front_end: nn.Module,
        device: torch.device,
        memory_mb: int,
        features: Tensor | None = None,
    ) -> None:
        self.material, self.front_end, self.device = material, front_end, device
        self._budget, self._given = memory_mb * 2**20, features
        self._every = np.arange(len(material.owners))

    def waveforms(self, windows: Rows) -> Tensor:
        return self._read(windows) if self._waveforms is None else self._waveforms[self.on_device(windows)]

    def features(self, windows: Rows) -> Tensor:
        return self._compute(windows) if self._features is None else self._features[self.on_device(windows)]

    def view(self, windows: Rows, pool: Pool, generator: Generator) -> Tensor:
        with torch.no_grad():
            return pool.view(
                self.features(windows),
                waveforms=lambda rows: self.waveforms(windows[rows.numpy()]),
                front_end=self.front_end,
                rate=self.material.rate,
                generator=generator,
            )

    def pick(self, clips: Rows, random: np.random.Generator) -> Rows:
        """One window of each clip. Any can come up, the louder ones more often."""
        windows = np.searchsorted(self._ladder, clips + random.random(len(clips)), side="right")
        return windows.clip(self.material.firsts[clips], self.material.firsts[clips + 1] - 1)

    def pooled(self, of_windows: Tensor) -> Tensor:
        """Values (windows, values) as each clip's weighted mean, which is how prediction sees a long clip."""
        weighted = of_windows.cpu() * torch.from_numpy(self.shares).float()[:, None]
        totals = weighted.new_zeros(len(self.material.sounds), weighted.shape[1])
        return totals.index_add_(0, torch.from_numpy(self.material.owners), weighted)

    @cached_property
    def shares(self) -> NDArray[np.float64]:
        """Each window's share of its clip's loudness."""
        owners, weights = self.material.owners, np.ones(len(self._every))
        for windows in self.chunks(np.flatnonzero(np.diff(self.material.firsts)[owners] > 1)):
            weights[windows] = loudness(self.material.waveforms(windows.tolist())).numpy()
        return weights / np.bincount(owners, weights)[owners]

    def on_device(self, rows: Rows) -> Tensor:
        return torch.from_numpy(rows).to(self.device, non_blocking=True)

    @cached_property
    def _ladder(self) -> NDArray[np.float64]:
        return self.shares.cumsum()

    @cached_property
    def _waveforms(self) -> Tensor | None:
        return self._resident(self._read)

    @cached_property
    def _features(self) -> Tensor | None:
        return self._resident(self._compute) if self._given is None else self._given.to(self.device)

    def _read(self, windows: Rows) -> Tensor:
        return self.material.waveforms(windows.tolist()).to(self.device, non_blocking=True)

    @torch.no_grad()
    def _compute(self, windows: Rows) -> Tensor:
        return self.front_end(self._read(windows))

    def _resident(self, make: Callable[[Rows], Tensor]) -> Tensor | None:
        one = make(self._every[:1])[0]
        if one.nbytes * len(self._every) > self._budget:
            return None
        every = one.new_empty(len(self._every), *one.shape)
        for windows in self.chunks():
            every[windows[0] : windows[-1] + 1] = make(windows)
        return every

    def chunks(self, windows: Rows | None = None) -> list[Rows]:
        """Some windows, or all, in runs that are small enough to read at once."""
        windows = self._every if windows is None else windows
        size = max(_SAMPLES_AT_ONCE // self.material.window, 1)
        return [windows[start : start + size] for start in range(0, len(windows), size)]
