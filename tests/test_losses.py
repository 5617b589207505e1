"""Each method's losses against its equations, worked in NumPy on a linear network and fixed views."""

import numpy as np
import pytest
import torch
from scipy.special import rel_entr, softmax
from torch import nn

from earmark import methods
from earmark.attacks import Fgsm
from earmark.methods.base import gaussian_ramp
from earmark.networks import Net

N, CLASSES, PROGRESS = 4, 3, 0.25
RAMP = np.exp(-5 * (1 - PROGRESS / 0.5) ** 2)


class FixedBatch:
    """Gives random views, and keeps each for the reference to use."""

    step, progress, attack = 2, PROGRESS, Fgsm(epsilon=0.3)

    def __init__(self):
        self.random, self._views = np.random.default_rng(1), np.random.default_rng(2)
        self.given, self.logged = {}, {}
        self.labels = np.eye(CLASSES)[[[0, 1, 2, 0], [2, 2, 1, 0]]]

    def _view(self, name):
        self.given.setdefault(name, []).append(self._views.normal(0, 3, (N, 5)))
        return torch.tensor(self.given[name][-1], dtype=torch.float32)[..., None]

    def labelled(self, view, *, stream=0):
        return self._view(f"x {view}"), torch.tensor(self.labels[stream], dtype=torch.float32)

    def unlabelled(self, view):
        return self._view(f"u {view}")

    def log(self, name, value):
        self.logged[name] = value.numpy()


def step(method):
    torch.manual_seed(0)
    method.setup(lambda: Net(nn.Flatten(), nn.Linear(5, CLASSES, bias=False)), CLASSES)
    if hasattr(method, "student"):
        method.student.head.reset_parameters()
    batch = FixedBatch()
    return {name: value.item() for name, value in method.losses(batch).items()}, batch


def weights(net):
    return net.head.weight.detach().double().numpy()


def p(net, x):
    return softmax(x @ weights(net).T, 1)


def ce(predicted, targets):
    return -(targets * np.log(predicted)).sum(1).mean()


def normalised(rows):
    return rows / rows.sum(-1, keepdims=True)


def mixed(x, y, random, *, alpha=None, weight=None):
    if alpha:
        drawn = random.beta(alpha, alpha, (len(x), 1))
        weight = np.maximum(drawn, 1 - drawn)
    partners = random.permutation(len(x))
    return weight * x + (1 - weight) * x[partners], weight * y + (1 - weight) * y[partners]


def approx(expected):
    return pytest.approx(expected, rel=1e-4, abs=1e-7)


def test_the_ramp_rises_to_one():
    assert [gaussian_ramp(at, 0.5) for at in (0, 0.25, 0.5, 0.9)] == approx([np.exp(-5), np.exp(-1.25), 1, 1])
    assert gaussian_ramp(0, 0) == 1


@pytest.mark.parametrize("mixup", [False, True])
def test_supervised(mixup):
    losses, batch = step(method := methods.Supervised(mixup=mixup))
    x, y = batch.given["x weak"][0], batch.labels[0]
    x, y = mixed(x, y, np.random.default_rng(1), alpha=0.4) if mixup else (x, y)
    assert losses == approx({"labelled": ce(p(method.network, x), y)})


@pytest.mark.parametrize(
    ("method", "guessed_on", "trained_on", "weight"),
    [
        (methods.PseudoLabel(threshold=0.7, weight=2), "u clean", "u weak", 2 * RAMP),
        (methods.FixMatch(threshold=0.7, weight=2), "u weak", "u strong", 2),
    ],
)
def test_thresholded_pseudo_labels(method, guessed_on, trained_on, weight):
    losses, batch = step(method)
    guesses = p(method.network, batch.given[guessed_on][0])
    accepted = guesses.max(1) >= 0.7
    assert 0 < accepted.sum() < N
    each = -np.log(p(method.network, batch.given[trained_on][0])[range(N), guesses.argmax(1)])
    labelled = ce(p(method.network, batch.given["x weak"][0]), batch.labels[0])
    assert losses == approx({"labelled": labelled, "unlabelled": weight * each[accepted].sum() / N})
    assert batch.logged["accepted"] == approx(accepted.mean())
    assert batch.logged["accepted_by_class"] == approx(np.bincount(guesses.argmax(1), accepted, CLASSES) / N)


def test_freematch():
    losses, batch = step(method := methods.FreeMatch(decay=0.01, fairness=0.5))
    weak, strong = (p(method.network, batch.given[view][0]) for view in ("u weak", "u strong"))
    overall, by_class, votes = (
        0.01 / CLASSES + 0.99 * now
        for now in (weak.max(1).mean(), weak.mean(0), np.eye(CLASSES)[weak.argmax(1)].mean(0))
    )
    accepted = weak.max(1) >= (overall * by_class / by_class.max())[weak.argmax(1)]
    assert 0 < accepted.sum() < N
    counts = np.bincount(strong[accepted].argmax(1), minlength=CLASSES)
    seen = normalised(strong[accepted].sum(0)[counts > 0] / counts[counts > 0])
    assert losses["unlabelled"] == approx(-np.log(strong[range(N), weak.argmax(1)])[accepted].sum() / N)
    assert losses["fairness"] == approx(0.5 * (normalised(by_class / votes)[counts > 0] * np.log(seen)).sum())


