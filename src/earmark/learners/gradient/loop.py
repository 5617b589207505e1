"""The one training loop. It owns the optimiser, schedule, precision, logging and checkpoints."""

import math
import time
from collections.abc import Callable
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.swa_utils import update_bn

from earmark.encoders import Embedder
from earmark.errors import EarmarkError
from earmark.files import fingerprint
from earmark.hardware import autocast
from earmark.learners.base import Callback, Training
from earmark.learners.gradient.batches import Batches, Step, Stream
from earmark.learners.gradient.checkpoints import Checkpoint, History
from earmark.learners.recipe import Recipe
from earmark.methods import Method
from earmark.networks import Net
from earmark.progress import track

_LOG_POINTS, _MOST_STEPS_UNLOGGED = 50, 100
_SETTLING_BATCHES = 16


def train[N: nn.Module](
    new_network: Callable[[], N], classes: int, batches: Batches, training: Training
) -> tuple[list[N], History]:
    """Run the recipe's method on new networks, and return those that become the model."""
    recipe = training.recipe
    assert recipe.method and recipe.task
    method = recipe.method.but()
    method.task = recipe.task
    method.setup(cast(Callable[[], Net], new_network), classes)
    data = [(sound.key, sound.clip.label) for sound in batches.store.windowed.sounds], batches.targets.sum(0).tolist()
    name = fingerprint(recipe.outcome_spec(), training.seed, data, training.device.type)
    history = run(
        method, batches, Checkpoint(training.checkpoint, name) if training.checkpoint else None, training.callback
    )
    return cast(list[N], method.kept()), history


def run(method: Method, batches: Batches, checkpoint: Checkpoint | None, callback: Callback) -> History:
    """Train `method` in place. Values leave the device only when a line of the history is due."""
    recipe, device, steps = batches.recipe, batches.store.device, batches.steps
    method.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    optimiser = _optimiser(method, recipe)
    history = checkpoint.restore(method, optimiser) if checkpoint else []
    first = history[-1]["step"] if history else 0
    interval = min(math.ceil(steps / _LOG_POINTS), _MOST_STEPS_UNLOGGED)
    pending: dict[str, list[Tensor]] = {}
    saved_at = time.monotonic()

    for step in track(range(first, steps), "Training", steps - first):
        batch = Step(batches, step)
        _seed_dropout(device, int(batch.random.integers(2**62)))
        for group in optimiser.param_groups:
            group["lr"] = group["share"] * learning_rate(recipe, step, steps)
        with autocast(device, recipe.precision):
            losses = method.losses(batch)
        total = torch.stack(list(losses.values())).sum()
        total.backward()
        optimiser.step()
        optimiser.zero_grad()
        method.after_step(batch)

        for name, value in {"loss": total, **losses, **batch.logged}.items():
            pending.setdefault(name, []).append(value.detach())
        if (step + 1) % interval == 0 or step + 1 == steps:
            line: dict[str, Any] = {
                name: torch.stack(values).cpu().double().mean(0).tolist() for name, values in pending.items()
            }
            if not math.isfinite(line["loss"]):
                raise EarmarkError(f"The loss stopped being finite by step {step + 1}. Lower learning_rate.")
            history.append({"step": step + 1, **line})
            callback(dict(history[-1]))
            pending.clear()
            if checkpoint and time.monotonic() - saved_at >= recipe.checkpoint_seconds:
                checkpoint.save(method, optimiser, history)
                saved_at = time.monotonic()
    for network in method.kept() if recipe.settle_batch_norm else []:
        _settle_batch_norm(network, batches)
    return history


def _settle_batch_norm(network: nn.Module, batches: Batches) -> None:
    """Training saw augmented and mixed clips, whose statistics are not those of the clips to come."""
    store, random, size = batches.store, np.random.default_rng(batches.seed), 2 * batches.recipe.batch_size
    clips = Stream(np.arange(len(batches.targets)), size, batches.seed)
    steps = range(min(math.ceil(len(batches.targets) / size), _SETTLING_BATCHES))
    _seed_dropout(store.device, batches.seed)
    with autocast(store.device, batches.recipe.precision):
        update_bn((store.features(store.pick(clips.at(step), random)) for step in steps), network)


def learning_rate(recipe: Recipe, step: int, steps: int) -> float:
    """A linear rise over the warm-up, then half a cosine down to zero."""
    rising = int(recipe.warm_up * steps)
    if step < rising:
        return recipe.learning_rate * (step + 1) / rising
    return recipe.learning_rate * (1 + math.cos(math.pi * (step - rising) / (steps - rising))) / 2


def _optimiser(method: nn.Module, recipe: Recipe) -> torch.optim.Optimizer:
    pretrained = {weight for part in method.modules() if isinstance(part, Embedder) for weight in part.parameters()}
    weights = [weight for weight in method.parameters() if weight.requires_grad]
    groups = [
        {"params": [weight for weight in weights if weight not in pretrained], "share": 1.0},
        {"params": [weight for weight in weights if weight in pretrained], "share": recipe.encoder_rate_share},
    ]
    return torch.optim.AdamW(groups, weight_decay=recipe.weight_decay, fused=True)


def _seed_dropout(device: torch.device, seed: int) -> None:
    generator = torch.cuda.default_generators[device.index or 0] if device.type == "cuda" else torch.default_generator
    generator.manual_seed(seed)
