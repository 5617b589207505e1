"""Encoders that are ONNX or TFLite files. The model keeps the file's bytes among its weights."""

import threading
import weakref
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from earmark.audio.decode import Samples
from earmark.encoders.base import Config, EncoderNet, Parts
from earmark.errors import EarmarkError, needs_extra, unknown
from earmark.onnx_files import onnx_session

SUFFIXES = (".onnx", ".tflite")
_RATES = {144_000: 48_000, 160_000: 32_000}  # by the window: BirdNET's 3 s, and Perch's 5 s
_RUNNERS = threading.local()


class External(EncoderNet):
    """Gives a frame for each of its own windows. They overlap just enough to cover the sound."""

    max_seconds = 60

    def __init__(self, config: Config, rate: int) -> None:
        super().__init__(config, rate)
        self.config = config
        self.content = nn.Buffer(torch.zeros(config["bytes"], dtype=torch.uint8))

    @classmethod
    def own_rate(cls, config: Config) -> int:
        return int(config["rate"])

    def forward(self, waveforms: Tensor) -> Parts:
        size, length = self.config["samples"], waveforms.shape[1]
        starts = torch.linspace(0, max(length - size, 0), -(-(length - size // 10) // size) or 1).long()
        windows = F.pad(waveforms, (0, max(size - length, 0))).unfold(1, size, 1)[:, starts].flatten(0, 1)
        outputs = np.stack([self._run(window[None]) for window in windows.detach().float().cpu().numpy()])
        return [[torch.from_numpy(outputs).to(waveforms).view(len(waveforms), -1, outputs.shape[-1])]]

    def _run(self, window: Samples) -> Samples:
        """A TFLite interpreter serves one thread at a time, so each has its own."""
        own = _RUNNERS.__dict__.setdefault("by_net", weakref.WeakKeyDictionary())
        if self not in own:
            own[self] = self._runner()
        return own[self](window)

    def _runner(self) -> Callable[[Samples], Samples]:
        content, output = self.content.cpu().numpy().tobytes(), self.config["output"]
        if self.config["kind"] == ".onnx":
            session = onnx_session(content)
            return lambda window: session.run([output], {session.get_inputs()[0].name: window})[0]
        interpreter = _interpreter(_with_output(content, output))
        interpreter.resize_tensor_input(
            entry := interpreter.get_input_details()[0]["index"], [1, self.config["samples"]]
        )
        interpreter.allocate_tensors()

        def run(window: Samples) -> Any:
            interpreter.set_tensor(entry, window)
            interpreter.invoke()
            return interpreter.get_tensor(output)

        return run


def describe_file(path: Path, rate: int | None, seconds: float | None, output: str | None) -> Config:
    if not path.is_file():
        raise EarmarkError(f"The encoder {path}: no such file.")
    content, kind = path.read_bytes(), path.suffix.lower()
    try:
        shape, outputs, usual = _onnx_layout(content) if kind == ".onnx" else _tflite_layout(content)
    except EarmarkError:
        raise
    except Exception as error:  # each runtime has error types of its own
        raise EarmarkError(f"The encoder {path} cannot be opened: {error}") from error
    if len(shape) != 2:
        raise EarmarkError(f"The encoder {path} takes {shape}, and earmark gives waveforms (clips, samples).")
    fixed = shape[1] if isinstance(shape[1], int) and shape[1] > 1 else None
    if not (rate := rate or _RATES.get(fixed or 0)):
        raise EarmarkError(
            f'The encoder {path} does not say its rate. Write {{name = "file", source = ..., rate = ...}}.'
        )
    if output is not None and output not in outputs:
        raise unknown("output", output, outputs)
    named = next((name for name in outputs if name.casefold() in ("embedding", "embeddings")), None)
    return {
        "model_type": "file",
        "kind": kind,
        "bytes": len(content),
        "rate": rate,
        "samples": fixed or round(rate * (seconds or 1)),
        "output": outputs[chosen] if (chosen := output or named) else usual,
    }


def _onnx_layout(content: bytes) -> tuple[list[Any], dict[str, Any], Any]:
    session = onnx_session(content)
    names = [each.name for each in session.get_outputs()]
    return session.get_inputs()[0].shape, {name: name for name in names}, names[0]


def _tflite_layout(content: bytes) -> tuple[list[Any], dict[str, Any], Any]:
    """With one output, the embedding is the tensor before it, as in BirdNET."""
    interpreter = _interpreter(content)
    outputs = {each["name"]: each["index"] for each in interpreter.get_output_details()}
    for signature in interpreter.get_signature_list():
        outputs |= {
            name: each["index"]
            for name, each in interpreter.get_signature_runner(signature).get_output_details().items()
        }
    first = interpreter.get_output_details()[0]["index"]
    return interpreter.get_input_details()[0]["shape"].tolist(), outputs, first - (len(set(outputs.values())) == 1)


def _with_output(content: bytes, tensor: int) -> bytes:
    """The fast kernels keep no tensor but the outputs, so an inner one is made the first of those."""
    if tensor in [each["index"] for each in _interpreter(content).get_output_details()]:
        return content
    from ai_edge_litert.schema_py_generated import Model

    Model.GetRootAs(changed := bytearray(content), 0).Subgraphs(0).OutputsAsNumpy()[0] = tensor
    return bytes(changed)


def _interpreter(content: bytes) -> Any:
    if not find_spec("ai_edge_litert"):
        raise needs_extra("A TFLite encoder", "tflite")
    from ai_edge_litert.interpreter import Interpreter

    return Interpreter(model_content=content, num_threads=torch.get_num_threads())
