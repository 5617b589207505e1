"""Randomly initialised models of each family, saved as the hub would serve them."""

import zlib

import torch
from helpers import seeded

_TRANSFORMER = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
_SPEECH = _TRANSFORMER | {"conv_dim": [8] * 7, "num_conv_pos_embeddings": 8, "num_conv_pos_embedding_groups": 2}
_WHISPER = {"d_model": 16, "encoder_layers": 2, "encoder_attention_heads": 2, "encoder_ffn_dim": 32}
_CLAP_AUDIO = {"hidden_size": 64, "patch_embeds_hidden_size": 8, "depths": [1] * 4, "num_attention_heads": [1] * 4}
FAMILIES = {
    "whisper": _WHISPER | {"decoder_layers": 1, "decoder_attention_heads": 2, "decoder_ffn_dim": 8},
    "resnet": {"embedding_size": 8, "hidden_sizes": [16, 32, 32, 32], "depths": [1, 2, 1, 1]},
    "wav2vec2": _SPEECH,
    "hubert": _SPEECH,
    "audio-spectrogram-transformer": _TRANSFORMER | {"max_length": 128},
    "clap": {"text_config": _TRANSFORMER | {"vocab_size": 10**5}, "audio_config": _CLAP_AUDIO, "projection_dim": 8},
    "vit": _TRANSFORMER | {"image_size": 64},
    "convnext": {"hidden_sizes": [8, 8, 16, 16], "depths": [1] * 4, "image_size": 64},
}


def save_tiny(family, folder):
    from transformers import AutoConfig, AutoModel

    model = AutoModel.from_config(AutoConfig.for_model(family, **FAMILIES[family]))
    # The library's own draws change between its releases, and would take the tests' accuracies with them.
    for name, weight in model.named_parameters():
        drawn = torch.randn(weight.shape, generator=seeded(zlib.crc32(name.encode())))
        is_scale = weight.ndim == 1 and name.endswith("weight")
        weight.data = drawn / weight[0].numel() ** 0.5 if weight.ndim > 1 else drawn / 10 + is_scale
    model.save_pretrained(folder / family)
    return folder / family
