from unittest import mock

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from earmark.networks import Network, winograd
from earmark.networks.base import for_prediction


def direct(maps, weight):
    return torch.conv2d(maps.double(), weight.double(), padding=1).float()


def assert_close(found, expected, share=1e-4):
    for ours, theirs in zip(found, expected, strict=True):
        assert ours.shape == theirs.shape and (ours - theirs).norm() <= share * theirs.norm()


@given(*[st.integers(1, 5)] * 3, *[st.integers(1, 14)] * 2, st.sampled_from([1, 400, 10**6]), st.booleans())
def test_values_and_gradients_are_the_direct_ones(clips, inputs, outputs, height, width, cache, channels_last):
    torch.manual_seed(0)
    layout = torch.channels_last if channels_last else torch.contiguous_format
    shapes = (clips, inputs, height, width), (outputs, inputs, 3, 3), (clips, outputs, height, width)
    maps, weight, slopes = (torch.randn(shape).to(memory_format=layout).requires_grad_() for shape in shapes)

    def results(convolve):
        convolved = convolve(maps, weight)
        first = torch.autograd.grad(convolved, (maps, weight), slopes, create_graph=True)
        second = torch.autograd.grad(sum(each.square().sum() for each in first), (maps, weight, slopes))
        return convolved, *first, *second

    with mock.patch.object(winograd, "_VALUES_IN_CACHE", cache):
        assert_close(results(winograd.Convolution.apply), results(direct))


@pytest.mark.parametrize("prepared", [lambda net: net, lambda net: for_prediction(net, torch.device("cpu"))])
def test_a_network_is_the_same_on_avx2_and_elsewhere(prepared):
    torch.manual_seed(0)
    net, clips = Network.create("wrn28-2").build(64, 10), torch.randn(3, 64, 161, requires_grad=True)
    net(clips + 1)  # moves batch-norm's statistics, so that folding gives a bias
    net = prepared(net)

    def results(capability):
        with (
            mock.patch("torch.backends.cpu.get_cpu_capability", return_value=capability),
            mock.patch.object(winograd, "_kernel_points", wraps=winograd._kernel_points) as used,
        ):
            logits = net(clips)
        assert used.called == (capability == "AVX2")
        trained = [weight for weight in net.parameters() if weight.requires_grad]
        return logits, *torch.autograd.grad(logits.square().sum(), [clips, *trained])

    (found, *our_gradients), (expected, *their_gradients) = results("AVX2"), results("AVX512")
    assert_close([found], [expected])
    assert_close(our_gradients, their_gradients, 0.05)  # rounding turns a few ReLUs on or off
