import pytest
import torch
from helpers import TINY, same_weights
from torch import nn

import earmark
from earmark.audio.features import Waveform
from earmark.audio.spectra import peak_normalised
from earmark.networks import Network
from earmark.networks.base import conv_bn, for_prediction
from earmark.networks.ensemble import as_one

PUBLISHED = {  # with one input channel, and with three as in Cheifa's Tables 4.1 and 4.2
    "wrn28-2": (1_471_978, 1_472_554),
    "wrn28-4": (5_876_682, 5_877_834),
    "wrn28-8": (23_484_298, 23_486_602),
    "resnet18": (11_175_370, 11_181_642),
    "resnet34": (21_283_530, 21_289_802),
    "resnet50": (23_522_250, 23_528_522),
}


def size(module):
    return sum(weight.numel() for weight in module.parameters())


def build(name):
    return Network.create(name).build(64, 10)


@pytest.mark.parametrize("name", PUBLISHED)
def test_residual_parameter_counts(name):
    net = build(name)
    first = next(layer for layer in net.modules() if isinstance(layer, nn.Conv2d))
    assert (size(net), size(net) + 2 * size(first)) == PUBLISHED[name]


def test_other_parameter_counts():
    assert size(build("mobilenet-v1")) == 4_266_250
    assert size(build("vgg")) == pytest.approx(14.9e6, rel=0.005)
    # The usual 5,288,548, less 990 classes and two input channels.
    assert size(build("efficientnet-b0")) == 5_288_548 - 990 * 1281 - 2 * 32 * 9


@pytest.mark.parametrize("name", Network.registry)
def test_any_clip_length_and_folded_batch_norm(name, device):
    torch.manual_seed(0)
    net = build(name).to(device)
    for frames in (1, 7, 45):
        clips = torch.randn(2, 64, frames, device=device) * 20 - 40
        assert net(clips).shape == (2, 10) and net(clips).isfinite().all()
    folded = for_prediction(net.eval(), torch.device(device))
    torch.testing.assert_close(folded(clips), net(clips), atol=1e-3, rtol=1e-2)


@pytest.mark.parametrize("frames", [1, 2, 3])
def test_bfloat16_gradients_are_right_on_very_short_maps(frames):
    torch.manual_seed(0)
    convolution = conv_bn(128, 128, stride=2)[0].to(memory_format=torch.channels_last)
    maps = torch.randn(3, 128, 4, frames).contiguous(memory_format=torch.channels_last)
    plain = nn.functional.conv2d(maps, convolution.weight, stride=2, padding=1)
    with torch.autocast("cpu", torch.bfloat16):
        reduced = convolution(maps).float()
    expected, found = (torch.autograd.grad(each.square().sum(), convolution.weight)[0] for each in (plain, reduced))
    assert (found - expected).norm() < 0.02 * expected.norm()


@pytest.mark.parametrize(
    "settings",
    [
        {"network": "raw"},
        {"network": "transformer"},
        {"attention": True},
        {"method": "deep-co-training", "ensemble": True},
    ],
    ids=str,
)
def test_the_papers_future_work_learns_and_reloads(corpus, held_out, tmp_path, settings):
    model = earmark.train(
        corpus, tmp_path / "m", settings={"method": "supervised", "steps": 60, "batch_size": 12} | settings
    )
    assert same_weights(model, earmark.load(tmp_path / "m"))
    assert earmark.evaluate(tmp_path / "m", held_out).accuracy > 0.85


def test_an_ensemble_gives_the_mean_of_its_members_logits():
    nets, clips = [build("compact").eval() for _ in range(2)], torch.randn(3, 64, 20) * 20 - 40
    torch.testing.assert_close(as_one(nets)(clips), (nets[0](clips) + nets[1](clips)) / 2)


def test_an_ensemble_of_detectors_reloads(marked, tmp_path):
    model = earmark.train(marked, tmp_path / "m", method="deep-co-training", settings=TINY | {"ensemble": True})
    assert len(model.network.net.body) == 2 and same_weights(model, earmark.load(tmp_path / "m"))


def test_the_raw_networks_filters_are_a_convolution_over_the_waveform():
    filters, samples = Network.create("raw").build(64, 3).body[0], peak_normalised(torch.randn(1, 64 * 8))
    taps = filters.taps.mT.flatten(1)[:, None]
    real, imaginary = nn.functional.conv1d(samples[None], taps, stride=64, padding=128).chunk(2, 1)
    expected = ((real**2 + imaginary**2).unflatten(2, (-1, 4)).mean(3) + 1e-4).log()
    torch.testing.assert_close(filters(Waveform().build(8000)(samples)), expected, atol=1e-3, rtol=0)
