import numpy as np
import pytest
import torch

from earmark.audio.spectra import mel_edges
from earmark.encoders.ripple import RippleNet

PER_BAND, HERTZ = [0, 0.03, 0.06, 0.12, 0.24, 0.42], [0, 1, 2, 4, 8, 16, 32]


def moving_ripple(rate, per_band, hertz):
    """Many tones, whose level in dB is a wave that travels across the mel bands."""
    times, places = np.arange(4 * rate) / rate, np.arange(0, 63, 0.25)[:, None]
    tones = np.interp(places, np.arange(64), mel_edges(rate, 64)[1:-1])
    phases = np.random.default_rng(0).random(places.shape)
    gains = 10 ** np.cos(2 * np.pi * (per_band * places + hertz * times))
    return torch.tensor((gains * np.sin(2 * np.pi * (tones * times + phases))).sum(0)).float()[None]


def strengths(rate, sound):
    return RippleNet({}, rate)(sound / sound.abs().max())[0][0].reshape(6, 8, 7).mean(1)


@pytest.mark.parametrize(("rate", "per_band", "hertz"), [(16_000, 0.06, 8), (16_000, 0.24, 2), (44_100, 0.12, 16)])
def test_a_moving_ripple_is_found_at_its_spacing_and_rate_in_either_direction(rate, per_band, hertz):
    rising, falling = (strengths(rate, moving_ripple(rate, per_band, way * hertz))[1:, 1:] for way in (1, -1))
    for found in (rising, falling):
        row, column = divmod(int(found.argmax()), 6)
        assert (PER_BAND[row + 1], HERTZ[column + 1]) == (per_band, hertz)
    assert abs(rising.max() - falling.max()) < 0.05


@pytest.mark.parametrize(("rate", "samples"), [(1000, 10), (8000, 1), (16_000, 641), (384_000, 38_400)])
def test_silence_and_a_few_samples_have_finite_values_and_gradients(rate, samples):
    sounds = torch.stack([torch.zeros(samples), torch.linspace(-1, 1, samples)]).requires_grad_()
    values = RippleNet({}, rate)(sounds)[0][0]
    values.sum().backward()
    assert values.shape == (2, 336) and values.isfinite().all() and sounds.grad.isfinite().all()
