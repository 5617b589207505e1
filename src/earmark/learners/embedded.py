"""A frozen encoder's features for every window. Raw embeddings are stored, so new labels cost no encoding."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from earmark.data.windowed import WindowedCorpus
from earmark.embeddings.stored import StoredEmbeddings, Waveforms
from earmark.encoders import Embedder
from earmark.files import content_digest
from earmark.jobs.threads import in_threads
from earmark.model.architecture import FrontEnd, frozen
from earmark.model.base import windows_at_once
from earmark.model.fitted import Projection, Whitening
from earmark.progress import track
from earmark.store import Array

_SAMPLE = 3000


class Embedded:
    """The `features` (windows, values, 1) of a corpus, with the projection that was fitted to it.

    `raw` has the parts before that: of every window if they are few, and otherwise of a sample.
    """

    def __init__(self, embedder: Embedder, windowed: WindowedCorpus, device: torch.device, precision: str) -> None:
        self.embedder, self.windowed = embedder, windowed
        self._device = device
        self._batch = windows_at_once("frozen", windowed.window / windowed.rate, device.type == "cuda")
        self._stored = StoredEmbeddings(embedder, windowed.window, windowed.padding, device, precision)
        sizes = [embedder.only([at]).part_sizes(windowed.window) for at in range(len(embedder.configs))]
        self.encoder_of_part = [number for number, own in enumerate(sizes) for _ in own]
        every = np.arange(len(windowed.owners))
        drawn = np.sort(torch.randperm(len(every))[:_SAMPLE].numpy())
        sample = torch.cat(list(self._of_windows(drawn)))
        self.raw = sample.split([size for own in sizes for size in own], 1)
        self.projection = Projection([Whitening().fit(part) for part in self.raw])
        chunks = [sample] if len(drawn) == len(every) else self._of_windows(every)
        self.features = torch.cat([self.projection(chunk) for chunk in chunks])

    @property
    def sizes(self) -> list[int]:
        return [whitening.axes.shape[1] for whitening in self.projection.whitenings]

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
        self.embedder = self.embedder.only(encoders)
        self._stored.encoders = [self._stored.encoders[at] for at in encoders]
        self.encoder_of_part = [encoders.index(self.encoder_of_part[at]) for at in kept]

    def front_end(self) -> FrontEnd:
        return frozen(self.embedder, self.projection, sum(self.sizes))

    def features_of(self, sounds: Tensor) -> Tensor:
        """For windows that are not the corpus's own."""
        keys = [content_digest(sound.numpy().tobytes()) for sound in sounds]
        raw = torch.cat(list(self._in_batches(keys, sounds.__getitem__)))
        return self.projection(raw.to(self.projection.whitenings[0].mean.device))

    def _of_windows(self, windows: Array) -> Iterator[Tensor]:
        keys = list(map(self.windowed.window_key, windows))
        batches = self._in_batches(keys, lambda places: self.windowed.waveforms(windows[places].tolist()))
        return track(batches, "Embedding", -(-len(keys) // self._batch))

    def _in_batches(self, keys: Sequence[str], waveforms: Waveforms) -> Iterator[Tensor]:
        def batch(first: int) -> Tensor:
            some = keys[first : first + self._batch]
            return self._stored.of(some, lambda places: waveforms([first + at for at in places]))

        with self._stored:
            yield from in_threads(batch, range(0, len(keys), self._batch), self._device)
