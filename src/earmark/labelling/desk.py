"""The state behind the labelling page: the queue, the labels and their file."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from earmark.corpus.clip_tables import read_clips, write_clips
from earmark.corpus.clips import Clip, tidy_label
from earmark.errors import EarmarkError
from earmark.labelling.choosing import choose
from earmark.labelling.landscape import Landscape
from earmark.training.assessment import assess, describe

_LONGEST_LABEL = 200


class Desk:
    """Clips are known by their number. Nothing changes in memory until it is in the file."""

    def __init__(self, landscape: Landscape, file: Path, round_size: int, seed: int) -> None:
        self.sounds, self.file = landscape.material.sounds, file
        self._landscape, self._round_size, self._seed = landscape, round_size, seed
        self._classes = list(landscape.material.classes)
        self._earlier = [clip for clip in read_clips(file) if clip.label] if file.exists() else []
        self._actions: dict[int, str] = {}  # in order; a blank label is a skip
        self._round = 0
        self._save(self._actions)
        self.retrain()

    def state(self) -> dict[str, Any]:
        number, chances = self._queue[0] if self._queue else None, self._survey.probabilities
        guess = None
        if number is not None and chances is not None:
            guess = {
                "label": self._survey.material.classes[chances[number].argmax()],
                "confidence": float(chances[number].max()),
            }
        last = next(reversed(self._actions.items()), None)
        return {
            "clip": None if number is None else {"number": number, "name": self._name(number)},
            "guess": guess,
            "classes": self._classes,
            "labelled": sum(bool(sound.clip.label or self._actions.get(n)) for n, sound in enumerate(self.sounds)),
            "clips": len(self.sounds),
            "round": self._round,
            "left_in_round": len(self._queue),
            "last": last and {"name": self._name(last[0]), "label": last[1]},
            "assessment": self._assessment,
        }

    def label(self, number: int, label: str) -> None:
        """A blank label skips the clip."""
        if number not in self._queue:
            raise EarmarkError("That clip is no longer waiting for a label. Is the page open twice? Reload it.")
        if len(label := tidy_label(label)) > _LONGEST_LABEL:
            raise EarmarkError(f"A class name can have at most {_LONGEST_LABEL} characters.")
        if label not in self._classes:
            label = next((name for name in self._classes if name.casefold() == label.casefold()), label)
        self._save(self._actions | {number: label})
        self._queue.remove(number)
        if label and label not in self._classes:
            self._classes.append(label)
        if not self._queue:
            self.retrain()

    def undo(self) -> None:
        if self._actions:
            *kept, (number, _) = self._actions.items()
            self._save(dict(kept))
            self._queue.insert(0, number)

    def retrain(self) -> None:
        self._survey = survey = self._landscape.survey({n: label for n, label in self._actions.items() if label})
        self._queue = choose(survey, self._round_size, self._seed, self._actions)
        self._assessment = describe(assess(survey.held_out, survey.material)) if survey.held_out else ""
        self._round += 1

    def _name(self, number: int) -> str:
        clip = self.sounds[number].clip
        return str(replace(clip, path=Path(clip.path.name)))

    def _save(self, actions: dict[int, str]) -> None:
        new: list[Clip] = [replace(self.sounds[number].clip, label=label) for number, label in actions.items() if label]
        write_clips(self.file, self._earlier + new)
        self._actions = actions
