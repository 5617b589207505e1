"""What held-out recordings say about a detector."""

from typing import Any

import numpy as np
from torch import Tensor

from earmark.data.annotations import SOMEWHERE, UNKNOWN
from earmark.learners.frames.timeline import Timeline, peaks
from earmark.tasks.clip_scores import label_set_scores
from earmark.tasks.event_scores import Searched, detection_scores, raise_peaks
from earmark.tasks.events import Span, events_in, frame_times

_FEWEST_TESTED = 4
_ALL_MARKED = 0.99


def estimate(timeline: Timeline, scores: Tensor, tested: Tensor, by_time: bool) -> dict[str, Any]:
    """From held-out scores (frames, classes) that are over 0 in events. `tested` says where they are held out."""
    scores = scores.masked_fill(~tested, -1e4)
    marks = [mark for mark in timeline.marks if tested[mark.first, mark.column] and not mark.offered]
    tags = peaks((timeline.states == SOMEWHERE) & tested, timeline.clip_of)
    found: dict[str, Any] = {"kind": "events" if len(marks) >= tags.sum() else "labels", "by_time": by_time}
    found["tested"] = max(len(marks), int(tags.sum()))
    if found["tested"] < _FEWEST_TESTED:
        return found | {"scores": None}

    owners, classes, step = timeline.clip_of, timeline.classes, timeline.grid.step_seconds
    if found["kind"] == "labels":
        known = peaks((timeline.states != UNKNOWN) & tested, owners).any(1)
        mean, per_class = label_set_scores(tags[known].numpy(), (peaks(scores, owners) > 0)[known].numpy(), classes)
        return found | {"scores": mean, "per_class": per_class, "complete": True}

    true: list[list[Span]] = [[] for _ in timeline.pieces]
    for mark in marks:
        first, last = (step * (frame - timeline.offsets[mark.piece]) for frame in (mark.first, mark.last))
        true[mark.piece].append(Span(first, last, classes[mark.column]))
    searched, pieces = [], np.split(np.arange(len(scores)), timeline.offsets[1:-1])
    for own, frames in zip(true, pieces, strict=True):
        if held := int(tested[frames].any(1).sum()):
            line, highest = scores[frames].sigmoid().numpy(), np.zeros((int(len(frames) * step) + 1, len(classes)), "f")
            raise_peaks(highest, frame_times(0, len(line), step), line)
            searched.append(Searched(held * step, own, list(events_in([line], 0.5, classes, step)), highest))
    mean, per_class = detection_scores(searched, classes)
    complete = bool((timeline.states[tested] != UNKNOWN).float().mean() > _ALL_MARKED)
    return found | {"scores": mean, "per_class": per_class, "complete": complete}


def describe(found: dict[str, Any]) -> str:
    if found["scores"] is None:
        return f"There are too few labels to tell how good the model is. Give {_FEWEST_TESTED} in several files."
    mean, held = found["scores"], "stretches of the recordings" if found["by_time"] else "recordings"

    def rates(prefix: str) -> str:
        precision, recall, f1 = (mean[prefix + key] for key in ("precision", "recall", "f1"))
        bound = "" if found["complete"] else "at least "
        return f"precision {bound}{precision:.0%}, recall {recall:.0%}, F1 {bound}{f1:.0%}"

    if found["kind"] == "labels":
        lines, key = [f"Estimated on {found['tested']} labels of held-out {held}: {rates('')}."], "recall"
    else:
        lines, key = (
            [f"Estimated on {found['tested']} marks in held-out {held}, as means over classes:"],
            "segment_recall",
        )
        lines += [f"  seconds: {rates('segment_')}", f"  events: {rates('event_')}"]
        alarms = f"{mean['false_alarms_an_hour']:.0f}"
        if found["complete"]:
            lines.append(f"  average precision {mean['average_precision']:.0%}; {alarms} false alarms an hour")
        else:
            lines.append(
                f"{alarms} detections an hour meet no mark. They count as false here, though they may be unmarked "
                "events. For the true precision, mark some recordings fully and run `earmark evaluate`, "
                "or pass --complete if these are."
            )
    if found["by_time"]:
        lines.append("The labels lie in too few recordings to hold whole ones out, so expect less on new ones.")
    rows = {name: row for name, row in found["per_class"].items() if row.get("marks", row.get("support"))}
    if weak := sorted(
        (name for name, row in rows.items() if row[key] < min(0.5, mean[key])), key=lambda n: rows[n][key]
    ):
        lines.append("Most often missed: " + ", ".join(f"{name} ({rows[name][key]:.0%} found)" for name in weak) + ".")
    if untested := [name for name in found["per_class"] if name not in rows]:
        lines.append(f"Too few labels to test: {', '.join(untested)}.")
    return "\n".join(lines)
