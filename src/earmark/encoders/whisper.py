"""Whisper's encoder, run on a clip's own length.

The transformers class insists on 30 s of input, and importing it takes longer than predicting a clip.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from earmark.audio.spectra import MelLevels
from earmark.encoders.base import Config, EncoderNet, Parts, early_and_late
from earmark.encoders.hub import read_weights
from earmark.networks.base import attended


class Whisper(EncoderNet):
    def __init__(self, config: Config, rate: int) -> None:
        super().__init__(config, rate)
        width, bands = config["d_model"], config["num_mel_bins"]
        self.levels = MelLevels(rate, 400, 160, bands, slaney=True)
        self.conv1, self.conv2 = nn.Conv1d(bands, width, 3, padding=1), nn.Conv1d(width, width, 3, 2, 1)
        self.positions = nn.Buffer(torch.zeros(config["max_source_positions"], width))
        self.layers = nn.ModuleList(
            _Layer(width, config["encoder_attention_heads"], config["encoder_ffn_dim"])
            for _ in range(config["encoder_layers"])
        )

    def load_pretrained(self, source: str) -> None:
        weights = {name.split("encoder.", 1)[1]: value for name, value in read_weights(source, "encoder.").items()}
        weights["positions"] = weights["embed_positions.weight"]
        self.load_state_dict({name: weights[name.replace("attention", "self_attn")] for name in self.state_dict()})

    def forward(self, waveforms: Tensor) -> Parts:
        return early_and_late(self.hidden_states(waveforms / 2))

    def hidden_states(self, waveforms: Tensor) -> list[Tensor]:
        levels = self.levels(waveforms)[..., :-1]
        levels = torch.maximum(levels, levels.amax((1, 2), keepdim=True) - 80) / 40 + 1
        frames = F.gelu(self.conv2(F.gelu(self.conv1(levels)))).mT.contiguous()
        states = [frames + self.positions[: frames.shape[1]].to(frames.dtype)]
        for layer in self.layers:
            states.append(layer(states[-1]))
        return states[1:]


class _Attention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.q_proj, self.v_proj, self.out_proj = (nn.Linear(width, width) for _ in range(3))
        self.k_proj = nn.Linear(width, width, bias=False)

    def forward(self, frames: Tensor) -> Tensor:
        parts = self.q_proj, self.k_proj, self.v_proj
        q, k, v = (part(frames).unflatten(2, (self.heads, -1)).transpose(1, 2) for part in parts)
        return self.out_proj(attended(q, k, v))


class _Layer(nn.Module):
    def __init__(self, width: int, heads: int, hidden: int) -> None:
        super().__init__()
        self.attention_layer_norm, self.attention = nn.LayerNorm(width), _Attention(width, heads)
        self.final_layer_norm = nn.LayerNorm(width)
        self.fc1, self.fc2 = nn.Linear(width, hidden), nn.Linear(hidden, width)

    def forward(self, frames: Tensor) -> Tensor:
        frames = frames + self.attention(self.attention_layer_norm(frames))
        return frames + self.fc2(F.gelu(self.fc1(self.final_layer_norm(frames))))
