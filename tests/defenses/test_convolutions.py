import copy

import pytest
import torch
from torch import nn

from advarena.defenses.training.convolutions import quick_convolutions
from advarena.models.hardware import has_native_bf16

pytestmark = pytest.mark.skipif(not has_native_bf16(torch.device("cpu")), reason="only used with native bf16")


@pytest.mark.parametrize(
    ("channels", "kernel", "stride", "padding", "size"),
    [
        (3, 3, 2, 1, (9, 8)),
        (3, 4, 2, 1, (8, 8)),
        (32, 3, 1, 1, (4, 5)),
        (32, 3, 1, 1, (20, 20)),
        (32, 3, 2, 1, (9, 8)),
        (32, 1, 2, 0, (8, 7)),
        (32, (1, 3), (2, 1), (0, 2), (6, 5)),
    ],
)
def test_outputs_and_gradients_are_those_of_torch(channels, kernel, stride, padding, size):
    torch.manual_seed(0)
    quick = nn.Sequential(nn.Conv2d(channels, 24, kernel, stride, padding, bias=False), nn.SiLU(inplace=True))
    plain, images = copy.deepcopy(quick), torch.randn(4, channels, *size, requires_grad=True)

    def results(output, model):
        return output.float(), *torch.autograd.grad(output.float().square().sum(), (images, model[0].weight))

    with quick_convolutions(quick), torch.autocast("cpu", torch.bfloat16):
        assert type(quick[0]) is not nn.Conv2d
        output = quick(images)
    assert type(quick[0]) is nn.Conv2d
    for ours, theirs in zip(results(output, quick), results(plain(images), plain), strict=True):
        assert (ours - theirs).norm() < 0.02 * theirs.norm()
