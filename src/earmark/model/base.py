"""What classifiers and detectors share."""

from dataclasses import dataclass, field
from html import escape
from typing import Any

from torch import nn

from earmark.audio.windows import Padding
from earmark.model.architecture import FrontEnd, Spec

_SECONDS_AT_ONCE = {"spectral": 80, "frozen": 20, "fine-tuned": 20}


@dataclass
class Record:
    """How a model was made. `labelled` and `unlabelled` are keys of the clips' content."""

    recipe: Spec
    seed: int
    labelled: list[str]
    unlabelled: list[str]
    history: list[dict[str, Any]] = field(default_factory=list)
    assessment: dict[str, Any] | None = None


@dataclass(frozen=True)
class Hearing:
    """A model takes windows of `window` samples at `rate`. `padding` says how a sound is made into one."""

    rate: int
    window: int
    padding: Padding


class Model(nn.Module):
    """All that prediction needs."""

    task: str

    def __init__(self, front_end: FrontEnd, network: nn.Module, classes: list[str], hearing: Hearing, record: Record):
        super().__init__()
        self.front_end, self.network = front_end.module, network
        self.front_spec, self.classes, self.hearing, self.record = front_end.spec, classes, hearing, record

    @property
    def rate(self) -> int:
        return self.hearing.rate

    @property
    def window(self) -> int:
        return self.hearing.window

    @property
    def batch_size(self) -> int:
        return windows_at_once(
            self.front_spec["kind"], self.window / self.rate, any(buffer.is_cuda for buffer in self.buffers())
        )

    def outputs(self) -> int:
        """How many classes the weights are for."""
        raise NotImplementedError

    def _repr_html_(self) -> str:
        lines = [repr(self).strip("<>"), f"Trained on {len(self.record.labelled)} labelled sounds."]
        found = self.record.assessment or {}
        figures = {"accuracy": found.get("accuracy"), **(found.get("scores") or {})}
        lines += [
            f"Estimated {key}: {figures[key]:.0%}" for key in ("accuracy", "segment_f1", "f1") if figures.get(key)
        ]
        return "<p>" + "<br>".join(map(escape, lines)) + "</p>"

    def __repr__(self) -> str:
        hears = f"windows of {self.window / self.rate:g} s at {self.rate} Hz"
        return f"<{type(self).__name__} ({self.task}) of {', '.join(self.classes)}; {hears}>"


def windows_at_once(kind: str, seconds: float, on_gpu: bool) -> int:
    """As many as keep a CPU's work in its cache, or a GPU busy."""
    return max(round(_SECONDS_AT_ONCE[kind] * (16 if on_gpu else 1) / seconds), 1)
