"""Encoders that the transformers library runs. Their front ends are in torch, so that they batch and export."""

import math
import re
import warnings
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from earmark.audio.spectra import MelLevels, power_spectrum
from earmark.encoders.base import Config, EncoderNet, Parts, Photograph, columns, early_and_late
from earmark.encoders.hub import ending_in, read_weights, unavailable
from earmark.errors import EarmarkError
from earmark.hardware import full_precision

_AUDIOSET = {"mean": -4.2677393, "std": 4.5689974, "do_normalize": True}
_UNUSED = re.compile("masked_spec_embed|pooler|text_|projection_layer|mask_token|num_batches")
# CLAP's text tower is four times its audio one and is thrown away, so the least possible one is built.
_NO_TEXT = {"vocab_size": 2, "hidden_size": 1, "num_attention_heads": 1, "num_hidden_layers": 1}


class _Library(EncoderNet):
    def __init__(self, config: Config, rate: int) -> None:
        from transformers import CONFIG_MAPPING, MODEL_MAPPING, AutoModel

        super().__init__(config, rate)
        if config["model_type"] not in CONFIG_MAPPING or CONFIG_MAPPING[config["model_type"]] not in MODEL_MAPPING:
            raise EarmarkError(f"transformers cannot build {config['model_type']!r}, and earmark runs no remote code.")
        # A config may name an attention kernel to fetch from the hub: that is code, so the choice is not left to it.
        plain = {key: value for key, value in config.items() if "implementation" not in key and key != "auto_map"}
        settings = CONFIG_MAPPING[config["model_type"]].from_dict(plain)
        model = AutoModel.from_config(
            settings, dtype=torch.float32, attn_implementation="eager", trust_remote_code=False
        )
        self.model = self.kept(model)

    def kept(self, model: Any) -> Any:
        """The part of the library's model that hears."""
        return model

    def load_pretrained(self, source: str) -> None:
        from transformers import AutoModel
        from transformers.utils import logging

        logging.set_verbosity_error()
        logging.disable_progress_bar()
        options = {"attn_implementation": "eager", "trust_remote_code": False, "output_loading_info": True}
        try:
            model, report = AutoModel.from_pretrained(source, **options)
        except OSError as error:
            raise unavailable(source, error) from error
        # The library makes up what it does not find, as when every name in the file has a prefix.
        if missing := [name for name in report["missing_keys"] if not _UNUSED.search(name)]:
            saved = read_weights(source)
            model.load_state_dict({name: ending_in(name, saved) for name in missing}, strict=False)
        self.model.load_state_dict(self.kept(model).state_dict())


class Wav2Vec2(_Library):
    """wav2vec2, HuBERT and their kin, on the standardised waveform."""

    def kept(self, model: Any) -> Any:
        model.config.layerdrop, model.config.apply_spec_augment = 0.0, False
        if hasattr(model, "masked_spec_embed"):  # unused here, and left uninitialised by checkpoints that lack it
            nn.init.zeros_(model.masked_spec_embed)
        return model

    def forward(self, waveforms: Tensor) -> Parts:
        standardised = F.layer_norm(waveforms, waveforms.shape[1:], eps=1e-7)
        return early_and_late(list(self.model(standardised, output_hidden_states=True).hidden_states[1:]))


