"""A frozen encoder's features for every window. Raw embeddings are stored, so new labels cost no encoding."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor

from earmark.data.windowed import WindowedCorpus
from earmark.encoders import Embedder
from earmark.files import content_digest, fingerprint
from earmark.hardware import autocast, uses_bfloat16
from earmark.model.architecture import FrontEnd, frozen
from earmark.model.base import windows_at_once
from earmark.model.fitted import Projection, Whitening
from earmark.networks.base import for_prediction
from earmark.progress import track
from earmark.store import Array, Store

_SAMPLE, _SAMPLES_IN_A_CHUNK = 3000, 2**25


class RawEmbeddings:
    """One encoder's float16 embeddings, by the content of their window."""

    def __init__(self, embedder: Embedder, window: int, device: torch.device, precision: str) -> None:
        name = fingerprint(embedder.fingerprint(), window, device.type, uses_bfloat16(device, precision))
        self.embedder, self._store, self._device, self._precision = (
            embedder,
            Store("embeddings", name),
            device,
            precision,
        )
        self._batch = windows_at_once("frozen", window / embedder.rate, device.type == "cuda")
        self.sizes = embedder.part_sizes(window)

    def of(self, keys: Sequence[str], waveforms: Callable[[list[int]], Tensor]) -> Tensor:
        """`waveforms` gives windows by their place in `keys`."""

        def make(places: list[int]) -> Iterator[Array]:
            for start in range(0, len(places), self._batch):
                with torch.no_grad(), autocast(self._device, self._precision):
                    vectors = self._quick(waveforms(places[start : start + self._batch]).to(self._device))
                yield from vectors.clamp(-6e4, 6e4).half().cpu().numpy()

        return torch.from_numpy(np.stack(list(self._store.each(keys, make))))

    @cached_property
    def _quick(self) -> Embedder:
        return for_prediction(self.embedder, self._device)


class Embedded:
    """The `features` (windows, values, 1) of a corpus, with the projection that was fitted to it.

    `raw` has the parts before that: of every window if they are few, and otherwise of a sample.
    """

    def __init__(self, embedder: Embedder, windowed: WindowedCorpus, device: torch.device, precision: str) -> None:
        self.embedder, self.windowed = embedder, windowed
        numbers = range(len(embedder.configs))
        self._encoders = [RawEmbeddings(embedder.only([at]), windowed.window, device, precision) for at in numbers]
        every = np.arange(len(windowed.owners))
        drawn = np.sort(torch.randperm(len(every))[:_SAMPLE].numpy())
        sample = torch.cat(list(self._in_chunks(drawn))).float()
        self.raw = sample.split([size for encoder in self._encoders for size in encoder.sizes], 1)
        self.projection = Projection([Whitening().fit(part) for part in self.raw])
        chunks = [sample] if len(drawn) == len(every) else self._in_chunks(every)
        self.features = torch.cat([self.projection(chunk) for chunk in chunks])

    @property
    def sizes(self) -> list[int]:
        return [whitening.axes.shape[1] for whitening in self.projection.whitenings]

    @property
    def encoder_of_part(self) -> list[int]:
        return [number for number, encoder in enumerate(self._encoders) for _ in encoder.sizes]

    @property
    def priors(self) -> Tensor:
        """Each part's weight before the labels speak."""
        return torch.tensor(self.embedder.weights)[self.encoder_of_part]

    def weigh(self, weights: Tensor, encoders: Sequence[int]) -> None:
        """Keep only some encoders, and give each of their parts its share of the squared length."""
        kept = [at for at, number in enumerate(self.encoder_of_part) if number in encoders]
        shares, parts = (weights / weights[kept].sum()).sqrt(), self.features.split(self.sizes, 1)
        for whitening, share in zip(self.projection.whitenings, shares, strict=True):
            whitening.share = share.clone()
        self.features = torch.cat([parts[at] * shares[at] for at in kept], 1)
        self.projection = Projection([self.projection.whitenings[at] for at in kept])
        self.embedder, self._encoders = self.embedder.only(encoders), [self._encoders[at] for at in encoders]

    def front_end(self) -> FrontEnd:
        return frozen(self.embedder, self.projection, sum(self.sizes))

    def features_of(self, sounds: Tensor) -> Tensor:
        """For windows that are not the corpus's own."""
        keys = [content_digest(sound.numpy().tobytes()) for sound in sounds]
        raw = torch.cat([encoder.of(keys, lambda places: sounds[places]) for encoder in self._encoders], 1)
        return self.projection(raw.to(self.projection.whitenings[0].mean.device))

    def _in_chunks(self, windows: Array) -> Iterator[Tensor]:
        """All encoders take a chunk in turn, while its samples are at hand."""
        windowed = self.windowed
        chunks = np.array_split(windows, -(-len(windows) * windowed.window // _SAMPLES_IN_A_CHUNK))
        for chunk in track(chunks, "Embedding", len(chunks)):
            keys, waveforms = list(map(windowed.window_key, chunk)), partial(_waveforms, windowed, chunk)
            yield torch.cat([encoder.of(keys, waveforms) for encoder in self._encoders], 1)


def _waveforms(windowed: WindowedCorpus, windows: Array, places: list[int]) -> Tensor:
    return windowed.waveforms(windows[places].tolist())
