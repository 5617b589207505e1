"""Which clip the page offers next, and the model's guess for it. Retraining happens in a thread of its own."""

import threading
from collections.abc import Mapping, Sequence
from typing import Any

from earmark.data.clips import Clip, tidy_label
from earmark.labelling.choosing import choose
from earmark.labelling.embedded_corpus import EmbeddedCorpus
from earmark.progress import log

_ROUNDS_AHEAD = 3


class Offers:
    """Clips are known by their number among `clips`."""

    def __init__(self, embedded: EmbeddedCorpus, labels: Sequence[Clip], round_size: int, seed: int) -> None:
        self.clips = [sound.clip for sound in embedded.windowed.sounds]
        self._embedded, self._round_size, self._seed = embedded, round_size, seed
        self._by_file: dict[str, list[int]] = {}
        for number, clip in enumerate(self.clips):
            self._by_file.setdefault(clip.place[0], []).append(number)
        self._first: list[int] = []
        self._skipped: dict[int, None] = {}
        self._thread = threading.Thread()
        self.round, self._answers = 0, 0
        self.labelled = self._labels_by_number(labels)
        self._retrain(self.labelled)

    @property
    def is_training(self) -> bool:
        return self._thread.is_alive()

    @property
    def assessment(self) -> str:
        return self._fitted.assessment

    def next(self, count: int) -> list[int]:
        """The model's choices, then any others, and last those that were skipped."""
        found: dict[int, None] = {}
        for numbers, passed in [
            (self._first, ()),
            (self._chosen, self._skipped),
            (range(len(self.clips)), self._skipped),
            (self._skipped, ()),
        ]:
            for number in numbers:
                if len(found) == count:
                    return list(found)
                if number not in self.labelled and number not in passed:
                    found[number] = None
        return list(found)

    def guess(self, number: int) -> dict[str, Any] | None:
        fitted = self._fitted
        if fitted.probabilities is None:
            return None
        confidence, best = fitted.probabilities[number].max(0)
        return {"label": fitted.windowed.classes[best], "confidence": float(confidence)}

    def skip(self, clip: Clip) -> None:
        for number in self._at(clip):
            self._skipped.pop(number, None)
            self._skipped[number] = None
        self._first = []

    def bring_back(self, clip: Clip) -> None:
        self._first = self._at(clip)

    def update(self, labels: Sequence[Clip]) -> None:
        """Retrain after a round of answers, or once a class that the model knows is gone."""
        before, self.labelled = self.labelled, self._labels_by_number(labels)
        self._answers += len(self.labelled.items() - before.items())
        if self._answers >= self._round_size or set(self._fitted.windowed.classes) - set(self.labelled.values()):
            self.retrain()

    def hold(self) -> None:
        """Keep the clip on show, and the one that is loaded behind it, in their places whatever retraining says."""
        self._first = self.next(2)

    def retrain(self) -> None:
        if not self.is_training:
            self._answers = 0
            self._thread = threading.Thread(target=self._retrain, args=[self.labelled], daemon=True)
            self._thread.start()

    def _retrain(self, labelled: Mapping[int, str]) -> None:
        try:
            fitted = self._embedded.fit(labelled)
            chosen = choose(fitted, _ROUNDS_AHEAD * self._round_size, self._seed, [*labelled, *self._skipped])
        except Exception:
            if not self.round:
                raise
            log.exception("Retraining failed. Labels are still saved.")
            return
        self._fitted, self._chosen, self.round = fitted, chosen, self.round + 1

    def _at(self, clip: Clip) -> list[int]:
        return [number for number in self._by_file.get(clip.place[0], []) if self.clips[number].place == clip.place]

    def _labels_by_number(self, labels: Sequence[Clip]) -> dict[int, str]:
        """A clip has the labels that are mostly inside it, or that it is mostly inside."""
        found: dict[int, str] = {}
        for label in (label for label in labels if label.label):
            for number in self._by_file.get(label.place[0], []):
                clip = self.clips[number]
                ends = [
                    each.end or clip.start + self._embedded.windowed.sounds[number].seconds for each in (clip, label)
                ]
                if 2 * (min(ends) - max(clip.start, label.start)) > min(ends[0] - clip.start, ends[1] - label.start):
                    found[number] = tidy_label(found.get(number, ""), label.label)
        return found
