"""A frozen encoder's features for every window. Raw embeddings are cached, so new labels cost no encoding."""

import hashlib
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager

import torch
from torch import Tensor

from earmark.corpus.synthetic import backgrounds
from earmark.errors import EarmarkError
from earmark.files import CACHE_FIX, cache_folder, fingerprint
from earmark.hardware import autocast, uses_bfloat16
from earmark.model.architecture import FrontEnd, frozen
from earmark.model.classifier import windows_at_once
from earmark.model.fitted import Projection, Whitening
from earmark.networks.base import for_prediction
from earmark.networks.encoders import Embedder
from earmark.progress import track
from earmark.training.material import Material

_VERSION = 1  # raise it whenever an embedder's output changes
_SAMPLE, _CHUNK = 3000, 1024


class EmbeddingCache:
    """Float16 embeddings by the content of their window, in one SQLite file for each embedder and window length."""

    def __init__(self, embedder: Embedder, window: int, device: torch.device, precision: str) -> None:
        weights = hashlib.sha256()
        for value in embedder.state_dict().values():
            weights.update(value.cpu().contiguous().numpy().data)
        name = fingerprint(_VERSION, weights.hexdigest(), window, device.type, uses_bfloat16(device, precision))
        self.path = cache_folder("embeddings") / f"{name}.sqlite"
        self.embedder, self.window, self.device, self.precision = embedder, window, device, precision

    def fill(self, keys: Sequence[str], waveforms: Callable[[list[int]], Tensor]) -> None:
        """Embed those of the windows that are missing; `waveforms` gives windows by their place in `keys`."""
        with self._database() as database:
            places = {key: place for place, key in enumerate(keys)}
            query = "SELECT 1 FROM embeddings WHERE key = ?"
            missing = [place for key, place in places.items() if not database.execute(query, [key]).fetchone()]
            if not missing:
                return
            quick = for_prediction(self.embedder, self.device)
            size = windows_at_once("frozen", self.window / self.embedder.rate, self.device.type == "cuda")
            starts = range(0, len(missing), size)
            with torch.no_grad(), autocast(self.device, self.precision):
                for start in track(starts, "Embedding", len(starts)):
                    batch = missing[start : start + size]
                    vectors = quick(waveforms(batch).to(self.device)).clamp(-6e4, 6e4).half().cpu().numpy()
                    with database:
                        rows = zip((keys[place] for place in batch), map(bytes, vectors), strict=True)
                        database.executemany("INSERT OR IGNORE INTO embeddings VALUES (?, ?)", rows)

    def read(self, keys: Sequence[str]) -> Tensor:
        with self._database() as database:
            blobs = [
                database.execute("SELECT vector FROM embeddings WHERE key = ?", [key]).fetchone()[0] for key in keys
            ]
        return torch.frombuffer(bytearray().join(blobs), dtype=torch.float16).view(len(keys), -1).float()

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=120)) as database:
                database.execute("CREATE TABLE IF NOT EXISTS embeddings (key TEXT PRIMARY KEY, vector BLOB)")
                yield database
        except sqlite3.Error as error:
            raise EarmarkError(f"The cache {self.path} failed: {error}. {CACHE_FIX} Or delete it.") from error


class Embedded:
    """The `features` (windows, values, 1) of some material, with the projection that was fitted to it."""

    def __init__(self, embedder: Embedder, material: Material, device: torch.device, precision: str) -> None:
        self.embedder, self.material = embedder, material
        self._cache = EmbeddingCache(embedder, material.window, device, precision)
        keys = [material.window_key(window) for window in range(len(material.owners))]
        self._cache.fill(keys, material.waveforms)
        sample = self._cache.read([keys[place] for place in torch.randperm(len(keys))[:_SAMPLE].tolist()])
        views = sample.split(embedder.view_sizes(material.window), 1)
        self.projection = Projection([Whitening().fit(view) for view in views])
        self.sizes = [view.axes.shape[1] for view in self.projection.whitenings]
        chunks = (self._cache.read(keys[start : start + _CHUNK]) for start in range(0, len(keys), _CHUNK))
        self.features = torch.cat([self.projection(chunk) for chunk in chunks])

    def weigh(self, weights: Tensor) -> None:
        """Give each view its share of the squared length."""
        for view, part, weight in zip(
            self.projection.whitenings, self.features.split(self.sizes, 1), weights, strict=True
        ):
            view.share = weight.sqrt()
            part.mul_(view.share)

    def front_end(self) -> FrontEnd:
        return frozen(self.embedder, self.projection, sum(self.sizes))

    def background_features(self, device: torch.device) -> Tensor:
        sounds = backgrounds(self.material.rate, self.material.window)
        keys = [hashlib.sha256(sound.data).hexdigest() for sound in sounds]
        self._cache.fill(keys, lambda places: torch.from_numpy(sounds[places]))
        return self.projection(self._cache.read(keys).to(device))
