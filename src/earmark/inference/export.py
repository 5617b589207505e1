"""`earmark export`."""

import json
from pathlib import Path

import numpy as np
import torch

from earmark.audio.decode import Samples
from earmark.encoders.external import External
from earmark.errors import EarmarkError
from earmark.files import PathLike
from earmark.inference.graphs import WholeClips, WholeRecordings
from earmark.inference.runner import opened
from earmark.inference.scoring import ClipScorer, FrameScorer, Verdict
from earmark.inference.sources import Stream
from earmark.model.base import Model
from earmark.model.classifier import Classifier
from earmark.model.detector import Detector
from earmark.networks.base import for_prediction
from earmark.onnx_files import onnx_bytes, onnx_session
from earmark.outputs import check_output, write_output

_TOLERANCE = 2e-3


def export(model: Model | PathLike, out: PathLike, *, overwrite: bool = False) -> Path:
    """Write one ONNX file: float32 `waveform` (clips, samples) at the model's rate in, `probabilities` out.

    A classifier's are (clips, classes), and near zero for a sound unlike its training clips. A detector's are (clips,
    frames, classes). The metadata holds `classes` as a JSON list, `sample_rate`, `window` and a detector's `step`.
    The file is checked against the model before it is written.
    """
    out = Path(out)
    if out.suffix.lower() != ".onnx":
        raise EarmarkError(f"The exported file's name must end in .onnx: {out}.")
    check_output(out, overwrite=overwrite)
    model = for_prediction(opened(model), torch.device("cpu")).to(memory_format=torch.contiguous_format)
    assert isinstance(model, Classifier | Detector)
    example = np.random.default_rng(0).normal(size=(2, model.window * 5 // 2)).astype(np.float32)
    example *= np.sin(np.arange(example.shape[1], dtype=np.float32) * 5 / model.window)
    notes = {"classes": json.dumps(model.classes), "sample_rate": model.rate, "window": model.window}
    if isinstance(model, Detector):
        notes["step"] = model.hearing.step
    if any(isinstance(module, External) for module in model.modules()):
        raise EarmarkError("A model whose encoder is an ONNX or TFLite file cannot be exported. Distil it first.")
    graph = WholeRecordings(model) if isinstance(model, Detector) else WholeClips(model)
    content = onnx_bytes(graph, torch.from_numpy(example), {0: "clips", 1: "samples"}, "probabilities", notes)
    gap = float(np.abs(onnx_session(content).run(None, {"waveform": example})[0] - _expected(model, example)).max())
    if not gap <= _TOLERANCE:
        raise EarmarkError(f"The exported graph differs from the model by {gap:.2g}, so {out} was not written.")
    write_output(out, content)
    return out


def _expected(model: Classifier | Detector, example: Samples) -> list[Samples]:
    sounds = (Stream([row]) for row in example)
    if isinstance(model, Detector):
        return [np.concatenate(list(chunks)) for chunks in FrameScorer(model, "cpu").scores(sounds)]
    verdicts = ClipScorer(model, "cpu").clips(sounds)
    return [found.scores for found in verdicts if isinstance(found, Verdict)]
