"""What held-out labels say about a classifier, in figures and in words."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import bdtr

from earmark.data.sounds import Sound
from earmark.data.windowed import UNLABELLED, WindowedCorpus
from earmark.learners.propagation.cross_validation import HeldOut
from earmark.tasks.clip_scores import independent_size, wilson_interval

_FEWEST_TESTED = 10
# Errors fall about as the first power of the labels in a class, and at most as the second. New recordings differ
# from the labelled ones as much as a sample of this size does, however many labels there are.
_USUAL_POWER, _STEEPEST_POWER, _NEW_RECORDINGS = 0.8, 2.0, 50


def assess(held: HeldOut, windowed: WindowedCorpus, by_time: bool) -> dict[str, Any]:
    """The figures that `describe` puts in words. `accuracy` is None where there are too few labels to tell."""
    tested = held.truth.bincount(minlength=len(windowed.classes))
    labelled = [sound for sound in windowed.sounds if sound.clip.label]
    found: dict[str, Any] = {
        "tested": len(held.rows),
        "groups": len(set(held.groups)),
        "untested_classes": [name for name, number in zip(windowed.classes, tested, strict=True) if not number],
        "by_time": by_time,
        "doubts": [*_copies(labelled), *_giveaways(labelled)],
        "accuracy": None,
    }
    if len(held.rows) < min(_FEWEST_TESTED, 3 * len(tested)) or 2 * len(found["untested_classes"]) > len(tested):
        return found

    right, right_alone = (outputs.argmax(1) == held.truth for outputs in (held.outputs, held.labels_only))
    gained, lost = int((right & ~right_alone).sum()), int((right_alone & ~right).sum())
    differs = 2 * bdtr(min(gained, lost), gained + lost, 0.5) < 0.1 if gained != lost else False  # a sign test
    chance, hits = float(tested.max() / tested.sum()), held.truth[right].bincount(minlength=len(tested))
    accuracy, interval, beats_chance = estimated(right.numpy(), held.groups, held.kept.numpy(), chance)
    weak = [c for c in (hits / tested).argsort().tolist() if tested[c] and hits[c] / tested[c] < 0.75]
    has_unlabelled = bool((windowed.labels == UNLABELLED).any())
    alone = estimated(right_alone.numpy(), held.groups, held.kept.numpy(), chance)[0]
    return found | {
        "accuracy": accuracy,
        "interval": interval,
        "chance": None if beats_chance else chance,
        "labels_only_accuracy": alone if has_unlabelled else None,
        "unlabelled_clips": ("helped" if gained > lost else "hurt") if differs else "unclear",
        "weak_classes": {windowed.classes[c]: [int(hits[c]), int(tested[c])] for c in weak},
    }


def estimated(right: Any, groups: Any, kept: Any, chance: float) -> tuple[float, tuple[float, float], bool]:
    """The accuracy of the model with all its labels, a 95% interval for new recordings, and whether it beats chance.

    A held-out clip's class had only the share `kept` of its labels. Those that were missing would have saved some
    errors, the more so the further the model is above chance.
    """
    seen, size = float(right.mean()), 1 / (1 / independent_size(right, groups) + 1 / _NEW_RECORDINGS)
    skill = max(seen - chance, 0) / max(1 - chance, 1e-9)
    accuracy, best = (
        1 - float(np.mean(~right * kept ** (power * skill**0.25))) for power in (_USUAL_POWER, _STEEPEST_POWER)
    )
    beats_chance = wilson_interval(seen, independent_size(right, groups))[0] > chance
    return accuracy, (wilson_interval(seen, size)[0], wilson_interval(best, size)[1]), beats_chance


def _copies(labelled: Sequence[Sound]) -> list[str]:
    alike = defaultdict(list)
    for sound in labelled:
        alike[sound.key, sound.clip.channel].append(sound.clip)
    pairs = [(clips[0], clip) for clips in alike.values() for clip in clips if clip.label != clips[0].label]
    named = [f"{one} ({one.label}) and {other} ({other.label})" for one, other in pairs[:3]]
    more = f", and {len(pairs) - len(named)} more pairs" * (len(pairs) > len(named))
    return [f"Identical clips sit in two classes: {'; '.join(named)}{more}."] if pairs else []


def _giveaways(labelled: Sequence[Sound]) -> list[str]:
    """Classes that the files' rates or lengths alone would tell from all the rest."""
    labels, doubts = np.array([sound.clip.label for sound in labelled]), []
    for what, values, gap in [
        ("sample rate", np.array([sound.file.rate for sound in labelled]), 1),
        ("length", np.array([sound.seconds for sound in labelled]), 1.5),
    ]:
        apart = []
        for name in np.unique(labels):
            own, rest = values[labels == name], values[labels != name]
            if min(len(own), len(rest)) > 2 and not ((rest * gap >= own.min()) & (rest <= own.max() * gap)).any():
                apart.append(str(name))
        if apart:
            doubts.append(
                f"The files' {what} alone tells {', '.join(apart)} from the other classes. "
                "The model may have learnt that and not the sound, and would then fail on new recordings."
            )
    return doubts


def describe(found: dict[str, Any]) -> str:
    return "\n".join([*_accuracy_in_words(found), *found.get("doubts", [])])


def _accuracy_in_words(found: dict[str, Any]) -> list[str]:
    if found["accuracy"] is None:
        return [
            f"There are too few labels to tell how accurate the model is. An estimate needs about {_FEWEST_TESTED}, "
            "with two in each class from different recordings. Clips that sound like one recording count as one."
        ]
    low, high = found["interval"]
    groups = found.get("groups", found["tested"])
    lines = [
        f"Estimated accuracy: {found['accuracy']:.0%} (95% interval {low:.0%} to {high:.0%}), "
        f"by cross-validation on {found['tested']} labels{f' from {groups} sources' * (groups < found['tested'])}."
    ]
    if found.get("chance"):
        lines.append(
            f"That may be no better than chance: always saying the commonest class gives {found['chance']:.0%}."
        )
    if found.get("by_time"):
        lines.append("The labels lie in too few recordings to hold whole ones out, so expect less on new ones.")
    if (alone := found["labels_only_accuracy"]) is not None:
        verdict = {"unclear": "Too few labels differ to tell what the unlabelled clips did"}.get(
            found["unlabelled_clips"], f"The unlabelled clips {found['unlabelled_clips']}"
        )
        lines.append(f"{verdict}: the labels alone gave {alone:.0%}.")
    weak = [f"{name} ({hits} of {tested} right)" for name, (hits, tested) in found["weak_classes"].items()]
    lines.append(f"Weak classes: {', '.join(weak)}." if weak else "No class stands out as weak.")
    if found["untested_classes"]:
        lines.append(f"Too few labels to test: {', '.join(found['untested_classes'])}.")
    return lines
