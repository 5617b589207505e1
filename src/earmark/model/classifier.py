"""A model that gives each clip one label."""

from torch import Tensor

from earmark.model.architecture import FrontEnd
from earmark.model.base import Hearing, Model, Record
from earmark.model.familiarity import Familiarity
from earmark.networks import Net


class Classifier(Model):
    """Scores windows. A longer clip gets their embeddings' mean, by loudness."""

    task = "one-label"
    network: Net

    def __init__(self, front_end: FrontEnd, network: Net, classes: list[str], hearing: Hearing, record: Record) -> None:
        super().__init__(front_end, network, classes, hearing, record)
        self.familiarity = Familiarity()
        self.eval()

    def embed(self, windows: Tensor) -> Tensor:
        """Float32 embeddings (windows, values) of waveforms (windows, `window`)."""
        return self.network.body(self.front_end(windows)).float()

    def probabilities(self, embeddings: Tensor) -> Tensor:
        return self.network.head(embeddings).softmax(1)

    def judged(self, embeddings: Tensor) -> tuple[Tensor, Tensor]:
        """Each embedding's probabilities, and whether it is like the training clips."""
        logits = self.network.head(embeddings)
        return logits.softmax(1), self.familiarity(embeddings, logits)

    def outputs(self) -> int:
        return self.probabilities(self.familiarity.centre[None]).shape[1]

    def forward(self, windows: Tensor) -> Tensor:
        return self.probabilities(self.embed(windows))
