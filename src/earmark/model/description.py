"""A model's JSON: writing it, bringing older formats up to date, and building the empty model that it describes."""

import re
from dataclasses import asdict

import torch
from torch import Tensor, nn

from earmark.audio.features import Features
from earmark.encoders import Embedder
from earmark.encoders.pyramid import STAGES, Pyramid
from earmark.limits import MAX_RATE, MAX_WINDOW_SAMPLES
from earmark.model.architecture import Spec, empty_network, rebuilt, spectral
from earmark.model.base import Hearing, Model, Record
from earmark.model.classifier import Classifier
from earmark.model.detector import Decision, Detector, FrameGrid
from earmark.model.frame_heads import FrozenFrames
from earmark.networks.base import FrameNet

FORMAT = 3
_STEPS_IN_A_UNIT = 48


def described(model: Model) -> Spec:
    spec = {"format": FORMAT, "task": model.task, "classes": model.classes, **asdict(model.hearing)}
    spec |= {"front_end": model.front_spec, **asdict(model.record)}
    if isinstance(model, Detector):
        spec["decision"] = asdict(model.decision)
    if isinstance(network := model.network, FrozenFrames):
        spec["encoders"] = [network.pyramid.config, *(network.others.configs if network.others else [])]
    return spec


def migrated(saved: Spec, tensors: dict[str, Tensor]) -> tuple[Spec, dict[str, Tensor]]:
    if saved["format"] == 1:
        front = {"parts" if key == "views" else key: value for key, value in saved["front_end"].items()}
        saved = saved | {"task": Classifier.task, "padding": "silence", "front_end": front}
        tensors = {
            re.sub(r"^novelty\.", "familiarity.", name).replace("front_end.1.views.", "front_end.1.parts."): value
            for name, value in tensors.items()
        }
    if saved["format"] == 2 and saved.get("encoders"):  # such a detector sketches on axes of its own
        for stage in range(STAGES):
            own, sketching = f"network.reductions.{stage + 1}.", f"network.pyramid.axes.{stage}."
            count = tensors[own + "axes"].shape[1]
            tensors[sketching + "mean"], tensors[own + "mean"] = tensors[own + "mean"], torch.zeros(count)
            tensors[sketching + "axes"] = tensors[own + "axes"] * _STEPS_IN_A_UNIT
            tensors[own + "axes"] = torch.eye(count) / _STEPS_IN_A_UNIT
    return saved, tensors


def empty_model(saved: Spec) -> Model:
    record = Record(**{key: saved[key] for key in Record.__dataclass_fields__})
    classes, rate, window = saved["classes"], saved["rate"], saved["window"]
    if not (0 < rate <= MAX_RATE and 0 < window <= MAX_WINDOW_SAMPLES):
        raise ValueError("its rate or window is out of range")
    if saved["task"] == Classifier.task:
        parts = rebuilt(saved["front_end"], record.recipe, rate, window, len(classes))
        return Classifier(*parts, classes, Hearing(rate, window, saved["padding"]), record)

    grid, decision = (
        FrameGrid(**{key: saved[key] for key in FrameGrid.__dataclass_fields__}),
        Decision(**saved["decision"]),
    )
    if not (
        grid.step > 0 and 0 < grid.hop <= window and {len(each) for each in vars(decision).values()} == {len(classes)}
    ):
        raise ValueError("its frames or thresholds do not fit it")
    front_end = spectral(Features.create(saved["front_end"]["features"]), rate, window)
    frames: nn.Module
    if configs := saved.get("encoders"):
        frames = FrozenFrames(Pyramid(configs[0]), Embedder(configs[1:], rate) if configs[1:] else None)
    else:
        frames = FrameNet(empty_network(front_end, record.recipe, len(classes)), grid.frames)
    return Detector(front_end, frames, classes, grid, record, task=saved["task"], decision=decision)