@pytest.mark.parametrize(
    ("method", "mixings"),
    [
        (methods.MixMatch(), [{"alpha": 0.75}]),
        (methods.MixMatch(mixup=False), [{"weight": 1}]),
        (methods.IterMixup(), [{"weight": 0.25}, {"weight": 0.5}, {"weight": 0.75}]),
        (methods.IterMixup(weights=(0.2, 0.9), as_alphas=True), [{"alpha": 0.2}, {"alpha": 0.9}]),
    ],
)
def test_mixmatch_and_itermixup(method, mixings):
    losses, batch = step(method)
    views, random, terms = batch.given["u weak"], np.random.default_rng(1), []
    guess = normalised(np.mean([p(method.network, view) for view in views], 0) ** 2)
    for mixing in mixings:
        x, y = mixed(
            np.vstack([*batch.given["x weak"], *views]), np.vstack([batch.labels[0], guess, guess]), random, **mixing
        )
        terms.append([ce(p(method.network, x[:N]), y[:N]), RAMP * ce(p(method.network, x[N:]), y[N:])])
    assert list(losses.values()) == approx(np.mean(terms, 0))


def test_guesses_on_clean_clips():
    losses, batch = step(method := methods.MixMatch(mixup=False, views=1, clean_guess=True))
    guess, on_weak = (p(method.network, batch.given[view][0]) for view in ("u clean", "u weak"))
    assert losses["unlabelled"] == approx(RAMP * ce(on_weak, normalised(guess**2)))
    losses, batch = step(method := methods.MeanTeacher(teacher_view="clean"))
    student, teacher = (
        p(net, np.vstack(batch.given[f"x {view}"] + batch.given[f"u {view}"]))
        for net, view in [(method.student, "weak"), (method.network, "clean")]
    )
    assert losses["consistency"] == approx(RAMP * ((student - teacher) ** 2).mean())


@pytest.mark.parametrize("power", [1, 0.25])
def test_remixmatch(power):
    losses, batch = step(method := methods.ReMixMatch(alignment=power))
    [weak], strong, labels = batch.given["u weak"], batch.given["u strong"], batch.labels[0]
    raw = p(method.network, weak)
    guess = normalised(normalised(raw * (labels.mean(0) / raw.mean(0)) ** power) ** 2)
    clips, targets = np.vstack([*batch.given["x strong"], weak, *strong]), np.vstack([labels, guess, guess, guess])
    x, y = mixed(clips, targets, np.random.default_rng(1), alpha=0.75)
    expected = {
        "labelled": ce(p(method.network, x[:N]), y[:N]),
        "unlabelled": 1.5 * ce(p(method.network, x[N:]), y[N:]),
        "unmixed": 0.5 * ce(p(method.network, strong[0]), guess),
    }
    assert losses == approx(expected)


def test_mean_teacher():
    losses, batch = step(method := methods.MeanTeacher())
    student, teacher = (
        p(net, np.vstack([batch.given["x weak"][own], batch.given["u weak"][own]]))
        for own, net in enumerate([method.student, method.network])
    )
    expected = {"labelled": ce(student[:N], batch.labels[0]), "consistency": RAMP * ((student - teacher) ** 2).mean()}
    assert losses == approx(expected)
    for batch.step, decay in [(2, 2 / 3), (10**6, 0.999)]:
        average = decay * weights(method.network) + (1 - decay) * weights(method.student)
        method.after_step(batch)
        assert weights(method.network) == approx(average)


def test_deep_co_training():
    losses, batch = step(method := methods.DeepCoTraining(ramp=0.5))
    nets, clean, attacked = [method.network, method.partner], [], []
    assert not np.allclose(*map(weights, nets))
    for own, net in enumerate(nets):
        x = np.vstack([batch.given["x weak"][own], batch.given["u weak"][own]])
        clean.append(p(net, x))
        targets = np.vstack([batch.labels[own], np.eye(CLASSES)[clean[own][N:].argmax(1)]])
        attacked.append(x + 0.3 * np.sign((clean[own] - targets) @ weights(net)))
    middle = (clean[0][N:] + clean[1][N:]) / 2
    expected = {
        "labelled": ce(clean[0][:N], batch.labels[0]) + ce(clean[1][:N], batch.labels[1]),
        "co_training": RAMP * sum(rel_entr(each[N:], middle).sum(1).mean() for each in clean) / 2,
        "difference": RAMP * 0.5 * (ce(p(nets[1], attacked[0]), clean[0]) + ce(p(nets[0], attacked[1]), clean[1])),
    }
    assert losses == approx(expected)
