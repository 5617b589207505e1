"""Sketches of windows in the store, and the axes that all sketches share."""

from functools import cached_property
from typing import Self

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from earmark.audio.features import Features
from earmark.audio.spectra import has_sound
from earmark.embeddings.stored import Stored, Waveforms, arithmetic, quickened, short_floats
from earmark.encoders import Embedder
from earmark.encoders.base import from_the_floor
from earmark.encoders.doodles import doodles
from earmark.encoders.pyramid import Pyramid, in_stretches
from earmark.files import fingerprint
from earmark.hardware import autocast, uses_bfloat16
from earmark.jobs.threads import in_threads
from earmark.networks.base import weights_digest
from earmark.networks.fitted import Reduction
from earmark.store import Array, Store, packed

_AXES = (192, 320, 512)
_STEP = 0.65  # in deviations of one of the ResNet's values
_STEPS_IN_A_DEVIATION = 20  # at most, so that the first axes fit in a byte
_FRAMES_FOR_AN_AXIS, _MOST_ROWS = 10, 12_000


def give_axes(pyramid: Pyramid, bands: int, device: torch.device) -> None:
    """The principal axes of made-up pictures. They take a few seconds, so they are stored too."""
    with Store("embeddings", "axes") as store:
        key = fingerprint(weights_digest(pyramid.resnet), bands, arithmetic(device, "auto"))
        if not (arrays := store.arrays([key]).get(key)):
            store.put(key, packed(arrays := _fitted_axes(pyramid, bands, device)))
    for reduction, both in zip(pyramid.axes, map(torch.from_numpy, arrays), strict=True):
        reduction.mean, reduction.axes = both[:, 0].contiguous(), both[:, 1:].contiguous()


def _fitted_axes(pyramid: Pyramid, bands: int, device: torch.device) -> list[Array]:
    """For each stage, its mean and then its axes, as columns."""
    quick = quickened(pyramid, device, "auto", from_the_floor)

    @torch.no_grad()
    def stages(above: Tensor) -> list[Tensor]:
        with autocast(device, "auto"):
            heard = quick.stages(F.interpolate(above[:, None], (bands, above.shape[2]))[:, 0].to(device))
        return [stage.flatten(0, 1).float().cpu() for stage in heard]

    [one] = stages(doodles(1))[-1:]
    pictures = doodles(_FRAMES_FOR_AN_AXIS * min(_AXES[-1], one.shape[1]) // len(one))
    arrays = []
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        for count, parts in zip(_AXES, zip(*in_threads(stages, pictures.split(8), device), strict=True), strict=True):
            rows = torch.cat(parts)
            fitted = Reduction().fit(
                rows[torch.randperm(len(rows))[:_MOST_ROWS]], count, standardise=True, whiten=False
            )
            steps = (fitted(rows).std(0) / _STEPS_IN_A_DEVIATION).clamp_min(_STEP)
            arrays.append(torch.cat([fitted.mean[:, None], fitted.axes / steps], 1).numpy())
    return arrays


class StoredSketches(Stored[nn.ModuleList]):
    def __init__(
        self,
        pyramid: Pyramid,
        others: Embedder | None,
        features: Features,
        rate: int,
        window: int,
        device: torch.device,
        precision: str,
    ) -> None:
        about = features.spec(), rate, window, others.configs if others else []
        super().__init__(nn.ModuleList(filter(None, [pyramid, others])), about, device, precision)
        self._pyramid, self._others, self._front_end = pyramid, others, features.build(rate).to(device)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.store.save()

    def sketches(self, keys: list[str], waveforms: Waveforms) -> tuple[list[Tensor], Tensor]:
        """The parts (windows, frames, values) of the windows' sketch, and which windows hold any sound."""
        sounding, *parts = self.of(keys, waveforms)
        return [part.mT for part in parts], sounding[:, 0]

    @torch.no_grad()
    def of_levels(self, levels: Tensor) -> list[Tensor]:
        """The pyramid's parts alone, for levels that have no waveform."""
        with autocast(self._device, self._precision):
            return [part.round().clamp(-127, 127).char().cpu() for part in self._quick(levels.to(self._device))]

    def _outputs(self, waveforms: Tensor) -> list[Array]:
        """Values come first and frames second, so that like values pack together."""
        parts = [part.mT.numpy() for part in self.of_levels(self._front_end(waveforms))]
        others = [short_floats(in_stretches(self._quick_others, waveforms).mT)] if self._others else []
        return [has_sound(waveforms)[:, None].cpu().numpy(), *parts, *others]

    @cached_property
    def _quick(self) -> Pyramid:
        quick = quickened(self._pyramid, self._device, self._precision, from_the_floor)
        if uses_bfloat16(self._device, self._precision):  # once, where autocast would do it for every batch
            for reduction in quick.axes:
                reduction.axes = reduction.axes.bfloat16()
        return quick

    @cached_property
    def _quick_others(self) -> Embedder:
        assert self._others
        return quickened(self._others, self._device, self._precision)
