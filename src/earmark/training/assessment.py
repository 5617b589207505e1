"""What the labels alone can say about a propagated model: cross-validation that keeps groups whole."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy.special import bdtr
from torch import Tensor

from earmark.corpus.splits import assign_folds, linked_groups
from earmark.model.metrics import accuracy_interval
from earmark.training.material import UNLABELLED, Material
from earmark.training.propagation import Propagation

_FEWEST_TESTED = 10
_USUAL_SCALE, _SCALE_SPREAD = 8.0, 0.3
_MOST_INDEPENDENT = 50


@dataclass
class HeldOut:
    """Head outputs for labelled clips whose whole group was left out, with and without the unlabelled clips."""

    rows: Tensor
    outputs: Tensor
    labels_only: Tensor
    truth: Tensor
    groups: np.ndarray[Any, Any]


def cross_validate(propagation: Propagation, groups: np.ndarray[Any, Any]) -> HeldOut:
    """A clip is tested only if its class still has a label when its group is left out."""
    labels = propagation.labels
    known = labels != UNLABELLED
    folds = torch.from_numpy(assign_folds(labels.numpy(), groups, 10 if len(labels) <= 1000 else 5, seed=0))
    outputs, labels_only = torch.zeros(2, len(labels), propagation.classes)
    tested = torch.zeros_like(known)
    for fold in folds[known].unique():
        used = folds != fold
        testable = known & ~used & torch.isin(labels, labels[used])
        if testable.any():
            points = propagation.points[testable]
            labels_only[testable] = propagation.head(used & known)(points)
            outputs[testable] = labels_only[testable] if known.all() else propagation.head(used)(points)
            tested |= testable
    return HeldOut(tested.nonzero()[:, 0], outputs[tested], labels_only[tested], labels[tested], groups[tested.numpy()])


def groups_of(material: Material) -> np.ndarray[Any, Any]:
    return linked_groups([sound.clip.group for sound in material.sounds], [sound.key for sound in material.sounds])


def confidence_scale(held: HeldOut) -> float:
    """The factor from head outputs to logits: the likeliest on held-out labels, pulled towards a usual one."""
    scales = _USUAL_SCALE * torch.linspace(-1.5, 1.5, 61).exp()
    misfit = [torch.nn.functional.cross_entropy(scale * held.outputs, held.truth, reduction="sum") for scale in scales]
    # Many labels are seldom as many recordings, so their say is capped.
    say = min(_MOST_INDEPENDENT / max(len(held.rows), 1), 1)
    return float(
        scales[(say * torch.stack(misfit) + ((scales / _USUAL_SCALE).log() / _SCALE_SPREAD) ** 2 / 2).argmin()]
    )


def assess(held: HeldOut, material: Material) -> dict[str, Any]:
    """The figures that `describe` puts in words. `accuracy` is None where there are too few labels to tell."""
    tested = held.truth.bincount(minlength=len(material.classes))
    found: dict[str, Any] = {
        "tested": len(held.rows),
        "untested_classes": [name for name, number in zip(material.classes, tested, strict=True) if not number],
        "grouped": any(sound.clip.group for sound in material.sounds),
        "accuracy": None,
    }
    if len(held.rows) < _FEWEST_TESTED or 2 * len(found["untested_classes"]) > len(material.classes):
        return found
    right, right_alone = (outputs.argmax(1) == held.truth for outputs in (held.outputs, held.labels_only))
    gained, lost = int((right & ~right_alone).sum()), int((right_alone & ~right).sum())
    differs = 2 * bdtr(min(gained, lost), gained + lost, 0.5) < 0.1 if gained != lost else False  # a sign test
    accuracy, hits = float(right.float().mean()), held.truth[right].bincount(minlength=len(tested))
    weak = [c for c in (hits / tested).argsort().tolist() if tested[c] and hits[c] / tested[c] < min(0.75, accuracy)]
    has_unlabelled = bool((material.labels == UNLABELLED).any())
    return found | {
        "accuracy": accuracy,
        "interval": accuracy_interval(right.numpy(), held.groups),
        "labels_only_accuracy": float(right_alone.float().mean()) if has_unlabelled else None,
        "unlabelled_clips": ("helped" if gained > lost else "hurt") if differs else "unclear",
        "weak_classes": {material.classes[c]: [int(hits[c]), int(tested[c])] for c in weak},
    }


def describe(found: dict[str, Any] | None) -> str:
    """An assessment in plain words."""
    if found is None:
        return "This recipe makes no estimate of its accuracy. Run `earmark evaluate` on clips it has not seen."
    if found["accuracy"] is None:
        return (
            "There are too few labels to tell how accurate the model is. "
            f"An estimate needs {_FEWEST_TESTED} in all, and two in each class from different groups."
        )
    low, high = found["interval"]
    lines = [
        f"Estimated accuracy: {found['accuracy']:.0%} (95% interval {low:.0%} to {high:.0%}), "
        f"by cross-validation on {found['tested']} labels."
    ]
    if not found["grouped"]:
        lines.append("If several clips come from one recording, this is too high: give the table a group column.")
    if (alone := found["labels_only_accuracy"]) is not None:
        verdict = {"unclear": "Too few labels differ to tell whether the unlabelled clips helped"}.get(
            found["unlabelled_clips"], f"The unlabelled clips {found['unlabelled_clips']}"
        )
        lines.append(f"{verdict}: the labels alone gave {alone:.0%}.")
    weak = [f"{name} ({hits} of {tested} right)" for name, (hits, tested) in found["weak_classes"].items()]
    lines.append(f"Weak classes: {', '.join(weak)}." if weak else "No class stands out as weak.")
    if found["untested_classes"]:
        lines.append(f"Too few labels to test: {', '.join(found['untested_classes'])}.")
    return "\n".join(lines)
