import base64
import html
import io
import re

import numpy as np
import pytest
import soundfile
import torch
from helpers import peak_hertz, seeded, tone, write
from hypothesis import given, settings
from hypothesis import strategies as st

import earmark
from earmark import EarmarkError
from earmark import augmentations as a
from earmark.learners.recipe_files import parse_setting, resolve

RATE = 16000


@pytest.fixture(scope="module")
def hum(tmp_path_factory):
    return str(write(tmp_path_factory.mktemp("noise") / "hum.wav", tone(100, 0.3)).parent)


def tones(hertz=440, clips=3):
    return torch.from_numpy(tone(hertz, 1, RATE)).repeat(clips, 1)


def apply(transform, clips, seed=0):
    return transform(clips, rate=RATE, generator=seeded(seed))


def create(name, hum):
    return a.Augmentation.create({"name": name} | ({"folder": hum} if name == "background-noise" else {}))


@pytest.mark.parametrize("name", a.Augmentation.registry)
def test_draws_are_for_each_clip_and_from_the_generator_alone(name, hum, device):
    transform = create(name, hum)
    shape = (4000,) if transform.domain == "waveform" else (32, 40)
    clips = (torch.rand(shape, generator=seeded()) * torch.linspace(-80, 0, shape[-1])).expand(6, *shape).to(device)
    before, state = clips.clone(), torch.get_rng_state()
    changed = apply(transform, clips)
    assert (changed.shape, changed.device, changed.dtype) == (clips.shape, clips.device, clips.dtype)
    assert torch.equal(clips, before) and torch.equal(state, torch.get_rng_state())
    assert torch.equal(changed, apply(transform, clips)) and not torch.equal(changed, apply(transform, clips, 1))
    assert len(changed.flatten(1).unique(dim=0)) > 1


@pytest.mark.parametrize("name", a.Augmentation.registry)
@settings(max_examples=12)
@given(size=st.integers(1, 3000), level=st.sampled_from([0, 1e-30, 1]), seed=st.integers(0, 99))
def test_silence_and_very_short_clips_stay_finite(name, hum, size, level, seed):
    transform = create(name, hum)
    clips = level * torch.randn(
        (2, size) if transform.domain == "waveform" else (2, 1 + size % 9, 1 + size % 31), generator=seeded()
    )
    changed = apply(transform, clips, seed)
    assert changed.shape == clips.shape and changed.isfinite().all()


@pytest.mark.parametrize("semitones", [-12, -2, 0, 1, 7])
def test_a_shifted_tone_has_the_new_pitch_and_the_old_length_and_level(semitones):
    shifted = apply(a.PitchShift(min_semitones=semitones, max_semitones=semitones), tones())[0].numpy()
    assert peak_hertz(shifted, RATE) == pytest.approx(440 * 2 ** (semitones / 12), abs=1.5)
    assert [part.std() * 2**0.5 for part in np.split(shifted[1000:-1000], 7)] == pytest.approx([0.5] * 7, rel=0.08)


def test_a_tone_shifted_past_nyquist_does_not_fold_back():
    assert apply(a.PitchShift(min_semitones=7, max_semitones=7), tones(7000))[0, 1000:-1000].std() < 0.01


