"""One embedding for each waveform, from the layers of one or more encoders."""

from collections.abc import Sequence
from typing import Self

import torch
from torch import Tensor, nn

from earmark.audio.spectra import decibels, frame_power, peak_normalised
from earmark.errors import EarmarkError
from earmark.hardware import full_precision
from earmark.networks.encoders.base import Config, Encoder
from earmark.networks.encoders.hub import read_config, unavailable
from earmark.networks.encoders.image_resnet import ImageResNet
from earmark.networks.encoders.library import Ast, Clap, Image, Wav2Vec2
from earmark.networks.encoders.whisper import Whisper

_FAMILIES: dict[str, type[Encoder]] = {
    "whisper": Whisper,
    "resnet": ImageResNet,
    "audio-spectrogram-transformer": Ast,
    "clap": Clap,
    **dict.fromkeys(["wav2vec2", "hubert", "wavlm", "data2vec-audio"], Wav2Vec2),
}
_QUIET_DB, _QUIET_SOFTNESS_DB = 35, 4


class Embedder(nn.Module):
    """The mean and deviation over time of each layer, counting only frames that hold sound."""

    def __init__(self, configs: Sequence[Config]) -> None:
        super().__init__()
        families = [_FAMILIES.get(config["model_type"], Image) for config in configs]
        rates = {family.rate for family in families if family.rate} or {16_000}
        if len(rates) > 1:
            raise EarmarkError(f"These encoders need different rates ({sorted(rates)} Hz). Use them one at a time.")
        self.configs, self.rate = list(configs), rates.pop()
        self.max_seconds = min(family.max_seconds for family in families)
        self.encoders = nn.ModuleList(family(c, self.rate) for family, c in zip(families, configs, strict=True))

    @classmethod
    def pretrained(cls, sources: Sequence[str]) -> Self:
        """From names on the Hugging Face hub, or local folders."""
        embedder = cls([read_config(source) for source in sources])
        for encoder, source in zip(embedder.encoders, sources, strict=True):
            assert isinstance(encoder, Encoder)
            try:
                encoder.load_pretrained(source)
            except (KeyError, RuntimeError) as error:
                raise unavailable(source, f"its weights do not match its config: {error}") from None
        return embedder.eval()

    def views(self, waveforms: Tensor) -> list[Tensor]:
        """One float32 (clips, values) for each view of each encoder."""
        waveforms = peak_normalised(waveforms)
        views = [view for encoder in self.encoders for view in encoder(waveforms)]
        with full_precision(waveforms):
            weights = {frames: _attention(waveforms, frames) for frames in {x.shape[1] for v in views for x in v}}
            return [torch.cat([_pooled(x.float(), weights[x.shape[1]]) for x in view], 1) for view in views]

    def forward(self, waveforms: Tensor) -> Tensor:
        return torch.cat(self.views(waveforms), 1)

    @torch.no_grad()
    def view_sizes(self, window: int) -> list[int]:
        silence = next(self.parameters()).new_zeros(1, min(window, self.rate // 2))
        return [view.shape[1] for view in self.views(silence)]


def _attention(waveforms: Tensor, frames: int) -> Tensor:
    """Weights (clips, 1, frames) that sum to one and fade out for frames far below the loudest."""
    levels = decibels(frame_power(waveforms, frames))
    weights = torch.sigmoid((levels - levels.amax(1, keepdim=True) + _QUIET_DB) / _QUIET_SOFTNESS_DB)
    return (weights / weights.sum(1, keepdim=True))[:, None]


def _pooled(layer: Tensor, weights: Tensor) -> Tensor:
    mean = weights @ layer
    return torch.cat([mean, (weights @ (layer - mean).square() + 1e-8).sqrt()], 2)[:, 0]
