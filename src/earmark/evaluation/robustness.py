"""A classifier's answers when an attack changes the sound's levels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from earmark.attacks import Attack
from earmark.attacks.base import OWN_GUESS
from earmark.audio.spectra import by_loudness, loudness
from earmark.data.sounds import Sound
from earmark.data.windowed import WindowedCorpus
from earmark.hardware import full_precision
from earmark.model.classifier import Classifier
from earmark.networks import Net
from earmark.networks.base import for_prediction
from earmark.progress import track

_SAMPLE = 64
_FRAME_SECONDS = 0.032


def guesses_under_attack(
    original: Classifier, sounds: Sequence[Sound], attack: Attack, device: torch.device
) -> list[int]:
    """Each window is attacked with its clip's true label, and the windows are pooled as in prediction."""
    model = for_prediction(original, device)
    windowed = WindowedCorpus(list(sounds), model.rate, model.window, model.hearing.padding, [False] * len(sounds))
    numbers = {name: number for number, name in enumerate(model.classes)}
    labels = torch.tensor([numbers.get(sound.clip.label, OWN_GUESS) for sound in sounds], device=device)
    every, owners = np.arange(len(windowed.owners)), torch.from_numpy(windowed.owners).to(device)

    def target(rows: np.ndarray[tuple[int, ...], np.dtype[np.int64]]) -> tuple[Net, Tensor, Tensor]:
        """A network, the levels in dB that it takes, and their labels."""
        waveforms = windowed.waveforms(rows.tolist()).to(device)
        if model.front_spec["kind"] == "spectral":
            return model.network, model.front_end(waveforms), labels[owners[rows]]
        body = _FromLevels(model, waveforms)
        return Net(body, model.network.head), body.levels, labels[owners[rows]]

    embeddings = []
    with full_precision(labels):
        size = _SAMPLE if model.front_spec["kind"] == "spectral" else model.batch_size
        attacked = attack.aimed(*target(every[:: max(len(every) // size, 1)][:size]))
        batches = np.array_split(every, -(-len(every) // model.batch_size))
        for network, levels, truth in map(target, track(batches, "Attacking", len(batches))):
            embeddings.append(network.body(attacked(network, levels, truth)).float())
    amplitudes = torch.cat([loudness(windowed.waveforms(rows.tolist())) for rows in batches]).to(device)
    return model.probabilities(by_loudness(torch.cat(embeddings), amplitudes, owners, len(sounds))).argmax(1).tolist()


class _FromLevels(nn.Module):
    """Encoders have front ends of their own. So the attack is on a spectrogram in dB, which is made sound again."""

    def __init__(self, model: Classifier, waveforms: Tensor) -> None:
        super().__init__()
        self.model, self._length = model, waveforms.shape[1]
        size = min(round(_FRAME_SECONDS * model.rate), self._length) // 4 * 4
        self._frames: dict[str, Any] = {
            "n_fft": size,
            "hop_length": size // 4,
            "window": torch.hann_window(size).to(waveforms),
        }
        self._spectra = torch.stft(waveforms, **self._frames, return_complex=True)
        self.levels = 20 * self._spectra.abs().clamp_min(1e-8).log10()

    def forward(self, levels: Tensor) -> Tensor:
        with full_precision(levels):
            changed = self._spectra * 10 ** ((levels - self.levels) / 20)
            waveforms = torch.istft(changed, **self._frames, length=self._length)
        return self.model.embed(waveforms)
