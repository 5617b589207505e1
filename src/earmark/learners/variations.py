"""Augmented and mixed copies of a corpus's clips, for a teacher to label."""

from pathlib import Path

import torch

from earmark.audio.encode import wav_bytes
from earmark.audio.spectra import peak_normalised
from earmark.augmentations import Noise, Speed
from earmark.data.clips import Clip
from earmark.data.windowed import WindowedCorpus
from earmark.files import write_file

_COPIES, _ENOUGH = 4, 1600
_MIXED_SHARE, _MIX_DB = 0.5, 20
_BATCH = 16


def write_variations(windowed: WindowedCorpus, folder: Path, seed: int) -> list[Clip]:
    """Each is faster or slower, in some noise, and half the time over another clip. A large corpus needs none."""
    generator, windows = torch.Generator().manual_seed(seed), len(windowed.owners)
    order = torch.randperm(windows, generator=generator).repeat(_COPIES)[: max(_ENOUGH - windows, 0)]
    speed, noise, clips = Speed(min_length=0.75, max_length=1.3), Noise(min_snr_db=15, max_snr_db=70), list[Clip]()
    for rows in filter(len, order.split(_BATCH)):
        others = torch.randint(windows, rows.shape, generator=generator)
        own, under = (
            peak_normalised(speed(windowed.waveforms(each.tolist()), rate=windowed.rate, generator=generator))
            for each in (rows, others)
        )
        is_mixed, depth = torch.rand(2, len(rows), 1, generator=generator)
        mixed = own + (is_mixed < _MIXED_SHARE) * 10 ** (-_MIX_DB * depth / 20) * under
        for samples in peak_normalised(noise(mixed, rate=windowed.rate, generator=generator)):
            clips.append(Clip(folder / f"{len(clips)}.wav"))
            write_file(clips[-1].path, wav_bytes(samples.numpy(), windowed.rate))
    return clips
