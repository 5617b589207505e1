"""Modules as ONNX files."""

import logging
import warnings
from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor, nn

from earmark.errors import needs_extra


def onnx_bytes(
    module: nn.Module, example: Tensor, free_axes: Mapping[int, str], output: str, notes: Mapping[str, object] = {}
) -> bytes:
    """One file whose input is called `waveform`, with `notes` as its metadata."""
    if not all(map(find_spec, ["onnx", "onnxscript", "onnxruntime"])):
        raise needs_extra("ONNX", "onnx")
    import onnx
    import onnxscript

    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            module.eval(),
            (example,),
            input_names=["waveform"],
            output_names=[output],
            dynamic_shapes=[dict(free_axes)],
            optimize=False,  # its rewrites take tiny constants for zero, and silence then gives NaN
            verbose=False,
        )
    assert program
    onnxscript.optimizer.fold_constants(program.model)
    onnxscript.optimizer.remove_unused_nodes(program.model)
    graph = program.model_proto
    for node in graph.graph.node:
        node.ClearField("metadata_props")  # stack traces, with the paths of the machine that exported
    onnx.helper.set_model_props(graph, {key: str(value) for key, value in notes.items()})
    return bytes(graph.SerializeToString())


def onnx_session(content: bytes) -> Any:
    if not find_spec("onnxruntime"):
        raise needs_extra("ONNX", "onnx")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # torch's threads run in between
    return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
