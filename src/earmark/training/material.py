"""A corpus made ready to learn from: decoded at one rate, and cut into windows of one length."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from earmark.audio.windows import window_starts
from earmark.corpus.cache import Sound, decode
from earmark.corpus.clips import Corpus, classes_of
from earmark.corpus.framing import choose_rate, choose_seconds, cut_recordings
from earmark.errors import EarmarkError
from earmark.networks.encoders import Embedder
from earmark.progress import count, log
from earmark.training.recipe import Recipe

UNLABELLED = -1


@dataclass
class Material:
    """Clip `i` has the windows `firsts[i]` up to `firsts[i + 1]`; window `w` is `starts[w]` into clip `owners[w]`."""

    sounds: list[Sound]
    rate: int
    window: int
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

    def waveforms(self, windows: Sequence[int]) -> Tensor:
        """Read windows from the cache on disk."""
        out = np.zeros((len(windows), self.window), np.float32)
        for row, window in zip(out, windows, strict=True):
            samples = self.sounds[self.owners[window]].read(self.starts[window], self.window)
            row[: len(samples)] = samples
        return torch.from_numpy(out)

    def window_key(self, window: int) -> str:
        sound, start = self.sounds[self.owners[window]], self.starts[window]
        return f"{sound.digest}:{sound.offset + start}+{min(sound.length - start, self.window)}"


def prepare(corpus: Corpus, recipe: Recipe, embedder: Embedder | None) -> Material:
    """Choose what the recipe leaves open, from this corpus alone, and say what was chosen."""
    if embedder and recipe.rate not in (None, embedder.rate):
        raise EarmarkError(f"The encoder hears at {embedder.rate} Hz, so rate = {recipe.rate} cannot be used with it.")
    rate = embedder.rate if embedder else recipe.rate or choose_rate(corpus, recipe.max_rate)
    whole = decode(corpus, rate)
    seconds = recipe.clip_seconds or choose_seconds(whole)
    if embedder and seconds > embedder.max_seconds:
        raise EarmarkError(f"The encoder hears at most {embedder.max_seconds:g} s at once. Lower clip_seconds.")
    window = round(seconds * rate)
    sounds, originals = cut_recordings(whole, window), set(map(id, whole))
    material = Material(sounds, rate, window, [id(sound) not in originals for sound in sounds])
    labelled = int((material.labels != UNLABELLED).sum())
    log.info(
        "%s in %s, and %s unlabelled. Using windows of %g s at %d Hz.",
        *(count(labelled, "labelled clip"), count(len(material.classes), "class"), f"{len(sounds) - labelled:,}"),
        *(seconds, rate),
    )
    return material
