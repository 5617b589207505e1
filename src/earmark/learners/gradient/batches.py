"""Batches. Each is a function of the seed and the step alone, so a resumed run needs no random state."""

import functools
import math

import numpy as np
import torch
from torch import Tensor

from earmark.learners.base import Training
from earmark.learners.recipe import Recipe
from earmark.learners.window_store import Rows, WindowStore
from earmark.methods.base import View
from earmark.methods.mixup import Examples
from earmark.progress import log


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
    """`targets` has a row for each clip, as its task lays them out. `labelled` and `unlabelled` are the two streams."""

    def __init__(
        self, store: WindowStore, targets: Tensor, labelled: Rows, unlabelled: Rows, training: Training
    ) -> None:
        recipe, seed = training.recipe, training.seed
        assert recipe.method and recipe.task
        self.store, self.targets, self.recipe, self.seed = store, targets.to(store.device), recipe, seed
        size, rest, self.steps = schedule(recipe, len(labelled), len(unlabelled))
        if recipe.method.uses_unlabelled and not len(unlabelled):
            log.info("There are no unlabelled clips, so the labelled ones stand in for them.")
            unlabelled = labelled
        self.labelled = functools.cache(lambda stream: Stream(labelled, size, seed, 1, stream))
        self.unlabelled = Stream(unlabelled, rest, seed, 2)
        # Guesses for frames must line up between views. So sound is moved in time once a step, and not by each view.
        pools = {"weak": recipe.weak, "strong": recipe.strong}
        self.moving = recipe.weak if recipe.task.has_frames else None
        self.pools = {view: pool.in_place() if self.moving else pool for view, pool in pools.items()}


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
        self._origins: dict[Stream, Tensor] = {}

    def labelled(self, view: View, *, stream: int = 0) -> Examples:
        clips = self._batches.labelled(stream)
        features = self._view(clips, view)
        targets = self._batches.targets[self._batches.store.on_device(clips.at(self.step))]
        return features, moved_targets(targets, self._origins[clips]) if self._batches.moving else targets

    def unlabelled(self, view: View) -> Tensor:
        return self._view(self._batches.unlabelled, view)

    def log(self, name: str, value: Tensor) -> None:
        self.logged[name] = value.detach()

    def _view(self, stream: Stream, view: View) -> Tensor:
        store = self._batches.store
        if stream not in self._windows:
            self._windows[stream] = store.pick(stream.at(self.step), self.random)
        with torch.autocast(store.device.type, enabled=False):
            features = store.view(self._windows[stream], self._batches.pools.get(view), self._generator)
        if not self._batches.moving:
            return features
        if stream not in self._origins:
            self._origins[stream] = self._batches.moving.origins(features, self._generator)
        origins = self._origins[stream][:, None].expand_as(features)
        return torch.where(origins < 0, features.amin((1, 2), keepdim=True), features.gather(2, origins.clamp_min(0)))


def moved_targets(targets: Tensor, origins: Tensor) -> Tensor:
    """Targets (clips, frames + 1, classes, 2) that follow the features' `origins`. Silence holds no class."""
    frames, size = targets.shape[1] - 1, origins.shape[1]
    sources = origins[:, (torch.arange(frames) * size + size // 2) // frames]
    moved = targets[torch.arange(len(targets))[:, None], sources.clamp_min(0) * frames // size]
    moved[sources < 0] = targets.new_tensor([1.0, 0.0])
    return torch.cat([moved, targets[:, -1:]], 1)
