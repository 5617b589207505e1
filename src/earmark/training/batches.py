"""Batches. Each is a function of the seed and the step alone, so a resumed run needs no random state."""

import functools
import math

import numpy as np
import torch
from torch import Tensor

from earmark.methods.base import View
from earmark.methods.mixup import Examples
from earmark.progress import log
from earmark.training.bank import Bank, Rows
from earmark.training.recipe import Recipe


class Stream:
    """Clips in a new order on each pass, `size` at a time."""

    def __init__(self, clips: Rows, size: int, *seed: int) -> None:
        self.clips, self.size = clips, size
        self._order = functools.lru_cache(2)(lambda turn: np.random.default_rng([*seed, turn]).permutation(clips))

    def at(self, step: int) -> Rows:
        turn, start = divmod(step * self.size, len(self.clips))
        turns = math.ceil((start + self.size) / len(self.clips))
        orders = [self._order(turn + later) for later in range(turns)]
        return np.concatenate([orders[0][start : start + self.size], *orders[1:]])[: self.size]


class Batches:
    """`targets` has a row of class probabilities for each clip, all zero where it is unlabelled."""

    def __init__(self, bank: Bank, targets: Tensor, recipe: Recipe, seed: int) -> None:
        assert recipe.method
        self.bank, self.targets, self.recipe, self.seed = bank, targets.to(bank.device), recipe, seed
        known = targets.any(1).numpy()
        labelled, unlabelled = np.flatnonzero(known), np.flatnonzero(~known)
        size, rest, self.steps = schedule(recipe, len(labelled), len(unlabelled))
        if recipe.method.uses_unlabelled and not len(unlabelled):
            log.info("There are no unlabelled clips, so the labelled ones stand in for them.")
            unlabelled = labelled
        self.labelled = functools.cache(lambda stream: Stream(labelled, size, seed, 1, stream))
        self.unlabelled = Stream(unlabelled, rest, seed, 2)


def schedule(recipe: Recipe, labelled: int, unlabelled: int) -> tuple[int, int, int]:
    """The labelled and unlabelled clips in a batch, and the steps. An epoch is one pass over the longer stream."""
    size, rest, passes = recipe.batch_size, 0, labelled / recipe.batch_size
    if recipe.method and recipe.method.uses_unlabelled:
        unlabelled = unlabelled or labelled
        share = recipe.labelled_batch_share or labelled / (labelled + unlabelled)
        rest = max(size - max(round(share * size), 1), 2)  # batch-norm needs two clips to guess on
        size = max(size - rest, 1)
        passes = max(labelled / size, unlabelled / rest)
    return size, rest, recipe.steps or recipe.epochs * math.ceil(passes)


class Step:
    """The `Batch` that a method sees."""

    def __init__(self, batches: Batches, step: int) -> None:
        self.step, self.progress, self.attack = step, step / batches.steps, batches.recipe.attack
        self.random = np.random.default_rng([batches.seed, 0, step])
        self.logged: dict[str, Tensor] = {}
        self._batches = batches
        self._generator = torch.Generator().manual_seed(int(self.random.integers(2**62)))
        self._windows: dict[Stream, Rows] = {}

    def labelled(self, view: View, *, stream: int = 0) -> Examples:
        clips = self._batches.labelled(stream)
        return self._view(clips, view), self._batches.targets[self._batches.bank.on_device(clips.at(self.step))]

    def unlabelled(self, view: View) -> Tensor:
        return self._view(self._batches.unlabelled, view)

    def log(self, name: str, value: Tensor) -> None:
        self.logged[name] = value.detach()

    def _view(self, stream: Stream, view: View) -> Tensor:
        bank = self._batches.bank
        if stream not in self._windows:
            self._windows[stream] = bank.pick(stream.at(self.step), self.random)
        if view == "clean":
            return bank.features(self._windows[stream])
        with torch.autocast(bank.device.type, enabled=False):
            return bank.view(self._windows[stream], getattr(self._batches.recipe, view), self._generator)
