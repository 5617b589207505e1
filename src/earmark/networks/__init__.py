"""Networks from features (clips, bands, frames) to logits. Importing this registers them."""

from earmark.networks import compact, dilated, efficientnet, mlp, mobilenet, raw, resnet, transformer, vgg
from earmark.networks.base import Net, Network

__all__ = [
    "Net",
    "Network",
    "compact",
    "dilated",
    "efficientnet",
    "mlp",
    "mobilenet",
    "raw",
    "resnet",
    "transformer",
    "vgg",
]
