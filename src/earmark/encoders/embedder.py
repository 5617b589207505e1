"""One embedding for each waveform, from the layers of one or more encoders."""

import copy
from collections.abc import Sequence
from typing import Self

import torch
from torch import Tensor, nn

from earmark.audio.resampling import Resampler
from earmark.audio.spectra import decibels, frame_power, peak_normalised
from earmark.encoders.base import Config, EncoderNet
from earmark.encoders.external import External
from earmark.encoders.image_resnet import ImageResNet
from earmark.encoders.kinds import Encoder
from earmark.encoders.library import Ast, Clap, Image, Wav2Vec2
from earmark.encoders.measures import PeakNet, PitchNet, RhythmNet
from earmark.encoders.ripple import RippleNet
from earmark.encoders.trained import Trained
from earmark.encoders.whisper import Whisper
from earmark.hardware import full_precision

_FAMILIES: dict[str, type[EncoderNet]] = {
    "whisper": Whisper,
    "resnet": ImageResNet,
    "audio-spectrogram-transformer": Ast,
    "clap": Clap,
    "rhythm": RhythmNet,
    "ripple": RippleNet,
    "pitch": PitchNet,
    "peak": PeakNet,
    "file": External,
    "trained": Trained,
    **dict.fromkeys(["wav2vec2", "hubert", "wavlm", "data2vec-audio"], Wav2Vec2),
}
_STEPS_IN_A_STRETCH = 8
_QUIET_DB, _QUIET_SOFTNESS_DB = 35, 4


class Embedder(nn.Module):
    """The mean and deviation over time of each layer, counting only frames that hold sound."""

    def __init__(self, configs: Sequence[Config], rate: int, made: Sequence[EncoderNet] = ()) -> None:
        """Waveforms come at `rate`. An encoder with its own rate is given them at that. The first may be `made`."""
        super().__init__()
        self.configs, self.rate, self.weights = list(configs), rate, [1.0] * len(configs)
        rates = [_family(config).own_rate(config) or rate for config in configs]
        rest = list(zip(configs, rates, strict=True))[len(made) :]
        self.encoders = nn.ModuleList([*made, *(_family(config)(config, own) for config, own in rest)])
        self.resamplers = nn.ModuleList(Resampler(rate, own) for own in rates)
        self._most_samples = [round(c.get("loudest_seconds", 1e6) * own) for c, own in zip(configs, rates, strict=True)]
        self.max_seconds = min(_family(config).max_seconds for config in configs)

    @classmethod
    def pretrained(cls, encoders: Sequence[object], rate: int = 16_000, *, exactly: bool = False) -> Self:
        """For recordings at `rate`. It takes `exactly` that, or else the highest that an encoder has."""
        chosen = [Encoder.create(each) for each in encoders]
        configs = [encoder.config() for encoder in chosen]
        embedder = cls(
            configs, rate if exactly else max(_family(config).own_rate(config) or rate for config in configs)
        )
        for encoder, net in zip(chosen, embedder.encoders, strict=True):
            assert isinstance(net, EncoderNet)
            encoder.load(net)
        embedder.weights = [encoder.weight for encoder in chosen]
        return embedder.eval()

    def only(self, kept: Sequence[int]) -> Self:
        """With some of its encoders, by number. They are shared and not copied."""
        fewer = copy.copy(self)
        fewer._modules = {
            name: nn.ModuleList(getattr(self, name)[at] for at in kept) for name in ("encoders", "resamplers")
        }
        for name in ("configs", "weights", "_most_samples"):
            setattr(fewer, name, [getattr(self, name)[at] for at in kept])
        return fewer

    def parts(self, waveforms: Tensor) -> list[Tensor]:
        """One float32 (clips, values) for each part of each encoder."""
        normalised, pooled = peak_normalised(waveforms), []
        for net, resample, most in zip(self.encoders, self.resamplers, self._most_samples, strict=True):
            heard = _loudest(resample(waveforms if net.hears_level else normalised), most)
            parts = net(heard)
            with full_precision(waveforms):
                counts = {layer.shape[1] for part in parts for layer in part if layer.ndim == 3}
                weights = {frames: _attention(heard, frames) for frames in counts}
                pooled += [torch.cat([_pooled(layer.float(), weights) for layer in part], 1) for part in parts]
        return pooled

    def forward(self, waveforms: Tensor) -> Tensor:
        return torch.cat(self.parts(waveforms), 1)

    @torch.no_grad()
    def part_sizes(self, window: int) -> list[int]:
        silence = next(self.buffers()).new_zeros(1, min(window, self.rate // 2), dtype=torch.float32)
        return [part.shape[1] for part in self.parts(silence)]


def _family(config: Config) -> type[EncoderNet]:
    return _FAMILIES.get(config["model_type"], Image)


def _loudest(waveforms: Tensor, samples: int) -> Tensor:
    if waveforms.shape[1] <= samples:
        return waveforms
    hop = samples // _STEPS_IN_A_STRETCH
    power = frame_power(waveforms[:, : waveforms.shape[1] // hop * hop], waveforms.shape[1] // hop)
    starts = power.unfold(1, _STEPS_IN_A_STRETCH, 1).sum(2).argmax(1, keepdim=True) * hop
    return waveforms.gather(1, (starts + torch.arange(samples, device=starts.device)).clamp_max(waveforms.shape[1] - 1))


def _attention(waveforms: Tensor, frames: int) -> Tensor:
    """Weights (clips, 1, frames) that sum to one and fade out for frames far below the loudest."""
    levels = decibels(frame_power(waveforms, frames))
    weights = torch.sigmoid((levels - levels.amax(1, keepdim=True) + _QUIET_DB) / _QUIET_SOFTNESS_DB)
    return (weights / weights.sum(1, keepdim=True))[:, None]


def _pooled(layer: Tensor, by_frames: dict[int, Tensor]) -> Tensor:
    if layer.ndim == 2:
        return layer
    weights = by_frames[layer.shape[1]]
    mean = weights @ layer
    return torch.cat([mean, (weights @ (layer - mean).square() + 1e-8).sqrt()], 2)[:, 0]
