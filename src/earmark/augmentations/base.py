"""What every augmentation shares."""

from typing import ClassVar, Literal

import torch
from torch import Generator, Tensor

from earmark.components import Component


class Augmentation(Component, axis="augmentation"):
    """Changes each clip of a batch by its own draw from `generator`, keeping shape and device, and never in place.

    `domain` says what it takes: waveforms (clips, samples), or features (clips, bands, frames) in dB.
    """

    domain: ClassVar[Literal["waveform", "features"]] = "waveform"

    def __post_init__(self) -> None:
        lows = [name for name in self.fields() if name.startswith("min_") and f"max_{name[4:]}" in self.fields()]
        self.ordered(*((low, f"max_{low[4:]}") for low in lows))

    def __call__(self, clips: Tensor, *, rate: int, generator: Generator) -> Tensor:
        raise NotImplementedError

    def origins(self, clips: Tensor, size: int, generator: Generator) -> Tensor | None:
        """For one that moves sound in time: where each of `size` moments comes from, (clips, size), by the draws that
        a call would make. Outside the clip is silence. This is how labels move with the audio."""
        return None

    def in_place(self) -> "Augmentation | None":
        """What is left of it without moving sound in time."""
        return self if type(self).origins is Augmentation.origins else None


def draws(low: float, high: float, shape: tuple[int, ...], generator: Generator) -> Tensor:
    """Uniform draws on the generator's device, where reading them makes no other device wait."""
    return low + (high - low) * torch.rand(shape, generator=generator, device=generator.device)


def uniform(low: float, high: float, clips: Tensor, generator: Generator, count: int = 1) -> Tensor:
    """(clips, count) uniform draws, on the clips' device."""
    return draws(low, high, (len(clips), count), generator).to(clips.device, non_blocking=True)


def beside(clips: Tensor, generator: Generator) -> Generator:
    """A generator on the clips' device, for draws too many to copy there."""
    if generator.device.type == clips.device.type:
        return generator
    return Generator(clips.device).manual_seed(
        int(torch.randint(2**62, (), generator=generator, device=generator.device))
    )


def spans(size: int, shares: Tensor, generator: Generator) -> Tensor:
    """A mask (clips, size) of one randomly placed span for each of the `shares` (clips, count) of the size."""
    lengths = (shares * size).round()
    starts = (uniform(0, 1, shares, generator, shares.shape[1]) * (size - lengths + 1)).floor()
    places = torch.arange(size, device=shares.device)
    return ((places >= starts[..., None]) & (places < (starts + lengths)[..., None])).any(1)
