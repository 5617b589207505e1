"""`earmark augment`."""

import tempfile
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from earmark.audio.decode import open_audio, stream
from earmark.audio.encode import wav_bytes
from earmark.audio.spectra import MelLevels, peak_normalised
from earmark.audio.windows import slide
from earmark.augmentations import Augmentation, BackgroundNoise
from earmark.corpus.synthetic import coloured_noise
from earmark.errors import EarmarkError
from earmark.figures import render, spectrogram_png
from earmark.files import PathLike, write_file

_SECONDS, _BANDS, _DRAWS = 10, 96, 4
_TEMPLATE = Path(__file__).with_name("gallery.html")


def augment(audio: PathLike, out: PathLike, *, background: PathLike | None = None, seed: int = 0) -> Path:
    """Write a page to hear and see each augmentation of the first 10 s of `audio`, and return its path.

    `background` is a folder of recordings for `background-noise`; without one, a synthetic rumble stands in.
    """
    audio, page = Path(audio), Path(out) / "index.html"
    is_gallery = page.is_file() and b"<title>Augmentations of" in page.read_bytes()
    if (
        page.parent.is_dir() and any(page.parent.iterdir()) and not is_gallery
    ) or audio.parent.resolve() == page.parent.resolve():
        raise EarmarkError(f"{out} holds other files, which might be overwritten. Choose a new or empty folder.")
    with open_audio(audio) as source:
        rate = min(max(source.rate, 8000), 48_000)
    _, samples = next(slide(stream(audio, rate), _SECONDS * rate, _SECONDS * rate))
    clip = peak_normalised(torch.from_numpy(samples)[None]) / 4  # room for the gain
    fft_size = 512 if rate < 20_000 else 2048
    levels = MelLevels(rate, fft_size, fft_size // 4, _BANDS)
    top = float(levels(clip).max())

    items = [{"name": "original", "about": "The sound as it is."}]
    results = [(clip, levels(clip) - top)]
    clean = results[0][1].clamp_min(-80)
    with tempfile.TemporaryDirectory() as scratch:
        rumble = coloured_noise(np.random.default_rng(0), len(samples) + rate, rate, 2, 300) / 8
        write_file(Path(scratch, "rumble.wav"), wav_bytes(rumble.astype(np.float32), rate))
        for name, kind in Augmentation.registry.items():
            transform = kind(folder=str(background or scratch)) if issubclass(kind, BackgroundNoise) else kind()
            generator = torch.Generator().manual_seed(seed)
            if transform.domain == "waveform":
                heard = transform(clip.repeat(_DRAWS, 1), rate=rate, generator=generator)
                seen = levels(heard) - top
            else:
                seen = transform(clean.repeat(_DRAWS, 1, 1), rate=rate, generator=generator)
                heard = _audible(clip, seen + top, levels)
            plainest = (seen.clamp_min(-80) - clean).abs().mean((1, 2)).argmax()[None]
            results.append((heard[plainest], seen[plainest]))
            items.append({"name": name, "about": kind.__doc__ or ""})
    write_file(page, render(_TEMPLATE, name=audio.name, items=items))
    for item, (waveform, features) in zip(items, results, strict=True):
        write_file(page.with_name(f"{item['name']}.wav"), wav_bytes(waveform[0].numpy(), rate))
        write_file(page.with_name(f"{item['name']}.png"), spectrogram_png(features[0]))
    return page


def _audible(clip: Tensor, wanted: Tensor, levels: MelLevels) -> Tensor:
    """The clip, filtered moment by moment until its log-mel is about `wanted`."""
    noisy = clip + 1e-5 * torch.randn(clip.shape, generator=torch.Generator().manual_seed(0))
    gains_db = torch.nn.functional.normalize(levels.filters, p=1) @ (wanted - levels(noisy))
    spectra = torch.stft(
        noisy, levels.fft_size, levels.hop, window=levels.taper, pad_mode="constant", return_complex=True
    )
    return torch.istft(
        spectra * 10 ** (gains_db / 20), levels.fft_size, levels.hop, window=levels.taper, length=clip.shape[1]
    )
