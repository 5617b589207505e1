"""Wide and standard residual networks."""

from collections.abc import Sequence
from typing import ClassVar

from torch import Tensor, nn

from earmark.components import added_setting
from earmark.networks.base import AsImage, Net, Network, conv_bn
from earmark.networks.pooling import Attention, Pooling


class Block(nn.Module):
    """A post-activation residual block: two 3x3 convolutions, or a 1x1, 3x3, 1x1 bottleneck."""

    def __init__(self, inputs: int, outputs: int, stride: int, *, bottleneck: bool) -> None:
        super().__init__()
        if bottleneck:
            inner = outputs // 4
            layers = [conv_bn(inputs, inner, 1), conv_bn(inner, inner, 3, stride), conv_bn(inner, outputs, 1)]
        else:
            layers = [conv_bn(inputs, outputs, 3, stride), conv_bn(outputs, outputs)]
        self.layer = nn.ModuleList(layers)
        self.shortcut = nn.Identity() if (inputs, stride) == (outputs, 1) else conv_bn(inputs, outputs, 1, stride)

    def forward(self, maps: Tensor) -> Tensor:
        branch = self.layer[0](maps)
        for layer in list(self.layer)[1:]:
            branch = layer(branch.relu_())
        return branch.add_(self.shortcut(maps)).relu_()


def stem(inputs: int, outputs: int, size: int, stride: int) -> nn.Sequential:
    """Pooling before the ReLU gives the same values as after it, for a quarter of the work."""
    return nn.Sequential(conv_bn(inputs, outputs, size, stride), nn.MaxPool2d(3, 2, 1), nn.ReLU())


def stages(inputs: int, widths: Sequence[int], depths: Sequence[int], *, bottleneck: bool) -> list[nn.Sequential]:
    groups = []
    for number, (width, depth) in enumerate(zip(widths, depths, strict=True)):
        first = Block(inputs, width, 2 if number else 1, bottleneck=bottleneck)
        rest = [Block(width, width, 1, bottleneck=bottleneck) for _ in range(depth - 1)]
        groups.append(nn.Sequential(first, *rest))
        inputs = width
    return groups


class _Residual(Network):
    stem_shape: ClassVar[tuple[int, int, int]] = 64, 7, 2  # channels, size, stride
    widths: ClassVar[tuple[int, ...]] = 64, 128, 256, 512
    depths: ClassVar[tuple[int, ...]] = 3, 4, 6, 3
    bottleneck: ClassVar[bool] = False
    attention: bool = added_setting(False, "pool over time by learnt attention")

    def build(self, bands: int, classes: int) -> Net:
        groups = stages(self.stem_shape[0], self.widths, self.depths, bottleneck=self.bottleneck)
        pooling = Attention(self.widths[-1]) if self.attention else Pooling()
        body = nn.Sequential(AsImage(), stem(1, *self.stem_shape), *groups, pooling)
        for layer in body.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")
        return Net(body, nn.Linear(self.widths[-1], classes))


class Wrn28x2(_Residual, name="wrn28-2"):
    """The papers' Wide ResNet: 28 layers of 32 to 128 channels."""

    stem_shape, widths, depths = (32, 3, 1), (32, 64, 128), (4, 4, 4)


class Wrn28x4(Wrn28x2, name="wrn28-4"):
    """The Wide ResNet with 64 to 256 channels."""

    stem_shape, widths = (64, 3, 1), (64, 128, 256)


class Wrn28x8(Wrn28x2, name="wrn28-8"):
    """The Wide ResNet with 128 to 512 channels."""

    stem_shape, widths = (128, 3, 1), (128, 256, 512)


class ResNet18(_Residual, name="resnet18"):
    """The standard ResNet-18, on one channel."""

    depths = 2, 2, 2, 2


class ResNet34(_Residual, name="resnet34"):
    """The standard ResNet-34, on one channel."""


class ResNet50(_Residual, name="resnet50"):
    """The standard ResNet-50, on one channel."""

    widths, bottleneck = (256, 512, 1024, 2048), True
