"""The state behind the labelling page. Nothing changes in memory until it is in the file."""

import os
from collections import Counter, deque
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from earmark.data.clips import JOIN, WITHDRAWN, Clip, Corpus, classes_of, merged, split_labels, tidy_label
from earmark.data.files import AudioFile, audio_files
from earmark.data.reader import overridden
from earmark.errors import EarmarkError
from earmark.labelling.embedded_corpus import EmbeddedCorpus
from earmark.labelling.label_file import LabelFile
from earmark.labelling.offers import Offers
from earmark.tasks.clip_scores import wilson_interval

Json = dict[str, Any]
_LONGEST_LABEL, _RECENT, _FEWEST_RECENT, _FEW_LABELS = 200, 30, 10, 3


class LabellingSession:
    """`corpus` is DATA without the saved labels. A sound is known by its file and times, which outlast a restart."""

    def __init__(self, corpus: Corpus, embedded: EmbeddedCorpus, file: Path, round_size: int, seed: int) -> None:
        self.corpus, self.file = corpus, LabelFile(file)
        self._root = os.path.abspath(file.parent)
        self.recordings = {self.name_of(path): each for path, each in audio_files(corpus).items()}
        self._groups = {clip.path: clip.group for clip in corpus.clips if clip.group}
        self._saved: list[Clip] | None = None
        self._guessed_right: deque[bool] = deque(maxlen=_RECENT)
        self.file.change([], [])  # a folder that cannot be written should fail now
        self.offers = Offers(embedded, self.labels(), round_size, seed)

    def name_of(self, path: Path) -> str:
        """Its path from DATA, with any bytes that are not text spelt out."""
        whole = os.path.abspath(path)
        name = os.path.relpath(whole, self._root) if Path(whole).is_relative_to(self._root) else whole
        return os.fsencode(Path(name).as_posix()).decode(errors="backslashreplace")

    def recording(self, name: object) -> AudioFile:
        if not isinstance(name, str) or name not in self.recordings:
            raise EarmarkError(f"{name} is not among these recordings. Reload the page.")
        return self.recordings[name]

    def labels(self) -> list[Clip]:
        """DATA's own labels under the saved ones, as the file now stands."""
        if (saved := self.file.clips()) != self._saved:
            own = [clip for clip in self.corpus.clips if clip.says_something]
            self._labels = [clip for clip in merged(overridden(own, saved)) if clip.says_something]
            self._saved = saved
        return self._labels

    def state(self) -> Json:
        labels = self.labels()
        self.offers.update(labels)
        self.offers.hold()
        counts = Counter(name for clip in labels for name in clip.labels)
        # Classes keep their order, and so their keys: DATA's own first, then the others as the file first names them.
        order = [*classes_of(self.corpus.clips), *(name for clip in self.file.clips() for name in clip.labels)]
        classes = [name for name in dict.fromkeys(order) if name in counts]
        guesses = {number: self.offers.guess(number) for number in self.offers.next(2)}
        return {
            "clips": [
                self.as_json(self.offers.clips[number])
                | {"guess": guess if guess and guess["label"] in counts else None}
                for number, guess in guesses.items()
            ],
            "classes": [{"name": name, "count": counts[name]} for name in classes],
            "labelled": len(self.offers.labelled),
            "total": len(self.offers.clips),
            "round": self.offers.round,
            "training": self.offers.is_training,
            "assessment": self.offers.assessment,
            "advice": self._advice(counts),
        }

    def answer(self, place: Json, label: str, guess: object) -> Json:
        """Label a clip that was offered."""
        clip = self.from_json(place | {"label": label})
        if earlier := next((each for each in self.labels() if each.place == clip.place and each.label), None):
            raise EarmarkError(f"{self.name_of(clip.path)} was labelled {earlier.label} meanwhile, and stays so.")
        undo = self.change([replace(clip, somewhere=clip.is_span)], [])
        if guess is not None:
            self._guessed_right.append(guess == clip.label)
        return undo

    def change(self, add: Sequence[Clip], remove: Sequence[Clip]) -> Json:
        """Remove and add labels, and return the change to the file that undoes it.

        DATA's own files are never written, so a label from there is withdrawn by a row that says so.
        """
        saved: dict[object, list[Clip]] = {}
        for clip in self.file.clips():
            saved.setdefault(clip.place, []).append(clip)
        places, own = {clip.place for clip in add}, {clip.place for clip in self.corpus.clips if clip.label}
        emptied = [clip for clip in remove if clip.place in own - places]
        added = [*add, *(replace(clip, label=WITHDRAWN, absent="") for clip in emptied)]
        removed = [
            row for place in dict.fromkeys(clip.place for clip in (*remove, *add)) for row in saved.get(place, [])
        ]
        return self.rewrite(added, removed)

    def rewrite(self, add: Sequence[Clip], remove: Sequence[Clip]) -> Json:
        self.file.change(add, remove)
        return {"add": list(map(self.as_json, remove)), "remove": list(map(self.as_json, add))}

    def rename(self, old: str, new: str) -> Json:
        """To another class's name is a merge, and to a blank deletes the class."""
        new = self._spelt(new, but=old)

        def renamed(label: str) -> str:
            return tidy_label(*(new if name == old else name for name in split_labels(label)))

        affected = [clip for clip in self.labels() if old in (*clip.labels, *split_labels(clip.absent))]
        changed = [replace(clip, label=renamed(clip.label), absent=renamed(clip.absent)) for clip in affected]
        # After a merge, "not this one but that one" must not deny its own label.
        changed = [replace(c, absent=tidy_label(*set(split_labels(c.absent)) - set(c.labels))) for c in changed]
        return self.change([clip for clip in changed if clip.says_something], affected)

    def as_json(self, clip: Clip) -> Json:
        name = self.name_of(clip.path)
        file = self.recordings.get(name)
        said = {
            "label": clip.label,
            "absent": clip.absent,
            "band": clip.band,
            "somewhere": clip.somewhere,
            "offered": clip.offered,
        }
        sound = {"seconds": file.seconds if file else 0, "rate": file.rate if file else 0}
        return {"path": name, "start": clip.start, "end": clip.end, **said, **sound}

    def from_json(self, sent: Mapping[str, Any]) -> Clip:
        path, start, end = self.recording(sent["path"]).path, float(sent["start"]), sent["end"]
        if not (start >= 0 and (end is None or start < float(end) < float("inf"))):
            raise EarmarkError("A label must start at 0 s or later and end after it starts.")
        low, high = sent.get("band") or (0, 0)
        return Clip(
            path,
            self._spelt(sent.get("label", "")),
            group=self._groups.get(path, ""),
            start=start,
            end=None if end is None else float(end),
            absent=tidy_label(str(sent.get("absent", ""))),
            band=(float(low), float(high)) if high > low else None,
            somewhere=bool(sent.get("somewhere")),
            offered=bool(sent.get("offered")),
        )

    def _spelt(self, label: object, but: str = "") -> str:
        """As the classes are spelt already, whatever case was typed."""
        if len(label := tidy_label(str(label))) > _LONGEST_LABEL:
            raise EarmarkError(f"A label can have at most {_LONGEST_LABEL} characters.")
        classes = [name for name in classes_of(self.labels()) if name != but]
        known = {name.casefold(): name for name in classes} | {name: name for name in classes}
        return tidy_label(*(known.get(name, known.get(name.casefold(), name)) for name in label.split(JOIN)))

    def _advice(self, counts: Mapping[str, int]) -> str:
        right, seen = sum(self._guessed_right), len(self._guessed_right)
        if few := [name for name, number in counts.items() if number < _FEW_LABELS]:
            return f"More labels are worth it: these have fewer than {_FEW_LABELS}: {', '.join(few)}."
        if seen < _FEWEST_RECENT:
            return (
                f"Answer {_FEWEST_RECENT - seen} more of the model's guesses to learn whether more labels are worth it."
            )
        verdict = "add little" if wilson_interval(right / seen, seen)[0] > 0.7 else "are worth it"
        return f"More labels {verdict}: {right} of the last {seen} guesses were right, on clips chosen for being hard."
