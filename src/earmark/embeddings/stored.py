"""What frozen encoders make of windows, kept in the store for training, prediction and search alike.

Outputs are rounded whether or not they come from the store, so a result never depends on what the cache holds.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from earmark.encoders import Embedder
from earmark.encoders.base import from_the_peak
from earmark.encoders.eight_bit import Picturing, to_eight_bits, uses_eight_bits
from earmark.encoders.image_resnet import ImageResNet
from earmark.files import fingerprint
from earmark.hardware import autocast, uses_bfloat16
from earmark.networks.base import for_prediction, weights_digest
from earmark.store import Array, Store, packed

Waveforms = Callable[[list[int]], Tensor]
"""Gives windows by their places among some keys."""
_VERSION = 4  # raise it whenever an encoder's output changes


def quickened[M: nn.Module](module: M, device: torch.device, precision: str, picturing: Picturing = from_the_peak) -> M:
    quick = for_prediction(module, device)
    if uses_eight_bits(device, precision):
        for net in quick.modules():
            if isinstance(net, ImageResNet):
                to_eight_bits(net, picturing)
    return quick


def arithmetic(device: torch.device, precision: str) -> list[Any]:
    return [_VERSION, device.type, uses_bfloat16(device, precision), uses_eight_bits(device, precision)]


def short_floats(values: Tensor) -> Array:
    """Float16 with seven significant bits, which packs into about nine."""
    bits = values.clamp(-6e4, 6e4).half().cpu().numpy().view(np.uint16)
    return ((bits + 8) & 0xFFF0).view(np.float16)


class Stored[M: nn.Module]:
    """`about` is whatever else bears on the module's outputs. A window with a blank key is not kept."""

    def __init__(self, module: M, about: object, device: torch.device, precision: str) -> None:
        self._module, self._device, self._precision = module, device, precision
        self.store = Store("embeddings", fingerprint(weights_digest(module), about, arithmetic(device, precision)))

    def of(self, keys: Sequence[str], waveforms: Waveforms) -> list[Tensor]:
        """Each output, with a row for each key, on the host."""
        known = self.store.arrays(keys)
        rows = {at: known[key] for at, key in enumerate(keys) if key in known}
        if missing := [at for at in range(len(keys)) if at not in rows]:
            with torch.no_grad(), autocast(self._device, self._precision):
                outputs = self._outputs(waveforms(missing).to(self._device))
            for row, at in enumerate(missing):
                rows[at] = [output[row] for output in outputs]
                if keys[at]:
                    self.store.put(keys[at], packed(rows[at]))
        return [torch.from_numpy(np.stack(own)) for own in zip(*(rows[at] for at in range(len(keys))), strict=True)]

    def _outputs(self, waveforms: Tensor) -> list[Array]:
        raise NotImplementedError


class _OneEncoder(Stored[Embedder]):
    def _outputs(self, waveforms: Tensor) -> list[Array]:
        return [short_floats(self._quick(waveforms))]

    @cached_property
    def _quick(self) -> Embedder:
        return quickened(self._module, self._device, self._precision)


class StoredEmbeddings:
    """An embedder's output. Each encoder has its own store, since models keep different ones."""

    def __init__(self, embedder: Embedder, window: int, padding: str, device: torch.device, precision: str) -> None:
        self.encoders = [
            _OneEncoder(embedder.only([at]), [config, embedder.rate, window, padding], device, precision)
            for at, config in enumerate(embedder.configs)
        ]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for encoder in self.encoders:
            encoder.store.save()

    def of(self, keys: Sequence[str], waveforms: Waveforms) -> Tensor:
        read: dict[tuple[int, ...], Tensor] = {}

        def once(places: list[int]) -> Tensor:
            if tuple(places) not in read:
                read[tuple(places)] = waveforms(places)
            return read[tuple(places)]

        return torch.cat([encoder.of(keys, once)[0].float() for encoder in self.encoders], 1)
