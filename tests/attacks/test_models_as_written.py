import warnings
from types import SimpleNamespace

import pytest
import torch
from torch import nn
from torch.jit._freeze import freeze
from torch.jit._trace import trace

from advarena import attacks, models
from tests.nets import Wrapped, distances, linear

EPS = 0.02


def exported(net, images):
    return torch.export.export(net, (images,), dynamic_shapes=({0: torch.export.Dim.AUTO},))


def frozen(net, images):
    with warnings.catch_warnings(action="ignore"):
        return freeze(trace(net, images))


def refuse_to_compile(graph, inputs):
    raise AssertionError("an attack must not compile a model for each size of batch")


class WithFeatures(Wrapped):
    def forward(self, images):
        return images.flatten(1), self.net(images), None


FORMS = {
    "in place": lambda net, _: Wrapped(net, before=lambda x: x.sub_(0.5).mul_(4) / 4 + 0.5),
    "in place, in an ensemble": lambda net, _: models.Ensemble([Wrapped(net, before=lambda x: x.mul_(2) / 2), net]),
    "tuple": lambda net, _: Wrapped(net, after=lambda z: (z, z.softmax(1))),
    "features first": lambda net, _: WithFeatures(net),
    "attribute": lambda net, _: Wrapped(net, after=lambda z: SimpleNamespace(logits=z)),
    "dict": lambda net, _: Wrapped(net, after=lambda z: {"loss": z.sum(), "out": z}),
    "maps": lambda net, _: Wrapped(net, after=lambda z: z[..., None, None]),
    "squeezed": lambda net, _: Wrapped(net, after=lambda z: z.squeeze().log_softmax(1)),
    "frozen": frozen,
    "frozen, inside a module in training mode": lambda net, images: nn.Sequential(frozen(net, images)),
    "exported": lambda net, images: exported(net, images).module(),
    "exported, inside a module": lambda net, images: nn.Sequential(nn.Dropout(), exported(net, images).module()),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_is_evaluated_exactly_and_leaves_the_images_alone(form):
    net, images, labels = linear(3)
    model, mine = FORMS[form](net, images), images.clone()
    assert models.predict(model, mine).equal(labels) and models.predict(model, mine[:1]).equal(labels[:1])
    assert attacks.fgsm(model, mine[:1], labels[:1], eps=EPS).equal(attacks.fgsm(net, images[:1], labels[:1], eps=EPS))
    result = attacks.evaluate(model, mine, labels, eps=EPS)
    assert result.robust.equal(distances(net, images, labels) > EPS) and result.notes == [] and mine.equal(images)


def test_a_compiled_model_is_attacked_as_it_was_written():
    net, images, labels = linear(3)
    result = attacks.evaluate(torch.compile(Wrapped(net), backend=refuse_to_compile), images, labels, eps=EPS)
    assert result.robust.equal(distances(net, images, labels) > EPS)


@pytest.mark.parametrize(
    ("after", "remedy"),
    [
        (lambda z: z.argmax(1), "one_hot"),
        (lambda z: z[:, :1], r"torch.cat\(\[-z, z\]"),
        (lambda z: (z, z.repeat(1, 2)), "register_forward_hook"),
    ],
)
def test_other_outputs_are_refused_with_a_remedy(after, remedy):
    net, images, labels = linear(3)
    with pytest.raises(ValueError, match=remedy):
        attacks.evaluate(Wrapped(net, after=after), images, labels, eps=EPS)


def test_an_export_for_one_batch_size_is_refused_with_the_call_that_mends_it():
    net, images, labels = linear(3)
    with pytest.raises(ValueError, match="dynamic_shapes"):
        attacks.evaluate(torch.export.export(net, (images[:2],)), images, labels, eps=EPS)