class Ast(_Library):
    """The Audio Spectrogram Transformer, on Kaldi's filter store with its own scaling, or else AudioSet's."""

    max_seconds = 10.24

    def __init__(self, config: Config, rate: int) -> None:
        from transformers.audio_utils import mel_filter_bank

        super().__init__(config, rate)
        bands, scaling = self.model.config.num_mel_bins, _AUDIOSET | config.get("preprocessor", {})
        self.mean = float(scaling["mean"] if scaling["do_normalize"] else 0)
        self.deviation = float(scaling["std"] if scaling["do_normalize"] else 0.5)
        with warnings.catch_warnings(action="ignore"):  # AST was trained with one empty band
            filters = mel_filter_bank(
                257, bands, 20, rate / 2, rate, mel_scale="kaldi", triangularize_in_mel_space=True
            )
        self.filters = nn.Buffer(torch.tensor(filters, dtype=torch.float32), persistent=False)
        self.taper = nn.Buffer(torch.hann_window(400, periodic=False), persistent=False)

    def filter_bank(self, waveforms: Tensor) -> Tensor:
        with full_precision(waveforms):
            frames = waveforms.unfold(1, 400, 160)
            frames = frames - frames.mean(2, keepdim=True)
            frames = frames - 0.97 * torch.cat([frames[..., :1], frames[..., :-1]], 2)
            levels = (power_spectrum(frames * self.taper, 512) @ self.filters).clamp_min(2**-23).log()
        return (F.pad(levels, (0, 0, 0, self.model.config.max_length - levels.shape[1])) - self.mean) / (
            2 * self.deviation
        )

    def forward(self, waveforms: Tensor) -> Parts:
        config = self.model.config
        rows = (config.num_mel_bins - config.patch_size) // config.frequency_stride + 1
        heard = max(waveforms.shape[1] // (160 * config.time_stride), 1)
        layers = self.model(self.filter_bank(waveforms), output_hidden_states=True).hidden_states[1:]
        return early_and_late([layer[:, 2:].unflatten(1, (rows, -1))[:, :, :heard].mean(1) for layer in layers])


class Clap(_Library):
    """CLAP's audio tower, on the clip repeated to fill 10 s."""

    rate = 48_000
    max_seconds = 10

    def __init__(self, config: Config, rate: int) -> None:
        from transformers.audio_utils import mel_filter_bank

        super().__init__(config | {"text_config": _NO_TEXT}, rate)
        bands, self.fused = self.model.config.num_mel_bins, self.model.config.enable_fusion
        scale = {"norm": None, "mel_scale": "htk"} if self.fused else {"norm": "slaney", "mel_scale": "slaney"}
        self.levels = MelLevels(rate, 1024, 480, bands)
        self.levels.use_filters(torch.tensor(mel_filter_bank(513, bands, 50, 14_000, rate, **scale)).float())

    def kept(self, model: Any) -> Any:
        return model.audio_model

    def log_mel(self, waveforms: Tensor) -> Tensor:
        full, size = 480_000, waveforms.shape[1]
        return self.levels(F.pad(waveforms.repeat(1, full // size), (0, full % size))).mT[:, None]

    def forward(self, waveforms: Tensor) -> Parts:
        levels = self.log_mel(waveforms).repeat(1, 4 if self.fused else 1, 1, 1)
        is_longer = torch.zeros_like(waveforms[:, :1], dtype=torch.bool)
        return [[self.model(levels, is_longer=is_longer).pooler_output[:, None]]]


class Image(_Library):
    """Any other image network on the log-mel: the middle layers of a convolutional one or a vision transformer."""

    rate = None

    def __init__(self, config: Config, rate: int) -> None:
        super().__init__(config, rate)
        if self.model.main_input_name != "pixel_values":
            raise EarmarkError(
                f"A {config['model_type']!r} model cannot be an encoder. "
                "Use Whisper, wav2vec2, HuBERT, AST, CLAP or an image network."
            )
        self.picture = Photograph(config, rate)

    def forward(self, waveforms: Tensor) -> Parts:
        size = getattr(self.model.config, "image_size", 224)
        side = size if self.model.config.model_type != "dinov2" else 224  # DINOv2 takes any size; its own is costly
        pictures = F.interpolate(self.picture(waveforms), side, mode="bilinear")
        layers = self.model(pictures, output_hidden_states=True).hidden_states
        return [[columns(_as_maps(layers[len(layers) * quarter // 4])) for quarter in (2, 3)]]


def _as_maps(layer: Tensor) -> Tensor:
    """A transformer's patch tokens back on their grid, less the class tokens in front."""
    if layer.ndim == 4:
        return layer
    side = math.isqrt(layer.shape[1])
    return F.layer_norm(layer[:, -side * side :], layer.shape[-1:]).mT.unflatten(2, (side, side))
