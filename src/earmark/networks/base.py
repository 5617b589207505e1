"""What every network shares."""

import copy
import hashlib

import torch
from torch import Tensor, nn

from earmark.components import Component
from earmark.errors import EarmarkError
from earmark.hardware import full_precision
from earmark.networks import winograd
from earmark.networks.pooling import Pooling


class Net(nn.Module):
    """A `body` that makes one embedding per clip, and a `head` that turns embeddings into float32 logits."""

    def __init__(self, body: nn.Module, head: nn.Module) -> None:
        super().__init__()
        self.body, self.head = body, head

    def forward(self, features: Tensor) -> Tensor:
        embeddings = self.body(features).float()
        with full_precision(embeddings):
            return self.head(embeddings)


class FrameNet(nn.Module):
    """A network with its pooling left out: logits (clips, `frames`, classes), stretched from its own hop."""

    def __init__(self, net: Net, frames: int) -> None:
        super().__init__()
        stages = [module for module in net.modules() if isinstance(module, Pooling)]
        if not stages:
            raise EarmarkError("To score frames, a network must pool time with earmark.networks.pooling.Pooling.")
        for stage in stages:
            stage.keeps_frames = True
        self.net, self.frames = net, frames

    def forward(self, features: Tensor, _waveforms: Tensor | None = None) -> Tensor:
        return stretched(self.net(features), self.frames)


def stretched(values: Tensor, frames: int) -> Tensor:
    """(clips, any frames, values) at another hop."""
    return values if values.shape[1] == frames else nn.functional.interpolate(values.mT, frames, mode="linear").mT


class Network(Component, axis="network"):
    """The settings of a network."""

    def build(self, bands: int, classes: int) -> Net:
        """A newly initialised network for features (clips, `bands`, any number of frames)."""
        raise NotImplementedError

    def build_for_coefficients(self, rows: int, classes: int) -> Net:
        """The same for features that are not levels in dB. Only a network that assumes a scale need differ."""
        return self.build(rows, classes)


class AsImage(nn.Module):
    """(clips, bands, frames) as one-channel pictures whose strides make convolutions run channels-last."""

    def forward(self, features: Tensor) -> Tensor:
        return features.contiguous().unsqueeze(-1).permute(0, 3, 1, 2)


class _Conv(nn.Conv2d):
    def forward(self, maps: Tensor) -> Tensor:
        if (self.kernel_size, self.stride, self.groups) == ((3, 3), (1, 1), 1) and winograd.is_faster(maps):
            convolved = winograd.Convolution.apply(maps, self.weight)
            return convolved if self.bias is None else convolved.add_(self.bias[:, None, None])
        # Striding over a single frame changes nothing, but makes oneDNN's bfloat16 weight gradients wrong.
        stride = (self.stride[0], 1) if maps.shape[3] == 1 else self.stride
        return nn.functional.conv2d(maps, self.weight, self.bias, stride, self.padding, groups=self.groups)


def conv_bn(
    inputs: int, outputs: int, size: int = 3, stride: int | tuple[int, int] = 1, groups: int = 1
) -> nn.Sequential:
    convolution = _Conv(inputs, outputs, size, stride, size // 2, groups=groups, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


def attended(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """From (clips, heads, frames, values) to (clips, frames, heads x values)."""
    if q.is_cpu and q.dtype == torch.bfloat16:  # where torch's fused kernel takes nearly twice as long
        mixed = (q * q.shape[3] ** -0.5 @ k.mT).softmax(3) @ v
    else:
        mixed = nn.functional.scaled_dot_product_attention(q, k, v)
    return mixed.transpose(1, 2).flatten(2)


def weights_digest(module: nn.Module) -> str:
    digest = hashlib.sha256()
    for value in module.state_dict().values():
        digest.update(value.cpu().contiguous().numpy().data)
    return digest.hexdigest()


def for_prediction[M: nn.Module](module: M, device: torch.device, without: nn.Module | None = None) -> M:
    """A frozen, channels-last copy with each batch-norm merged into its convolution. Other weights are shared."""
    shared = {id(weight): nn.Parameter(weight.data, requires_grad=False) for weight in module.parameters()}
    buffers = {id(buffer): buffer for buffer in module.buffers()}
    quick = copy.deepcopy(module, {**shared, **buffers, **({id(without): nn.Identity()} if without else {})}).eval()
    for pair in list(quick.modules()):
        if isinstance(pair, nn.Sequential) and list(map(type, pair)) == [_Conv, nn.BatchNorm2d]:
            pair[0], pair[1] = nn.utils.fuse_conv_bn_eval(*pair), nn.Identity()
    return quick.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
