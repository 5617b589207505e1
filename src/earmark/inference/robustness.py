"""A model's answers when an attack changes the features that its network sees."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from earmark.attacks import Attack
from earmark.attacks.base import OWN_GUESS
from earmark.audio.spectra import loudness
from earmark.audio.windows import padded, window_starts
from earmark.corpus.cache import Sound
from earmark.hardware import autocast
from earmark.inference.scoring import Scorer
from earmark.progress import track

_SAMPLE = 64


def guesses_under_attack(scorer: Scorer, sounds: Sequence[Sound], attack: Attack) -> list[int]:
    """Each window is attacked with its clip's true label, and the windows are pooled as in prediction."""
    model, device = scorer.model, scorer.device
    numbers = {name: number for number, name in enumerate(model.classes)}
    labels = torch.tensor([numbers.get(sound.clip.label, OWN_GUESS) for sound in sounds], device=device)
    windows = [(row, start) for row, sound in enumerate(sounds) for start in window_starts(sound.length, model.window)]

    def batches(windows: Sequence[tuple[int, int]], size: int) -> Iterator[tuple[Tensor, Tensor]]:
        remaining = iter(windows)
        while part := list(islice(remaining, size)):
            waveforms = np.stack([padded(sounds[row].read(start, model.window), model.window) for row, start in part])
            yield torch.tensor([row for row, _ in part], device=device), torch.from_numpy(waveforms).to(device)

    totals = torch.zeros(len(sounds), len(model.novelty.centre), device=device)
    weights = torch.zeros(len(sounds), device=device)
    with autocast(device, scorer.precision):
        rows, waveforms = next(batches(windows[:: max(len(windows) // _SAMPLE, 1)], _SAMPLE))
        attacked = attack.aimed(model.network, model.front_end(waveforms), labels[rows])
        total = -(-len(windows) // model.batch_size)
        for rows, waveforms in track(batches(windows, model.batch_size), "Attacking", total):
            embeddings = model.network.body(attacked(model.front_end(waveforms), labels[rows]))
            loud = loudness(waveforms)
            totals.index_add_(0, rows, embeddings.float() * loud[:, None])
            weights.index_add_(0, rows, loud)
    return model.probabilities(totals / weights[:, None]).argmax(1).tolist()
