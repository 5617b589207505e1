"""Attacks that minimise squared distance + constant x a classification loss, and search for the constant."""

from collections.abc import Callable, Iterator

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from earmark.attacks.base import Attack, dot, filled, gradient, others, own, per_clip
from earmark.components import setting

Logits = Callable[[Tensor], Tensor]


class _Penalised(Attack):
    """Works on clips scaled to the box [0, 1], which is the batch's own range. A clip never fooled stays clean."""

    constant: float = setting(0.01, "the classification loss's first weight", gt=0)
    searches: int = setting(4, "constants tried for each clip", ge=1, le=50)
    growth: float = setting(10.0, "the factor on the constant until one succeeds; then it is bisected", gt=1)
    steps: int = setting(8, "optimiser steps for each constant", ge=1, le=10000)

    def attempts(
        self, logits_of: Logits, clean: Tensor, labels: Tensor, rivals: Tensor, constants: Tensor
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """Each point that the optimiser visits, and which of its clips are fooled."""
        raise NotImplementedError

    def perturb(self, network: nn.Module, clips: Tensor, labels: Tensor) -> Tensor:
        bottom, height = clips.min(), (clips.max() - clips.min()).clamp_min(1e-6)
        clean = (clips - bottom) / height
        with torch.no_grad():
            logits = network(clips).float()
        labels = filled(labels, logits)
        rivals = others(logits, labels).argmax(1)
        constants = torch.full_like(logits[:, 0], self.constant)
        failed, worked = torch.zeros_like(constants), torch.full_like(constants, torch.inf)
        best, nearest = clean, worked.masked_fill(logits.argmax(1) != labels, 0)
        for _ in range(self.searches):
            found = torch.zeros_like(labels, dtype=torch.bool)
            tries = self.attempts(lambda x: network(bottom + x * height).float(), clean, labels, rivals, constants)
            for point, fooled in tries:
                distance = dot(point - clean, point - clean)
                better = fooled & (distance < nearest)
                best, nearest = torch.where(per_clip(better), point, best), torch.where(better, distance, nearest)
                found |= fooled
            failed, worked = torch.where(found, failed, constants), torch.where(found, constants, worked)
            constants = torch.where(worked.isinf(), constants * self.growth, (failed + worked) / 2)
        return clips + (best - clean) * height


class CarliniWagner(_Penalised, name="cw"):
    """Carlini and Wagner's untargeted L2 attack: Adam on a logit margin, through tanh."""

    constant: float = setting(0.001, "the margin's first weight", gt=0)
    searches: int = setting(5, "constants tried for each clip", ge=1, le=50)
    kappa: float = setting(0.0, "the margin by which a wrong class must win", ge=0)
    step_size: float = setting(0.02, "Adam's learning rate, in tanh space", gt=0)

    def attempts(
        self, logits_of: Logits, clean: Tensor, labels: Tensor, rivals: Tensor, constants: Tensor
    ) -> Iterator[tuple[Tensor, Tensor]]:
        w = torch.atanh((2 * clean - 1) * 0.999999).requires_grad_()
        adam = torch.optim.Adam([w], self.step_size)
        for _ in range(self.steps):
            point = (w.tanh() + 1) / 2
            logits = logits_of(point)
            margin = own(logits, labels) - others(logits, labels).amax(1) + self.kappa
            yield point.detach(), margin < 0
            w.grad = gradient(dot(point - clean, point - clean) + constants * margin.relu(), w)
            adam.step()


class Lbfgs(_Penalised, name="lbfgs"):
    """Szegedy's attack: box-projected L-BFGS on the cross-entropy of a target, the likeliest wrong class."""

    history: int = setting(5, "curvature pairs remembered", ge=1, le=100)

    def attempts(
        self, logits_of: Logits, clean: Tensor, labels: Tensor, rivals: Tensor, constants: Tensor
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """torch's L-BFGS has one line search for a whole batch; here each clip has its own."""

        def objective(point: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            point = point.detach().requires_grad_()
            logits = logits_of(point)
            value = dot(point - clean, point - clean) + constants * F.cross_entropy(logits, rivals, reduction="none")
            return value.detach(), gradient(value, point), logits.argmax(1) != labels

        point, pairs, reach = clean, list[tuple[Tensor, Tensor]](), torch.ones_like(constants)
        value, slope, _ = objective(point)
        for _ in range(self.steps):
            trial = (point - per_clip(reach) * _newton_step(slope, pairs[-self.history :])).clamp(0, 1)
            trial_value, trial_slope, fooled = objective(trial)
            yield trial, fooled
            lower = trial_value < value
            pairs.append((trial - point, trial_slope - slope))
            point, slope = torch.where(per_clip(lower), trial, point), torch.where(per_clip(lower), trial_slope, slope)
            value, reach = torch.where(lower, trial_value, value), torch.where(lower, 1.0, reach / 2)


def _newton_step(slope: Tensor, pairs: list[tuple[Tensor, Tensor]]) -> Tensor:
    """The two-loop recursion, from the distance term's curvature of 2. Pairs that curve down are ignored."""
    step, terms = slope, []
    for moved, turned in reversed(pairs):
        curvature = dot(moved, turned)
        rho = torch.where(curvature > 1e-12, 1 / curvature, 0)
        alpha = rho * dot(moved, step)
        step = step - per_clip(alpha) * turned
        terms.append((moved, turned, rho, alpha))
    step = step / 2
    for moved, turned, rho, alpha in reversed(terms):
        step = step + per_clip(alpha - rho * dot(turned, step)) * moved
    return step
