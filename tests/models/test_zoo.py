import pytest
import timm
import torch
from torch.nn import functional as F

from advarena import attacks, models
from advarena.models import hub, zoo
from tests.nets import fashion, linear


@pytest.mark.parametrize("name", [name for name in models.names() if name.startswith("fashion/")])
def test_shipped_models_classify_grey_and_rgb_alike(name):
    net, (images, labels) = models.load(name), fashion(500)
    assert not net.training and (models.predict(net, images) == labels).float().mean() > 0.8
    torch.testing.assert_close(net(images[:8].expand(-1, 3, -1, -1)), net(images[:8]), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("name", "count"), [("wrn-28-10", 36_479_194), ("wrn-32-10", 46_160_474), ("resnet-18", 11_173_962)]
)
def test_published_sizes(name, count):
    with torch.device("meta"):
        assert sum(parameter.numel() for parameter in models.build(name).parameters()) == count


def test_the_2017_models_are_timms_and_a_stand_in_says_so(monkeypatch):
    assert len(zoo.IMAGENET | zoo.STAND_INS) == 8
    assert set((zoo.IMAGENET | zoo.STAND_INS).values()) <= set(timm.list_pretrained())
    monkeypatch.setattr(hub, "create", lambda name, pretrained: torch.nn.Identity())
    with pytest.warns(UserWarning, match="stands in"):
        assert models.load("imagenet/ens3_adv_inception_v3").spec.size == [299, 299]


def test_a_timm_model_has_its_normalisation_and_size_inside():
    net = models.build("timm:resnet18.a1_in1k").eval()
    mean, std = (torch.tensor(v).view(3, 1, 1) for v in ([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]))
    expected = net.network((torch.full((1, 3, 224, 224), 0.3) - mean) / std)
    torch.testing.assert_close(net(torch.full((1, 3, 299, 299), 0.3)), expected)


@pytest.mark.parametrize("name", ["fashion/nothing", "timm:nothing", "timm:resnet18.nothing"])
def test_an_unknown_name_is_explained(name):
    with pytest.raises(ValueError, match="nothing"):
        models.load(name)


@pytest.mark.parametrize("fuse", ["logits", "losses"])
def test_an_ensemble_fuses_logits_or_losses(fuse):
    (first, images, labels), second = linear(), linear(seed=1)[0]
    ensemble = models.Ensemble([first, second], [3, 1], fuse)
    a, b = first(images.requires_grad_()), second(images)
    torch.testing.assert_close(ensemble(images), 0.75 * a + 0.25 * b)
    by_losses = 3 * F.cross_entropy(a, labels) + F.cross_entropy(b, labels)
    (gradient,) = torch.autograd.grad(
        by_losses if fuse == "losses" else F.cross_entropy(0.75 * a + 0.25 * b, labels), images
    )
    torch.testing.assert_close(attacks.fgsm(ensemble, images, labels, eps=0.1), images + 0.1 * gradient.sign())