@pytest.mark.parametrize("factor", [0.6, 1.0, 1.5])
def test_a_stretched_tone_has_the_old_pitch_and_the_new_length(factor):
    clips = tones()
    clips[:, RATE // 2 :] = 0
    stretched = apply(a.TimeStretch(min_length=factor, max_length=factor), clips)[0].numpy()
    assert peak_hertz(stretched, RATE) == pytest.approx(440, abs=2)
    assert np.flatnonzero(np.abs(stretched) > 0.25)[-1] / RATE == pytest.approx(factor / 2, abs=0.02)


@pytest.mark.parametrize("factor", [0.5, 1.25])
def test_speed_changes_pitch_and_length_together(factor):
    for changed in apply(a.Speed(min_length=factor, max_length=factor), tones()).numpy():
        assert peak_hertz(changed, RATE) == pytest.approx(440 / factor, abs=2)
        assert np.ptp(np.flatnonzero(changed)) / RATE == pytest.approx(min(factor, 1), abs=0.01)


@pytest.mark.parametrize("snr_db", [-5, 20])
def test_noise_has_the_ratio_asked_for(snr_db, hum):
    clips, levels = tones() * torch.tensor([[1], [0.01], [3]]), {"min_snr_db": snr_db, "max_snr_db": snr_db}
    for transform in (a.Noise(**levels), a.BackgroundNoise(folder=hum, **levels)):
        noise = apply(transform, clips) - clips
        assert (20 * (clips.norm(dim=1) / noise.norm(dim=1)).log10()).tolist() == pytest.approx([snr_db] * 3, abs=0.01)
    assert peak_hertz(noise[0].numpy(), RATE) == 100


def test_gain_shift_and_occlusion():
    ramp = torch.arange(1.0, 1001).repeat(50, 1)
    torch.testing.assert_close(apply(a.Gain(min_gain_db=20, max_gain_db=20), ramp), 10 * ramp)
    for row in apply(a.TimeShift(max_share=0.1), ramp):
        shift = (int(row.argmin()) + 500) % 1000 - 500
        assert abs(shift) <= 100 and torch.equal(row, ramp[0].roll(shift))
    for row in apply(a.Occlusion(min_share=0.1, max_share=0.25), ramp):
        silent = (row == 0).nonzero()[:, 0]
        assert 100 <= len(silent) <= 250 and silent[-1] - silent[0] + 1 == len(silent)


def test_compression_divides_the_excess_by_the_ratio():
    clips = tones(500)
    clips[:, RATE // 2 :] /= 100
    changed = apply(a.Compression(min_threshold_db=-20, max_threshold_db=-20, min_ratio=4, max_ratio=4), clips)
    gains = [
        20 * np.log10(float(changed[0, part].std() / clips[0, part].std()))
        for part in (slice(0, 6000), slice(-6000, None))
    ]
    assert gains == pytest.approx([-15, 0], abs=0.05)


def test_masks_on_the_log_mel():
    levels = torch.rand(30, 40, 100, generator=seeded())
    for cut in apply(a.CutOut(), levels) == -80:
        bands, frames = cut.any(1).sum(), cut.any(0).sum()
        assert 4 <= bands <= 20 and 10 <= frames <= 50 and cut.sum() == bands * frames
    for clip, masked in zip(levels, apply(a.SpecAugment(), levels), strict=True):
        hidden = masked != clip
        assert torch.equal(hidden, hidden.all(1)[:, None] | hidden.all(0)) and hidden.all(0).sum() <= 30
        assert masked[hidden].numpy() == pytest.approx(float(clip.mean()))


def test_warp_moves_a_mark_no_further_than_asked():
    levels = torch.zeros(200, 50, 100)
    levels[:, 25, 40] = 1
    places = apply(a.Warp(max_time_shift=0.1, max_stretch=1, max_band_shift=0.04), levels).flatten(1).argmax(1)
    assert (places // 100).aminmax() == (23, 27) and (places % 100).aminmax() == (30, 50)


def test_a_view_draws_one_transform_with_the_pools_probability():
    doubling = a.Gain(min_gain_db=6.0206, max_gain_db=6.0206)
    pool = a.Pool(transforms=(doubling, a.CutOut(min_share=1, max_share=1)), probability=0.5)
    waveforms = torch.ones(2000, 4)
    view = pool.view(
        waveforms[:, None],
        waveforms=waveforms.__getitem__,
        front_end=lambda x: x[:, None],
        rate=RATE,
        generator=seeded(),
    )
    values, counts = view[:, 0, 0].round().unique(return_counts=True)
    assert values.tolist() == [-80, 1, 2] and (counts / 2000).tolist() == pytest.approx([0.25, 0.5, 0.25], abs=0.03)


def test_bad_ranges_are_refused():
    with pytest.raises(EarmarkError, match="min_share must not be above max_share"):
        a.Augmentation.create({"name": "occlusion", "min_share": 0.5})


def test_the_gallery_has_every_augmentation_equally_loud_with_its_setting(tmp_path):
    audio = write(tmp_path / "<b>.wav", tone(440) * np.linspace(0, 1, 4000))
    page = earmark.augment(audio, tmp_path / "page")
    sounds = [base64.b64decode(found) for found in re.findall('audio/wav;base64,([^"]+)', page.read_text())]
    original, *others = (soundfile.read(io.BytesIO(content))[0] for content in sounds)
    assert "<b>" not in page.read_text() and list(page.parent.iterdir()) == [page]
    for name, heard in zip(a.Augmentation.registry, others, strict=True):
        assert len(heard) == len(original)
        assert heard.std() == pytest.approx(original.std(), rel=0.05) or abs(heard).max() > 0.9
        assert name == "gain" or not np.array_equal(heard, original)
    settings = re.findall("--set '(.*?)'</code>", html.unescape(page.read_text()).replace("FOLDER", str(tmp_path)))
    assert [resolve("scratch", dict([parse_setting(text)])).weak.transforms[0].name for text in settings] == list(
        a.Augmentation.registry
    )
