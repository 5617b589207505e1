"""`earmark export`."""

import json
import logging
import warnings
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from earmark.audio.spectra import loudness
from earmark.audio.windows import clip_slack
from earmark.errors import EarmarkError
from earmark.files import PathLike, write_file
from earmark.inference.scoring import Model, Scorer, Verdict
from earmark.model.classifier import Classifier

_TOLERANCE = 1e-3


class _WholeClips(nn.Module):
    """The windows of `window_starts` and the pooling of `Scorer.clips`, as one graph for clips of any length."""

    def __init__(self, model: Classifier) -> None:
        super().__init__()
        self.model = model

    def forward(self, waveform: Tensor) -> Tensor:
        (clips, size), window = waveform.shape, self.model.window
        count = torch.sym_max((size - clip_slack(window) + window - 1) // window, 1)
        starts = (torch.arange(count) * window).clamp_max(torch.full((), size - window).clamp_min(0))
        windows = F.pad(waveform, (0, window))[:, starts[:, None] + torch.arange(window)].reshape(-1, window)
        weights, embeddings = loudness(windows).reshape(clips, count, 1), self.model.embed(windows)
        by_clip = embeddings.reshape(clips, count, embeddings.shape[1])
        return self.model.probabilities((by_clip * (weights / weights.sum(1, keepdim=True))).sum(1))


def export(model: Model, out: PathLike) -> Path:
    """Write one ONNX file: float32 `waveform` (clips, samples) at the model's rate in, `probabilities` out.

    Its metadata holds `classes` as a JSON list, `sample_rate` and `window`. It is run once before it is written.
    """
    out = Path(out)
    if out.suffix.lower() != ".onnx":
        raise EarmarkError(f"The exported file's name must end in .onnx: {out}.")
    if not all(map(find_spec, ["onnx", "onnxscript", "onnxruntime"])):
        raise EarmarkError('Export needs the onnx extra. In earmark\'s folder, run: pip install ".[onnx]"')
    import onnx
    import onnxruntime
    import onnxscript

    scorer = Scorer(model, "cpu")
    classifier = scorer.model.to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    example = np.random.default_rng(0).normal(size=(2, classifier.window * 5 // 2)).astype(np.float32)
    example *= np.sin(np.arange(example.shape[1], dtype=np.float32) * 5 / classifier.window)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            _WholeClips(classifier).eval(),
            (torch.from_numpy(example),),
            input_names=["waveform"],
            output_names=["probabilities"],
            dynamic_shapes=[{0: "clips", 1: "samples"}],
            optimize=False,  # its rewrites take tiny constants for zero, and silence then gives NaN
            verbose=False,
        )
    assert program
    onnxscript.optimizer.fold_constants(program.model)
    onnxscript.optimizer.remove_unused_nodes(program.model)
    graph = program.model_proto
    for node in graph.graph.node:
        node.ClearField("metadata_props")  # stack traces, with the paths of the machine that exported
    notes = {"classes": json.dumps(classifier.classes), "sample_rate": classifier.rate, "window": classifier.window}
    onnx.helper.set_model_props(graph, {key: str(value) for key, value in notes.items()})
    content = graph.SerializeToString()

    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    expected = [found.probabilities for found in scorer.clips([row] for row in example) if isinstance(found, Verdict)]
    gap = float(np.abs(session.run(None, {"waveform": example})[0] - expected).max())
    if not gap <= _TOLERANCE:
        raise EarmarkError(f"The exported graph differs from the model by {gap:.2g}, so {out} was not written.")
    write_file(out, content)
    return out
