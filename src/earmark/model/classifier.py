"""A trained classifier: all that prediction needs."""

from dataclasses import dataclass, field
from typing import Any

from torch import Tensor, nn

from earmark.model.architecture import FrontEnd, Spec
from earmark.model.novelty import Novelty
from earmark.networks import Net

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


class Classifier(nn.Module):
    """Scores windows of `window` samples at `rate`. A longer clip gets their embeddings' mean, by loudness."""

    def __init__(
        self, front_end: FrontEnd, network: Net, *, classes: list[str], rate: int, window: int, record: Record
    ) -> None:
        super().__init__()
        self.front_end, self.network, self.novelty = front_end.module, network, Novelty()
        self.front_spec, self.record = front_end.spec, record
        self.classes, self.rate, self.window = classes, rate, window
        self.eval()

    def embed(self, windows: Tensor) -> Tensor:
        """Float32 embeddings (windows, values) of waveforms (windows, `window`)."""
        return self.network.body(self.front_end(windows)).float()

    def probabilities(self, embeddings: Tensor) -> Tensor:
        return self.network.head(embeddings).softmax(1)

    def judged(self, embeddings: Tensor) -> tuple[Tensor, Tensor]:
        """Each embedding's probabilities, and whether it is like the training clips."""
        logits = self.network.head(embeddings)
        return logits.softmax(1), self.novelty(embeddings, logits)

    def forward(self, windows: Tensor) -> Tensor:
        return self.probabilities(self.embed(windows))

    @property
    def batch_size(self) -> int:
        return windows_at_once(self.front_spec["kind"], self.window / self.rate, self.novelty.centre.is_cuda)


def windows_at_once(kind: str, seconds: float, on_gpu: bool) -> int:
    """As many as keep a CPU's work in its cache, or a GPU busy."""
    return max(round(_SECONDS_AT_ONCE[kind] * (16 if on_gpu else 1) / seconds), 1)
