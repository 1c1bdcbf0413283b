import pytest
import timm
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from advarena import attacks, models
from advarena.attacks.fast_path import FastPath
from advarena.models.hardware import has_native_bf16
from tests.nets import Wrapped, fashion

NEEDS_BF16 = pytest.mark.skipif(not has_native_bf16(torch.device("cpu")), reason="only used with native bf16")


class Awkward(nn.Module):
    """Of its four batch norms, only the last can be folded."""

    def __init__(self):
        super().__init__()
        self.convs = nn.ModuleList(nn.Conv2d(3, 3, 3, padding=1) for _ in range(5))
        self.norms = nn.ModuleList(nn.BatchNorm2d(3) for _ in range(4))
        self.head = nn.Linear(3 * 32 * 32, 10)

    def forward(self, x):
        convs, norms = self.convs, self.norms
        reused = convs[0](x)
        x = torch.cat([norms[0](reused), reused], 1).view(len(x), 2, 3, 32, 32).sum(1)
        x = norms[1](convs[1](x)) + convs[1](x)
        x = norms[2](convs[2](x)) + norms[2](convs[3](x))
        return self.head(norms[3](convs[4](x)).view(len(x), -1))


NETS = {
    "awkward": Awkward,
    "resnet": lambda: models.build("resnet-18"),
    "preact": lambda: models.build("preact-resnet-18-fast"),
    "efficientnet": lambda: timm.create_model("test_efficientnet"),
    "vit": lambda: timm.create_model("test_vit", img_size=32),
}


@pytest.mark.parametrize("name", NETS)
@pytest.mark.parametrize(
    ("dtype", "tolerance"), [(torch.float32, 5e-3), pytest.param(torch.bfloat16, 0.3, marks=NEEDS_BF16)]
)
def test_logits_and_gradients_are_the_models_own(name, dtype, tolerance):
    torch.manual_seed(0)
    net, images = NETS[name]().eval(), torch.rand(2, 3, 32, 32, requires_grad=True)
    for module in net.modules():
        if isinstance(module, nn.BatchNorm2d):
            for tensor in (module.weight, module.running_var):
                nn.init.uniform_(tensor, 0.7, 1.3)
            for tensor in (module.bias, module.running_mean):
                nn.init.uniform_(tensor, -0.2, 0.2)

    def outputs(forward):
        logits = forward(images).float()
        return logits, torch.autograd.grad(logits[:, 3].sum(), images)[0]

    path = FastPath(net, images.device, fold=True)
    path.dtype = dtype
    for _ in range(2):  # the first pass traces, and the second runs folded
        for ours, exact in zip(outputs(path.run), outputs(net), strict=True):
            assert (ours - exact).norm() < tolerance * exact.norm()
    norms = sum(isinstance(module, nn.BatchNorm2d) for module in net.modules())
    assert len(path.folded_norms) == {"awkward": 1, "preact": 8}.get(name, norms)


@given(st.data())
def test_any_convolution_and_pooling_has_torchs_own_gradient(data):
    def pair(low, high):
        return data.draw(st.tuples(st.integers(low, high), st.integers(low, high)))

    torch.manual_seed(0)
    channels, stride = data.draw(st.sampled_from([1, 3, 20])), data.draw(st.sampled_from([1, 2, 2, 3, (2, 1)]))
    pool = nn.AvgPool2d(3, 1, 1, count_include_pad=data.draw(st.booleans()))
    net = nn.Sequential(nn.Conv2d(channels, 5, pair(1, 5), stride, pair(0, 3)), pool, nn.Tanh(), nn.Flatten())
    path, size = FastPath(net, torch.device("cpu"), fold=False), pair(11, 14)
    path.dtype = torch.float32
    for count in (3, 1):
        images = torch.rand(count, channels, *size, requires_grad=True)
        ours, exact = (torch.autograd.grad(forward(images).square().sum(), images)[0] for forward in (path.run, net))
        torch.testing.assert_close(ours, exact, atol=1e-4, rtol=1e-4)


def test_a_model_that_cannot_take_it_is_run_as_it_is():
    def picky(logits):
        assert not torch.is_autocast_enabled("cpu") and not torch.overrides.has_torch_function((logits,))
        return logits

    net, (images, labels) = Wrapped(models.load("fashion/madry"), after=picky), fashion(64)
    assert attacks.pgd(net, images, labels, eps=0.05).equal(attacks.pgd(net, images, labels, eps=0.05, fast=False))


def test_it_succeeds_as_often_as_full_precision():
    net, (images, labels) = models.load("fashion/standard"), fashion(300)
    quick, exact = (
        models.predict(net, attacks.pgd(net, images, labels, eps=3 / 255, fast=fast)) for fast in (True, False)
    )
    assert 40 < (exact != labels).sum() < 240 and ((quick != labels) != (exact != labels)).sum() <= 4
