"""Each paper's full recipe."""

from dataclasses import replace

from .recipe import Recipe

_CROP_AND_FLIP = Recipe(shift=4, flip=True, normalise="none")
_GAIRAT = replace(
    _CROP_AND_FLIP,
    method="gairat",
    architecture="wrn-32-10",
    epochs=120,
    optimiser="sgd",
    lr_schedule="piecewise",
    weight_decay=2e-4,
    eps=0.031,
    step_size=0.007,
    begin_epoch=60,
)
_TRADES = replace(_GAIRAT, method="trades", architecture="wrn-34-10", epochs=76, lr_schedule="trades-epochs")
_RST = replace(
    _CROP_AND_FLIP,
    method="rst",
    architecture="wrn-28-10",
    epochs=200,
    epoch_size=196 * 256,
    batch_size=256,
    lr_schedule="rst-cosine",
    eps=0.031,
    step_size=0.007,
)
_FAST = replace(
    _CROP_AND_FLIP,
    method="fast-fgsm",
    architecture="preact-resnet-18-fast",
    normalise="data",
    epochs=30,
    optimiser="sgd",
    lr=0.2,
    warm_up=0.5,
)
_FAST_MNIST = Recipe(
    method="fast-fgsm",
    architecture="fast-mnist",
    normalise="none",
    batch_size=100,
    optimiser="adam",
    lr=5e-3,
    warm_up=0.4,
    weight_decay=0,
    eps=0.3,
)
_RICE = replace(
    _CROP_AND_FLIP,
    method="madry",
    architecture="preact-resnet-18-rice",
    normalise="data",
    epochs=200,
    optimiser="sgd",
    lr_schedule="rice",
)
_ACAT = replace(
    _CROP_AND_FLIP,
    method="trades",
    architecture="resnet-18",
    epochs=110,
    optimiser="sgd",
    lr=0.2,
    lr_schedule="rst-cosine",
    average=6.4,  # a decay of 0.9996 at each step
    awp=0.005,
    awp_stages="0,9%:1",
    eps_ramp="0:0,100%:1",
    steps=2,
    step_size=8 / 255,
    beta=11,
)

PRESETS = {
    "madry": replace(_GAIRAT, method="madry"),
    "fat": replace(_GAIRAT, method="fat", tau="0,51:1,91:2", omega=0.001),
    "gairat": _GAIRAT,
    "gair-fat": replace(_GAIRAT, method="gair-fat", tau="0,41:3,71:6", lam=0),
    "trades": _TRADES,
    "rst-adv": _RST,
    "rst-stab": replace(_RST, method="rst-stab", epochs=800),
    "gair-rst": replace(_RST, method="gair-rst", lam=3, begin_epoch=100),
    "rst-labeller": replace(_RST, method="standard"),
    "rst-selector": replace(
        _RST,
        method="standard",
        normalise="data",
        epochs=600,
        epoch_size=781 * 128,
        batch_size=128,
        lr=0.2,
        lr_schedule="cosine",
        weight_decay=1e-4,
        extra_weight=0.1,
    ),
    "fast-fgsm": _FAST,
    "fast-fgsm-mnist": _FAST_MNIST,
    "n-fgsm": replace(_FAST, method="n-fgsm"),
    "awp": replace(_RICE, awp=0.01),
    "acat": _ACAT,
    "idbh": replace(_RICE, shift=0, idbh="weak", average=2.6),  # a decay of 0.999
    "madry-l2": replace(_RICE, norm="l2", eps=0.5),
    "manifold": replace(
        _CROP_AND_FLIP,
        method="manifold",
        architecture="preact-resnet-18-manifold",
        normalise="data",
        epochs=100,
        eps_ramp="10:0.25,35:1",
        gamma_hamming=24,
        gamma_ramp="20:0.1,80:1",
    ),
}
