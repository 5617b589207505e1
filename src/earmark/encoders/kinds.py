"""The encoders that a recipe can name."""

import os
from pathlib import Path
from typing import Any, Literal, Self

import torch
from torch import nn

from earmark.components import Component, setting
from earmark.encoders.base import Config, EncoderNet
from earmark.encoders.external import SUFFIXES, External, describe_file
from earmark.encoders.hub import read_config
from earmark.errors import EarmarkError
from earmark.files import CACHE_FIX, cache_folder, content_digest, replacing
from earmark.limits import MAX_RATE, MAX_WINDOW_SECONDS, MIN_RATE
from earmark.onnx_files import onnx_bytes

RESNET = "microsoft/resnet-50"


class Encoder(Component, axis="encoder"):
    """Something that turns sound into frames or an embedding, at a rate and with a window of its own."""

    weight: float = setting(1.0, "its say beside other encoders, where the labels favour neither", gt=0, le=100)

    def config(self) -> Config:
        """The JSON from which `embedder` builds it, now and when the model is opened."""
        return {"model_type": self.name}

    def load(self, net: EncoderNet) -> None:
        """Give what was built its weights."""

    @classmethod
    def create(cls, spec: object) -> Self:
        """Any other name is a file, a folder or a model on the hub."""
        if isinstance(spec, str | os.PathLike) and (name := str(spec)) not in cls.registry:
            spec = {"name": "file" if Path(name).suffix.lower() in SUFFIXES else "pretrained", "source": name}
        if isinstance(spec, nn.Module):
            raise EarmarkError("A module does not say its rate. Pass earmark.encoders.from_module(module, rate=...).")
        return super().create(spec)


class Pretrained(Encoder, name="pretrained"):
    """A model in the transformers format. A bare name on the Hugging Face hub, or a folder, means this."""

    source: str = setting("openai/whisper-base", "the name or folder")
    rate: int | None = setting(
        None, "for an image network, the rate it is given; unset: the files'", ge=MIN_RATE, le=MAX_RATE
    )

    def config(self) -> Config:
        return read_config(self.source) | ({"heard_at": self.rate} if self.rate else {})

    def load(self, net: EncoderNet) -> None:
        net.load_checked(self.source)

    def spec(self) -> Any:
        return self.source if type(self) is Pretrained and not self.rate and self.weight == 1 else super().spec()


class Picture(Pretrained, name="picture"):
    """An image network that looks at a spectrogram of the whole band, at a chosen time scale."""

    source: str = setting(RESNET, "the name or folder")
    hop_ms: float = setting(10.0, "time between frames", ge=0.05, le=1000)
    bands: int = setting(96, "rows, up to Nyquist", ge=32, le=256)
    scale: Literal["linear", "mel"] = setting("linear", "how the rows are spaced")
    seconds: float = setting(60.0, "it looks at the loudest stretch of this length", ge=0.05, le=MAX_WINDOW_SECONDS)

    def config(self) -> Config:
        return super().config() | {"picture": [self.hop_ms, self.bands, self.scale], "loudest_seconds": self.seconds}


class Rhythm(Encoder, name="rhythm"):
    """The modulation spectrum of sixteen bands' envelopes, from 1 to 1,000 Hz."""


class Ripple(Encoder, name="ripple"):
    """How the log-mel ripples across its bands and in time: harmonics, sweeps, beats and grain."""


class Pitch(Encoder, name="pitch"):
    """The spectrum of the whole window, from 2 Hz to Nyquist."""


class Peak(Encoder, name="peak"):
    """The pitch of whatever stands out from the noise, however brief or faint."""


class FromFile(Encoder, name="file"):
    """An ONNX or TFLite file that takes waveforms, such as BirdNET or Perch. A bare file name means this."""

    source: str = setting("", "the file")
    rate: int | None = setting(None, "the rate that it takes; unset: BirdNET's or Perch's", ge=MIN_RATE, le=MAX_RATE)
    seconds: float | None = setting(None, "its window; unset: the file's own", gt=0, le=MAX_WINDOW_SECONDS)
    output: str | None = setting(None, "the tensor that is the embedding; unset: one so named, or else see the manual")

    def config(self) -> Config:
        return describe_file(Path(self.source), self.rate, self.seconds, self.output)

    def load(self, net: EncoderNet) -> None:
        assert isinstance(net, External)
        net.content.copy_(torch.frombuffer(bytearray(Path(self.source).read_bytes()), dtype=torch.uint8))


def from_module(module: nn.Module, *, rate: int, seconds: float = 1.0) -> FromFile:
    """Your own encoder: waveforms (clips, samples) in, (clips, values) or (clips, frames, values) out.

    It is exported to ONNX, so that a model which uses it holds no code and opens anywhere.
    """
    content = onnx_bytes(module, torch.randn(2, round(rate * seconds)), {0: "clips"}, "embedding")
    with replacing(path := cache_folder("arrays") / f"{content_digest(content)}.onnx", fix=CACHE_FIX) as file:
        file.write(content)
    return FromFile(source=str(path), rate=rate)
