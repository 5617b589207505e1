"""The three shapes a model takes, built alike for training and for loading."""

import copy
from dataclasses import dataclass, replace
from typing import Any

from torch import Tensor, nn

from earmark.audio.features import Features
from earmark.encoders import Embedder
from earmark.encoders.trained import Trained
from earmark.model.fitted import KernelHead, Projection, Whitening
from earmark.networks import Net, Network
from earmark.networks.ensemble import as_one

Spec = dict[str, Any]


@dataclass
class FrontEnd:
    """A module from waveforms to features of `bands` rows, and the JSON from which it can be built again."""

    module: nn.Module
    bands: int
    spec: Spec

    def new_network(self, network: Network, classes: int) -> Net:
        build = network.build_for_coefficients if self.spec.get("coefficients") else network.build
        return build(self.bands, classes)


def spectral(features: Features, rate: int, window: int) -> FrontEnd:
    fitted = features.fitted(rate, window)
    spec = {"kind": "spectral", "features": fitted.spec(), "coefficients": not fitted.in_decibels}
    return FrontEnd(fitted.build(rate), fitted.rows, spec)


def frozen(embedder: Embedder, projection: Projection, bands: int) -> FrontEnd:
    spec = {"kind": "frozen", "encoders": embedder.configs, "parts": len(projection.parts), "bands": bands}
    return FrontEnd(nn.Sequential(embedder, projection), bands, spec)


def fine_tuned(embedder: Embedder, bands: int) -> FrontEnd:
    """The encoder belongs to the network, so the features are the waveform itself, as one row."""
    return FrontEnd(
        nn.Unflatten(1, (1, -1)), bands, {"kind": "fine-tuned", "encoders": embedder.configs, "bands": bands}
    )


class Encoding(nn.Module):
    """An embedder as the first layer of a network."""

    def __init__(self, embedder: Embedder) -> None:
        super().__init__()
        self.embedder = embedder

    def forward(self, waveforms: Tensor) -> Tensor:
        # Eval mode keeps the pretrained batch-norm statistics, which small batches would spoil.
        return self.embedder.eval()(waveforms[:, 0])[..., None]


def on_encoder(embedder: Embedder, bands: int, net: Net) -> Net:
    return Net(nn.Sequential(Encoding(embedder), nn.BatchNorm1d(bands), net.body), net.head)


def empty_network(front_end: FrontEnd, recipe: Spec, classes: int, embedder: Embedder | None = None) -> Net:
    """What the recipe's method kept. An `embedder` is the first layer of each network."""
    nets = []
    for _ in range(2 if recipe["method"].get("ensemble") else 1):
        net = front_end.new_network(Network.create(recipe["network"]), classes)
        nets.append(on_encoder(copy.deepcopy(embedder), front_end.bands, net) if embedder else net)
    return as_one(nets)


def rebuilt(front: Spec, recipe: Spec, rate: int, window: int, classes: int) -> tuple[FrontEnd, Net]:
    """Empty modules for a saved model's weights."""
    if front["kind"] == "spectral":
        front_end = replace(spectral(Features.create(front["features"]), rate, window), spec=front)
        return front_end, empty_network(front_end, recipe, classes)
    embedder, bands = Embedder(front["encoders"], rate), front["bands"]
    if front["kind"] == "frozen":
        front_end = frozen(embedder, Projection([Whitening() for _ in range(front["parts"])]), bands)
        has_kernel = not recipe["network"] or isinstance(embedder.encoders[0], Trained)
        return front_end, Net(nn.Flatten(), KernelHead()) if has_kernel else empty_network(front_end, recipe, classes)
    front_end = fine_tuned(embedder, bands)
    return front_end, empty_network(front_end, recipe, classes, embedder)
