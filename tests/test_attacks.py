import copy

import foolbox
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import CLASSES, seeded, sound

import earmark
from earmark.attacks import Attack, CarliniWagner, DeepFool, Fgsm, Universal

STRONG = {"fgsm": {"epsilon": 6}, "universal": {"epsilon": 25}, "cw": {"step_size": 0.1}, "lbfgs": {}, "deepfool": {}}


@pytest.fixture(scope="module")
def victim(model):
    loaded, random = earmark.load(model), np.random.default_rng(5)
    clips = loaded.front_end(torch.from_numpy(np.stack([sound(name, random) for name in CLASSES * 4])))
    labels = torch.arange(3).repeat(4)
    assert torch.equal(loaded.network(clips).argmax(1), labels)
    return loaded.network, clips, labels


def sizes(changes):
    return changes.flatten(1).norm(dim=1)


def test_every_attack_is_tested():
    assert set(Attack.registry) == {*STRONG, "none"}


@pytest.mark.parametrize("reduced", [False, True])
@pytest.mark.parametrize("name", STRONG)
def test_an_attack_flips_more_than_noise_of_its_size(victim, name, reduced, device):
    network, clips, labels = (copy.deepcopy(part).to(device) for part in victim)
    with torch.autocast(device, torch.bfloat16, enabled=reduced):
        change = Attack.create({"name": name} | STRONG[name])(network, clips, labels) - clips
        noise = torch.randn(clips.shape, generator=seeded()).to(device)
        noise *= (sizes(change) / sizes(noise))[:, None, None]
        flipped, by_chance = ((network(clips + each).argmax(1) != labels).float().mean() for each in (change, noise))
    assert flipped >= by_chance + 0.3


def test_the_papers_tiny_epsilon_keeps_its_effect_in_bfloat16(victim):
    network, clips, labels = victim

    def rise(reduced):
        with torch.autocast("cpu", torch.bfloat16, enabled=reduced):
            logits = [network(each) for each in (clips, Fgsm()(network, clips, labels))]
        return (
            (
                F.cross_entropy(logits[1].double(), labels, reduction="none")
                / F.cross_entropy(logits[0].double(), labels, reduction="none")
            )
            .log()
            .mean()
        )

    assert rise(False) > 0 and rise(True) == pytest.approx(rise(False), rel=0.5)


@pytest.mark.parametrize("name", Attack.registry)
def test_an_attack_leaves_no_trace(victim, name):
    network, clips = copy.deepcopy(victim[0]).train().requires_grad_(), victim[1][:3]
    before = copy.deepcopy(network.state_dict())
    assert not Attack.create(name)(network, clips).requires_grad and not clips.requires_grad
    assert all(module.training for module in network.modules()) and all(w.grad is None for w in network.parameters())
    assert all(torch.equal(value, before[key]) for key, value in network.state_dict().items())


def test_the_universal_perturbation_is_one_for_all_batches(victim):
    network, clips, labels = victim
    attacked = Universal(epsilon=1).aimed(network, clips[:6], labels[:6])
    changes = torch.cat([attacked(network, part, None) - part for part in clips.split(5)])
    assert (changes - changes[0]).abs().max() < 1e-4 and changes.abs().max() == pytest.approx(1, abs=1e-4)


def test_fgsm_and_deepfool_match_foolbox(victim):
    network, clips, labels = victim
    theirs = foolbox.PyTorchModel(network, bounds=(-1e4, 1e4), device="cpu")
    expected = foolbox.attacks.FGSM().run(theirs, clips, labels, epsilon=0.5)
    assert ((Fgsm(epsilon=0.5)(network, clips, labels) - expected).abs() < 1e-3).float().mean() > 0.99
    expected = foolbox.attacks.L2DeepFoolAttack(steps=10, candidates=3).run(theirs, clips, labels) - clips
    ours = DeepFool()(network, clips, labels) - clips
    assert (sizes(ours - expected) / sizes(expected)).median() < 0.02


def test_carlini_wagner_matches_foolbox(victim):
    network, clips, labels = victim[0], victim[1][:3], victim[2][:3]
    theirs = foolbox.PyTorchModel(network, bounds=(float(clips.min()) - 1e-4, float(clips.max()) + 1e-4), device="cpu")
    # Foolbox measures distance in dB, and earmark in shares of the box, so the constants differ by the box squared.
    box = float(clips.max() - clips.min())
    reference = foolbox.attacks.L2CarliniWagnerAttack(
        4, 30, stepsize=0.05, initial_const=0.1 * box**2, abort_early=False
    )
    expected = reference.run(theirs, clips, labels) - clips
    ours = CarliniWagner(searches=4, steps=30, step_size=0.05, constant=0.1)(network, clips, labels)
    assert (network(ours).argmax(1) != labels).all()
    assert sizes(ours - clips).tolist() == pytest.approx(sizes(expected).tolist(), rel=0.1)


def test_evaluate_reports_accuracy_under_attack(model, held_out):
    attacks = ["none", "deepfool", {"name": "universal", "epsilon": 25}]
    clean, fooled, shared = (earmark.evaluate(model, held_out, attack=attack) for attack in attacks)
    assert clean.attack["accuracy"] == clean.accuracy == fooled.accuracy == 1
    assert fooled.attack["accuracy"] < 0.2 and shared.attack["accuracy"] < 1
