"""The three shapes a model takes, built alike for training and for loading."""

from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from earmark.audio.features import Features
from earmark.model.fitted import KernelHead, Projection, Whitening
from earmark.networks import Net, Network
from earmark.networks.encoders import Embedder

Spec = dict[str, Any]


@dataclass
class FrontEnd:
    """A module from waveforms to features of `bands` rows, and the JSON from which it can be built again."""

    module: nn.Module
    bands: int
    spec: Spec


def spectral(features: Features, rate: int, window: int) -> FrontEnd:
    fitted = features.fitted(rate, window)
    return FrontEnd(fitted.build(rate), fitted.rows, {"kind": "spectral", "features": fitted.spec()})


def frozen(embedder: Embedder, projection: Projection, bands: int) -> FrontEnd:
    spec = {"kind": "frozen", "encoders": embedder.configs, "views": len(projection.views), "bands": bands}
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


def rebuilt(front: Spec, network: Spec | None, rate: int, window: int, classes: int) -> tuple[FrontEnd, Net]:
    """Empty modules for a saved model's weights."""

    def net(bands: int) -> Net:
        return Network.create(network).build(bands, classes) if network else Net(nn.Flatten(), KernelHead())

    if front["kind"] == "spectral":
        front_end = spectral(Features.create(front["features"]), rate, window)
        return front_end, net(front_end.bands)
    embedder, bands = Embedder(front["encoders"]), front["bands"]
    if front["kind"] == "frozen":
        return frozen(embedder, Projection([Whitening() for _ in range(front["views"])]), bands), net(bands)
    return fine_tuned(embedder, bands), on_encoder(embedder, bands, net(bands))
