"""`earmark augment`."""

import json
import tempfile
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from earmark.audio.encode import audible, wav_bytes
from earmark.audio.spectra import MelLevels, mel_edges, peak_normalised
from earmark.augmentations import Augmentation, BackgroundNoise
from earmark.data.clips import Clip, Corpus
from earmark.data.sounds import Sound, sounds_of
from earmark.data.synthetic import coloured_noise
from earmark.errors import EarmarkError
from earmark.figures import drawing, render
from earmark.files import PathLike, write_file
from earmark.outputs import check_output, write_output

_SECONDS, _MOST_SAMPLES, _BANDS, _DRAWS = 10, 2**19, 96, 4
_HIGHEST_HEARD_RATE, _SLOWER = 96_000, 0.1
_TEMPLATE = Path(__file__).with_name("gallery.html")


def augment(
    audio: PathLike, out: PathLike, *, background: PathLike | None = None, seed: int = 0, overwrite: bool = False
) -> Path:
    """Write a page to hear and see each augmentation of the loudest 10 s of `audio`, and return its path.

    `background` is a folder of recordings for `background-noise`; without one, a synthetic rumble stands in.
    The page holds its own sounds, so they cannot be taken for recordings.
    """
    audio, page = Path(audio), Path(out) / "index.html"
    check_output(page, [audio], overwrite=overwrite)
    [whole] = sounds_of(Corpus(audio, [Clip(audio)]), None)
    sound, rate = _loudest(whole), whole.rate
    if sound.length < 64:
        raise EarmarkError(f"{audio} is too short to augment.")
    clip, speed = (
        peak_normalised(torch.from_numpy(sound.read())[None]) / 4,
        _SLOWER if rate > _HIGHEST_HEARD_RATE else 1,
    )
    fft_size = 512 if rate < 20_000 else 2048
    levels = MelLevels(rate, fft_size, fft_size // 4, _BANDS)
    top = float(levels(clip).max())
    clean = (levels(clip) - top).clamp_min(-80)

    def shown(waveform: Tensor, features: Tensor) -> dict[str, bytes]:
        return {"wav": audible(waveform.numpy(), rate, speed), "png": _picture(features, sound)}

    items = []
    with tempfile.TemporaryDirectory() as scratch:
        rumble = coloured_noise(np.random.default_rng(0), sound.length + rate, rate, 2, 300) / 8
        write_file(Path(scratch, "rumble.wav"), wav_bytes(rumble.astype(np.float32), rate))
        for name, kind in Augmentation.registry.items():
            takes_folder = issubclass(kind, BackgroundNoise)
            transform = kind(folder=str(background or scratch)) if takes_folder else kind()
            generator = torch.Generator().manual_seed(seed)
            if transform.domain == "waveform":
                heard = transform(clip.repeat(_DRAWS, 1), rate=rate, generator=generator)
                seen = levels(heard) - top
            else:
                seen = transform(clean.repeat(_DRAWS, 1, 1), rate=rate, generator=generator)
                heard = _as_sound(clip, seen + top, levels)
            plainest = (seen.clamp_min(-80) - clean).abs().mean((1, 2)).argmax()
            values = transform.spec() | ({"folder": str(background or "FOLDER")} if takes_folder else {})
            setting = ", ".join(f"{key} = {json.dumps(value)}" for key, value in values.items())
            about = (
                "Synthetic rumble under the sound, in place of yours."
                if takes_folder and not background
                else kind.__doc__
            )
            items.append({"name": name, "about": about, "setting": setting, **shown(heard[plainest], seen[plainest])})
    original = shown(clip[0], clean[0])
    write_output(page, render(_TEMPLATE, sound=sound, slower=round(1 / speed), original=original, items=items))
    return page


def _loudest(sound: Sound) -> Sound:
    size = min(_SECONDS * sound.rate, _MOST_SAMPLES, sound.length)
    starts = range(0, sound.length - size + 1, max(size // 2, 1))
    return sound.part(max(starts, key=lambda start: sound.read(start, size).std()), size)


def _picture(levels: Tensor, sound: Sound) -> bytes:
    with drawing(4.4, 2) as (axes, picture):
        extent = sound.clip.start, sound.clip.start + sound.seconds, 0, _BANDS
        axes.imshow(levels.numpy(), vmin=-80, vmax=0, cmap="magma", origin="lower", aspect="auto", extent=extent)
        rows = range(_BANDS // 6, _BANDS + 1, _BANDS // 6)
        axes.set_yticks(rows, [f"{hertz / 1000:.3g}" for hertz in mel_edges(sound.rate, _BANDS)[list(rows)].tolist()])
        axes.set(xlabel="seconds", ylabel="kHz")
    return picture.png


def _as_sound(clip: Tensor, wanted: Tensor, levels: MelLevels) -> Tensor:
    """The clip, filtered moment by moment until its log-mel is about `wanted`."""
    noisy = clip + 1e-5 * torch.randn(clip.shape, generator=torch.Generator().manual_seed(0))
    gains_db = torch.nn.functional.normalize(levels.filters, p=1) @ (wanted - levels(noisy))
    spectra = torch.stft(
        noisy, levels.fft_size, levels.hop, window=levels.taper, pad_mode="constant", return_complex=True
    )
    return torch.istft(
        spectra * 10 ** (gains_db / 20), levels.fft_size, levels.hop, window=levels.taper, length=clip.shape[1]
    )
