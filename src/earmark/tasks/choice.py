"""The data decides the task."""

from collections.abc import Sequence
from pathlib import Path

from earmark.data.clips import Clip, classes_of, is_background, names_a_part
from earmark.errors import EarmarkError
from earmark.tasks.base import Events, OneLabel, SeveralLabels, Task


def task_of(clips: Sequence[Clip]) -> Task:
    spans, classes = [clip for clip in clips if clip.is_span and clip.says_something], classes_of(clips)
    is_plain = len(classes) > 1 and not any(clip.absent or len(clip.labels) > 1 for clip in clips)
    if spans and not (is_plain and _are_windows(spans)) and not all(clip.somewhere for clip in spans):
        return Events()
    return OneLabel() if is_plain else SeveralLabels()


def _are_windows(spans: Sequence[Clip]) -> bool:
    """Stretches of one length on one grid, as `suggest` and `label` offer them, are clips and not marks."""
    lengths = {round(clip.end - clip.start, 3) if clip.end else 0 for clip in spans}
    if len(lengths) > 1 or not (length := lengths.pop()):
        return False
    off_grid = [clip.path for clip in spans if abs(clip.start / length - round(clip.start / length)) > 1e-3]
    return len(off_grid) == len(set(off_grid)) and 2 * len(off_grid) <= len(spans)  # a file's last window is moved back


def trainable_classes(clips: Sequence[Clip], source: Path, task: Task) -> list[str]:
    """Where frames are scored, `background` is the absence of the classes and not one of them."""
    classes = [name for name in classes_of(clips) if not (task.has_frames and is_background(name))]
    if len(classes) < (1 if task.has_frames else 2):
        found = f"only one class, {classes[0]!r}" if classes else "no labelled clips, or only background"
        raise EarmarkError(
            f"{source} has {found}, which is too little to learn {task.about}. "
            "Name a folder with a folder for each class, or a table of paths and labels; or run `earmark label`."
        )
    if all(map(names_a_part, classes)):
        raise EarmarkError(
            f"{source} has {' and '.join(map(repr, classes[:2]))} for classes, which are parts of a data set. "
            "Name the folder that holds a folder for each class, or a table of paths and labels."
        )
    if not task.has_frames and (mixed := next((c for c in clips if len(c.labels) > 1), None)):
        raise EarmarkError(f"{mixed} has several labels, so the task cannot be {task.name}.")
    return classes
