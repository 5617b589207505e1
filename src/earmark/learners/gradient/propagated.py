"""A network's own embedding, and three fixed measures, as the ground over which the labels then spread."""

import torch
from torch import nn

from earmark.components import setting
from earmark.data.clips import Corpus
from earmark.encoders import Embedder
from earmark.encoders.base import Config
from earmark.encoders.trained import Trained
from earmark.errors import EarmarkError
from earmark.learners.base import Training
from earmark.learners.embedded import Embedded
from earmark.learners.gradient.learner import Gradient
from earmark.learners.propagation.calibration import calibrated_head
from earmark.learners.propagation.learner import finished_classifier
from earmark.learners.propagation.spreading import Spreading
from earmark.model.base import Model


class Propagated(Gradient, Spreading, name="gradient-then-propagation"):
    """The method trains its network. Labels then spread over its embedding, with three fixed measures."""

    ripple: float = setting(1.5, "the say of the log-mel's ripples, where the network has 1", ge=0, le=100)
    rhythm: float = setting(0.6, "the modulation spectrum's say, where the network has 1", ge=0, le=100)
    pitch: float = setting(0.2, "the whole spectrum's say, where the network has 1", ge=0, le=100)

    def fit(self, corpus: Corpus, training: Training) -> Model:
        recipe = training.recipe
        if recipe.encoder or not recipe.task or recipe.task.has_frames or getattr(recipe.method, "ensemble", False):
            raise EarmarkError(f"The learner {self.name} needs one label a clip, one network, and no encoder.")
        first, windowed = self.classifier(corpus, training)
        assert recipe.network
        offered = {"trained": 1, "ripple": self.ripple, "rhythm": self.rhythm, "pitch": self.pitch}
        says = {name: say for name, say in offered.items() if say}
        configs: list[Config] = [{"model_type": name} for name in says]
        configs[0] |= first.front_spec | {"network": recipe.network.spec()}
        trained = Trained(configs[0], windowed.rate, nn.Sequential(first.front_end, first.network.body))
        with torch.no_grad():
            embedder = Embedder(configs, windowed.rate, [trained]).eval()
            embedded = Embedded(embedder, windowed, training.device, recipe.precision)
            embedded.weigh(torch.tensor(list(says.values())), range(len(says)))
            # The network has learnt every label, so none can be held out to weigh the parts or to calibrate.
            head = calibrated_head(windowed.pooled(embedded.features[..., 0]), windowed.labels, None, self)
            return finished_classifier(embedded, head, first.record, training)
