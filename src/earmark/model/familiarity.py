"""Telling sounds like the training clips from sounds unlike any class."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from earmark.networks.fitted import Fitted

_LOW_QUANTILE, _LEAST_SHARE, _SHARE_OF_USUAL = 0.05, 0.25, 0.5
_SAME_SOUND, _DROWNED = 0.9, 0.7


class Familiarity(Fitted):
    """A sound is familiar if the evidence for its class is about as strong as for the training clips in hiss,
    and it lies closer to one of them than to any synthetic silence, hiss, rumble or hum."""

    centre: Tensor
    known: Tensor
    backgrounds: Tensor
    usual_length: Tensor
    threshold: Tensor

    def fit(self, clips: Tensor, labelled: Tensor, noisy: Tensor, backgrounds: Tensor, head: nn.Module) -> None:
        """From embeddings: of training clips, of which `labelled` is a mask; of some in hiss; and of backgrounds."""
        self.centre, self.usual_length = clips.mean(0), clips.norm(dim=1).median().clamp_min(1e-9)
        known, self.backgrounds = self._direction(clips), self._direction(backgrounds)
        # An unlabelled clip of plain noise must not make noise familiar, nor must one that the hiss has drowned.
        like_a_label = (known @ known[labelled].T).amax(1).clamp_min(_SAME_SOUND) if labelled.any() else _SAME_SOUND
        kept = labelled | ((known @ self.backgrounds.T).amax(1) <= like_a_label)
        in_hiss = self._direction(noisy)
        in_hiss = in_hiss[(in_hiss @ self.backgrounds.T).amax(1) < _DROWNED]
        self.known = torch.cat([known[kept] if kept.any() else known, in_hiss])
        clean, weakened = (self._evidence(each, head(each)) for each in (clips, noisy))
        least = weakened.quantile(_LOW_QUANTILE).clamp(_LEAST_SHARE * clean.median(), _SHARE_OF_USUAL * clean.median())
        self.threshold = torch.minimum(clean.quantile(_LOW_QUANTILE), least)

    def forward(self, embeddings: Tensor, logits: Tensor) -> Tensor:
        directions = self._direction(embeddings)
        is_background = (directions @ self.backgrounds.T).amax(1) >= (directions @ self.known.T).amax(1)
        return (self._evidence(embeddings, logits) >= self.threshold) & ~is_background

    def _direction(self, embeddings: Tensor) -> Tensor:
        return F.normalize(embeddings - self.centre)

    def _evidence(self, embeddings: Tensor, logits: Tensor) -> Tensor:
        """The best class's lead over the average, less for an unusually short embedding."""
        return (logits.amax(1) - logits.mean(1)) * (embeddings.norm(dim=1) / self.usual_length).clamp_max(1)
