"""A spectrogram transformer, small enough to learn from few clips."""

from torch import Tensor, nn

from earmark.components import setting
from earmark.networks.base import Net, Network, attended
from earmark.networks.pooling import MeanAndPeak

_HEADS, _FRAMES_IN_A_PATCH, _REACH = 4, 4, 4


class Transformer(Network, name="transformer"):
    """Self-attention among patches of all bands and four frames. A convolution tells each what lies beside it."""

    head_width: int = setting(24, "values in each of the four heads", ge=2, le=256)
    layers: int = setting(3, "attention layers", ge=1, le=24)

    def build(self, bands: int, classes: int) -> Net:
        width = _HEADS * self.head_width
        head = nn.Sequential(nn.Dropout(0.1), nn.Linear(2 * width, classes))
        return Net(nn.Sequential(_Patches(bands, width, self.layers), MeanAndPeak()), head)


class _Patches(nn.Module):
    def __init__(self, bands: int, width: int, layers: int) -> None:
        super().__init__()
        patch = _FRAMES_IN_A_PATCH
        self.embed = nn.Sequential(nn.BatchNorm1d(bands), nn.Conv1d(bands, width, 2 * patch - 1, patch, patch - 1))
        self.places = nn.Conv1d(width, width, 2 * _REACH + 1, padding=_REACH, groups=width)
        self.layers = nn.Sequential(*(_Layer(width) for _ in range(layers)), nn.LayerNorm(width))

    def forward(self, features: Tensor) -> Tensor:
        patches = self.embed(features)
        return self.layers((patches + self.places(patches)).mT).mT


class _Layer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.asking, self.answer = (
            nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width)),
            nn.Linear(width, width),
        )
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )

    def forward(self, patches: Tensor) -> Tensor:
        q, k, v = self.asking(patches).unflatten(2, (3, _HEADS, -1)).permute(2, 0, 3, 1, 4)
        patches = patches + self.answer(attended(q, k, v))
        return patches + self.mlp(patches)
