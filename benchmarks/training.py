"""Training beside the plain baselines: a whole command, single steps, and the accuracy that both reach.

Both sides have the same allocator settings.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from unittest import mock

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

import earmark
from benchmarks import plain
from benchmarks.common import command, fresh_process, peak_mb, seconds, splits, with_few_labels
from earmark.allocator import keep_freed_memory
from earmark.data.readers.clip_tables import format_clips
from earmark.evaluation.statistics import interval
from earmark.hardware import pick_device, uses_bfloat16
from earmark.networks import winograd
from earmark.progress import timing

_EPOCHS, _REPEATS = 5, 3
_STEPS = 3  # the fastest counts, since the heap grows during the first few
_PAPERS = {
    "supervised": ("cheifa2022", plain.supervised),
    "mixmatch": ("jain2023", plain.mixmatch),
    "itermixup": ("jain2023", plain.itermixup),
    "deep-co-training": ("cheifa2022", plain.deep_co_training),
}
# torch, oneDNN and MKL each keep to the instructions of a laptop from before bfloat16.
_AVX2_ONLY = {"ATEN_CPU_CAPABILITY": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}


def _plain_training(*given, **options):
    keep_freed_memory()
    return plain.train_and_score(*given, **options)


def whole_command(data, scratch):
    yield f"WRN-28-2, {_EPOCHS} epochs of an ESC-10 fold, from a cold start", "seconds", "times as fast"
    pool, test = next(splits(data, "esc10"))
    loop = partial(_plain_training, epochs=_EPOCHS, batch_size=64, hop=512, seed=0)
    theirs = seconds(lambda: fresh_process(loop, pool.clips, test.clips[:1], pick_device()))
    yield "the plain loop", theirs, ""
    (table := scratch / "clips.csv").write_text(format_clips(table, pool.clips))
    words = "--recipe", "cheifa2022", "--method", "supervised", "--set", f"epochs={_EPOCHS}", "--out", scratch / "model"
    ours = seconds(lambda: command("train", table, *words, env=os.environ | {"EARMARK_CACHE": str(scratch)}))
    yield "`earmark train`", ours, theirs / ours


def _plain_step(make, paths, device):
    keep_freed_memory()
    step = make(torch.stack(list(map(plain.waveform, paths))), torch.arange(len(paths)) % 10, device)
    return seconds(step, _STEPS), round(peak_mb())


def _our_step(pool, method, recipe, size):
    keep_freed_memory()
    with timing("Training") as times:
        earmark.train(pool, recipe=recipe, method=method, settings={"steps": _STEPS, "batch_size": size})
    return min(times), round(peak_mb())


def _both_steps(pool, method, size):
    recipe, make = _PAPERS[method]
    theirs, their_mb = fresh_process(_plain_step, make, [clip.path for clip in pool.clips[:size]], pick_device())
    ours, our_mb = fresh_process(_our_step, pool, method, recipe, size)
    return size, theirs, ours, theirs / ours, their_mb, our_mb


def steps(data, scratch):
    yield "a step", "batch", "plain (s)", "earmark (s)", "times as fast", "plain (MB)", "earmark (MB)"
    pool = with_few_labels(next(splits(data, "esc10"))[0], 16, 0)
    for method in _PAPERS:
        for size in (16, 64):
            yield method, *_both_steps(pool, method, size)
    with mock.patch.dict(os.environ, _AVX2_ONLY):
        yield "mixmatch, AVX2 only", *_both_steps(pool, "mixmatch", 16)


def _without_winograd(*given):
    with mock.patch.object(winograd, "is_faster", return_value=False):
        return _our_step(*given)


def winograd_alone(data, scratch):
    yield "a supervised step, held to AVX2", "direct (s)", "Winograd (s)", "times as fast"
    pool = with_few_labels(next(splits(data, "esc10"))[0], 2, 0)
    with mock.patch.dict(os.environ, _AVX2_ONLY):
        direct, ours = (
            fresh_process(way, pool, "supervised", "cheifa2022", 16)[0] for way in (_without_winograd, _our_step)
        )
    yield "WRN-28-2, batch 16", direct, ours, direct / ours


def ceiling(data, scratch):
    yield "at the hardware's precision", "GFLOP/s", "clips a second"
    device, clips = pick_device(), 64
    with FlopCounterMode(display=False) as counter:
        plain.network("cpu")(torch.zeros(1, 64, 431)).sum().backward()
    per_clip = counter.get_total_flops()
    kind = {"device": device, "dtype": torch.bfloat16 if uses_bfloat16(device, "auto") else torch.float32}
    square, kernel = torch.randn(2048, 2048, **kind), torch.randn(128, 128, 3, 3, **kind)
    maps = torch.randn(32, 128, 32, 54, **kind).to(memory_format=torch.channels_last)
    product = seconds(lambda: (square @ square)[0, 0].item(), 10)
    convolution = seconds(lambda: torch.conv2d(maps, kernel, padding=1)[0, 0, 0, 0].item(), 10)
    step, _ = _our_step(next(splits(data, "esc10"))[0], "supervised", "cheifa2022", clips)
    rates = {
        "a matrix product": 2 * 2048**3 / product,
        "a 3x3 convolution": 2 * kernel[0].numel() * maps.numel() / convolution,
        "earmark's whole step": per_clip * clips / step,
    }
    yield from ((name, round(rate / 1e9), round(rate / per_clip)) for name, rate in rates.items())


def _both_accuracies(data, repeat):
    torch.set_num_threads(1)
    size, scores = {"epochs": 30, "batch_size": 32, "hop": 4096}, []
    for seed, (pool, test) in enumerate(splits(data, "esc10"), 5 * repeat):
        theirs = plain.train_and_score(pool.clips, test.clips, pick_device(), seed=seed, **size)
        ours = earmark.train(
            pool, recipe="cheifa2022", method="supervised", settings=size | {"window": "hann"}, seed=seed
        )
        scores.append((100 * theirs, 100 * earmark.evaluate(ours, test).accuracy))
    return np.array(scores)


def parity(data, scratch):
    yield "WRN-28-2 on 64 x 54, five ESC-10 folds", "plain (%)", "earmark (%)"
    with ThreadPoolExecutor(2) as lanes:
        repeats = list(lanes.map(partial(fresh_process, _both_accuracies, data), range(_REPEATS)))
    yield from ((f"repeat {number}", *scores.mean(0)) for number, scores in enumerate(repeats, 1))
    plains, ours = np.concatenate(repeats).T
    yield "mean", plains.mean(), ours.mean()
    yield "95% interval of earmark's lead", *interval(ours - plains)
