"""Augmentations and the log-mel beside audiomentations and librosa, on 5 s clips at 44.1 kHz."""

import warnings
from functools import partial

import numpy as np
import soundfile
import torch

from benchmarks.common import seconds, splits
from earmark import augmentations as ours
from earmark.audio.decode import read
from earmark.audio.features import LogMel

RATE = 44100


def speeds(data, scratch):
    import audiomentations as theirs
    import librosa

    yield "clips a second", "peer", "theirs", "earmark", "times as fast"
    warnings.simplefilter("ignore")
    clips = np.stack([np.resize(read(clip.path, RATE), 5 * RATE) for clip in next(splits(data, "esc10"))[1].clips[::5]])
    soundfile.write(scratch / "noise.wav", np.concatenate(clips[2:8]), RATE)
    batch, generator = torch.from_numpy(clips), torch.Generator()
    pairs = [
        (ours.PitchShift(), theirs.PitchShift(-2, 2, p=1)),
        (ours.TimeStretch(), theirs.TimeStretch(p=1)),
        (ours.Noise(), theirs.AddGaussianSNR(p=1)),
        (ours.BackgroundNoise(folder=str(scratch)), theirs.AddBackgroundNoise(scratch, p=1)),
        (ours.Compression(), theirs.Limiter(p=1)),
        (ours.TimeShift(), theirs.Shift(p=1)),
        (ours.Occlusion(), theirs.TimeMask(0.01, 0.25, p=1)),
        (ours.Speed(), theirs.Resample(RATE // 2, RATE * 3 // 2, p=1)),
        (ours.Gain(), theirs.Gain(p=1)),
    ]
    jobs = [
        (mine.name, type(peer).__name__, partial(mine, rate=RATE, generator=generator), partial(peer, sample_rate=RATE))
        for mine, peer in pairs
    ]

    def log_mel(clip):
        return librosa.power_to_db(librosa.feature.melspectrogram(y=clip, sr=RATE, n_mels=64, htk=True, norm=None))

    jobs.append(("log-mel", "librosa", LogMel(fft_size=2048, hop=512, relative=False).build(RATE), log_mel))
    for name, peer_name, mine, peer in jobs:
        repeats = 2 if name in ("pitch-shift", "time-stretch") else 12
        peer_rate = len(clips) / seconds(lambda peer=peer: list(map(peer, clips)), repeats)
        rate = len(clips) / seconds(partial(mine, batch), repeats)
        yield name, peer_name, round(peer_rate), round(rate), rate / peer_rate
