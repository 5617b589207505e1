"""The baselines: the same network and losses, in eager float32, written the usual way."""

import random

import soundfile
import torch
import torch.nn.functional as F
from torch import nn

from earmark.audio.spectra import mel_filters
from earmark.networks import Network

FILTERS, TAPER = mel_filters(44100, 2048, 64), torch.hann_window(2048)


def network(device):
    _, (convolution, pool, relu), *rest = Network.create("wrn28-2").build(64, 10).body
    net = nn.Sequential(nn.Unflatten(1, (1, 64)), convolution, relu, pool, *rest, nn.Linear(128, 10))
    for layer in net.modules():
        if isinstance(layer, nn.Conv2d):
            layer.__class__ = nn.Conv2d  # torch's own, without earmark's choice of algorithm
    return net.to(device)


def waveform(path):
    """An ESC-10 clip, padded or cut to 5 s."""
    samples = torch.from_numpy(soundfile.read(path, dtype="float32", always_2d=True)[0].mean(1))
    return F.pad(samples, (0, 220_500 - len(samples)))


def log_mel(clip, hop=512):
    power = torch.stft(clip, 2048, hop, window=TAPER, return_complex=True).abs() ** 2
    return 10 * (FILTERS.T @ power).clamp_min(1e-10).log10()


def weak_view(clip):
    kind, size = random.choice(["occlusion", "speed", "cutout", None, None, None]), len(clip)
    if kind == "occlusion":
        clip = clip.clone()
        clip[(start := random.randrange(size * 3 // 4)) : start + random.randrange(size // 4)] = 0
    if kind == "speed":
        clip = F.interpolate(clip[None, None], int(size * random.uniform(0.5, 1.5)))[0, 0]
        clip = F.pad(clip, (0, size - len(clip)))
    levels = log_mel(clip)
    if kind == "cutout":
        levels[random.randrange(32) :][:19, random.randrange(215) :][:, :129] = -80
    return levels


def stepper(nets, loss):
    adam = torch.optim.Adam([weight for net in nets for weight in net.parameters()], foreach=False)

    def step():
        adam.zero_grad()
        (total := loss()).backward()
        adam.step()
        return total.item()

    return step


def train_and_score(train, test, device, *, epochs, batch_size, hop, seed):
    """Cheifa's supervised baseline from files, with the log-mels computed once. Returns the accuracy on `test`."""
    torch.manual_seed(seed)
    classes, net = sorted({clip.label for clip in train}), network(device)

    def examples(clips):
        levels = torch.stack([log_mel(waveform(clip.path), hop) for clip in clips])
        return levels.to(device), torch.tensor([classes.index(clip.label) for clip in clips], device=device)

    x, y = examples(train)
    batches = [rows for _ in range(epochs) for rows in torch.randperm(len(x)).split(batch_size)]
    adam = torch.optim.Adam(net.parameters(), 0.003, foreach=False)
    cosine = torch.optim.lr_scheduler.CosineAnnealingLR(adam, len(batches))
    for rows in batches:
        adam.zero_grad()
        F.cross_entropy(net(x[rows]), y[rows]).backward()
        adam.step()
        cosine.step()
    x, y = examples(test)
    with torch.no_grad():
        return (net.eval()(x).argmax(1) == y).float().mean().item()


def supervised(clips, labels, device):
    net, levels = network(device), torch.stack([log_mel(clip) for clip in clips]).to(device)
    return stepper([net], lambda: F.cross_entropy(net(levels), labels.to(device)))


def mixmatch(clips, labels, device, weights=None):
    """With `weights`, IterMixup."""
    net, half = network(device), len(clips) // 2

    def loss():
        x, *views = (
            torch.stack([weak_view(c) for c in part]).to(device) for part in (clips[:half], *[clips[half:]] * 2)
        )
        with torch.no_grad():
            guess = F.normalize(sum(net(view).softmax(1) for view in views) ** 2, p=1)
        both = torch.cat([x, *views]), torch.cat([F.one_hot(labels[:half], 10).to(device), guess, guess])
        terms, drawn = [], random.betavariate(0.75, 0.75)
        for weight in weights or [max(drawn, 1 - drawn)]:
            partners = torch.randperm(3 * half)
            inputs, targets = (each[partners].lerp(each, weight) for each in both)
            terms += [F.cross_entropy(net(inputs[part]), targets[part]) for part in (slice(half), slice(half, None))]
        return sum(terms) * 2 / len(terms)

    return stepper([net], loss)


def itermixup(clips, labels, device):
    return mixmatch(clips, labels, device, [0.25, 0.5, 0.75])


def deep_co_training(clips, labels, device):
    nets, half = [network(device), network(device)], len(clips) // 2
    x, u = torch.stack([log_mel(clip) for clip in clips]).to(device).split(half)
    y = labels[:half].to(device)

    def fgsm(net, inputs, targets):
        inputs = inputs.clone().requires_grad_()
        F.cross_entropy(net.eval()(inputs), targets).backward()
        net.train().zero_grad()
        return (inputs + 0.02 * inputs.grad.sign()).detach()

    def loss():
        on_x, on_u = ([net(part) for net in nets] for part in (x, u))
        total = sum(F.cross_entropy(logits, y) for logits in on_x)
        middle = (on_u[0].softmax(1) + on_u[1].softmax(1)).log() - 0.693
        total += sum(F.kl_div(middle, logits.softmax(1), reduction="batchmean") for logits in on_u) / 2
        for own, (net, other) in enumerate([nets, nets[::-1]]):
            for part, clean, targets in [(x, on_x[own], y), (u, on_u[own], on_u[own].argmax(1))]:
                total += F.cross_entropy(other(fgsm(net, part, targets)), clean.softmax(1).detach()) / 4
        return total

    return stepper(nets, loss)
