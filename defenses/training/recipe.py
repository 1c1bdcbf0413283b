"""The settings of a training run. Each is also an option of `advarena train`."""

import math
from typing import Annotated, Literal

from pydantic.dataclasses import dataclass

from ..fields import STRICT, about
from .schedules import LrSchedule, parse_stages

MethodName = Literal[
    "standard", "madry", "fast-fgsm", "n-fgsm", "fat", "gairat", "gair-fat", "trades", "rst", "rst-stab",
    "noise", "gair-rst", "manifold",
]  # fmt: skip
NEEDS_EXTRA = ("rst",)
REWEIGHTED = ("gairat", "gair-fat", "gair-rst")
ONE_STEP = ("fast-fgsm", "n-fgsm")
UNDER_NOISE = ("rst-stab", "noise")
WITHOUT_ATTACK = ("standard", "manifold", *UNDER_NOISE)
LINF_EPS = 8 / 255


@dataclass(frozen=True, config=STRICT)
class Recipe:
    method: Annotated[MethodName, about("How a batch becomes a loss.")] = "standard"
    architecture: Annotated[str, about("A network of the Models page, timm:NAME or FILE.py:CLASS.")] = "convnet-16"
    init: Annotated[str | None, about("Go on from this model's network and weights instead.")] = None
    normalise: Annotated[Literal["centre", "data", "none"], about("Of pixels, inside the network.")] = "centre"
    epochs: Annotated[int, about("Epochs count from 1.", 1)] = 10
    epoch_size: Annotated[int | None, about("Images in an epoch. Default: as many as are labelled.", 1)] = None
    batch_size: Annotated[int, about("Over all processes.", 2)] = 128
    seed: Annotated[int, about("Of the weights, the held-out split and every draw.", 0)] = 0
    precision: Annotated[Literal["auto", "fp32"], about("auto is bf16 where the hardware has it.")] = "auto"

    optimiser: Annotated[Literal["nesterov", "sgd", "adam", "muon"], about("The first two are SGD.")] = "nesterov"
    lr: Annotated[float | None, about("Peak rate. Default: 0.1; for adam 0.001, for muon 0.01.", 0)] = None
    lr_schedule: Annotated[LrSchedule, about("The shape of the learning rate.")] = "one-cycle"
    warm_up: Annotated[float, about("The share of the run in which one-cycle rises.", 0, 1)] = 0.25
    momentum: Annotated[float, about("Of SGD and Muon.", 0, 1)] = 0.9
    weight_decay: Annotated[float, about("Decoupled for muon, where 0.1 is usual.", 0)] = 5e-4
    average: Annotated[float, about("Keep a moving average of the weights, over this many epochs.", 0)] = 0.0
    label_smoothing: Annotated[float, about("Of cross-entropy.", 0, 1)] = 0.0
    loss_power: Annotated[float, about("q of the loss (1 - p^q) / q, which gives up on hopeless images.", 0, 1)] = 0.0
    awp: Annotated[float, about("Weight perturbation, as a share of each layer's norm; 0.005 is usual.", 0, 1)] = 0.0
    awp_stages: Annotated[str, about("The share of awp by epoch, as 0,11:1.")] = "1"

    shift: Annotated[int, about("Move images at random by up to this many pixels.", 0)] = 0
    flip: Annotated[bool, about("Mirror images at random.")] = False
    cutout: Annotated[int, about("Blank a square of this side in each image.", 0)] = 0
    autoaugment: Annotated[bool, about("AutoAugment's CIFAR-10 policy.")] = False
    idbh: Annotated[Literal["none", "weak", "strong"], about("Crop, change colour or shape, and erase.")] = "none"

    norm: Annotated[Literal["linf", "l2"], about("What eps and step-size are measured in.")] = "linf"
    eps: Annotated[float, about("The budget on [0, 1] pixels, as 8/255; in l2, as 0.5.", 0, 1e6)] = LINF_EPS
    eps_ramp: Annotated[str, about("The share of eps by epoch, as 10:0.25,35:1; straight lines between.")] = "1"
    steps: Annotated[int | None, about("Of the inner attack. Default: 10; for fast-fgsm and n-fgsm 1.", 1)] = None
    step_size: Annotated[float | None, about("Default: 2.5 eps / steps, and at most 1.25 eps.", 0, 1e6)] = None
    attack_loss: Annotated[Literal["ce", "margin"], about("Except in TRADES and RST.")] = "ce"
    attack_start: Annotated[Literal["random", "zero", "previous"], about("Except in TRADES and RST.")] = "random"
    noise_scale: Annotated[float, about("N-FGSM's noise, as a multiple of eps.", 0, 10)] = 2.0

    tau: Annotated[str, about("FAT's steps past the first mistake, by epoch, as 0,51:1,91:2.")] = "0"
    omega: Annotated[float, about("The noise in each of FAT's steps.", 0)] = 0.0
    weighting: Annotated[Literal["tanh", "sigmoid", "discrete"], about("GAIRAT's weight function.")] = "tanh"
    lam: Annotated[float, about("GAIRAT's Lambda. inf weighs all alike.", -math.inf)] = -1.0
    lam_max: Annotated[float, about("Where the linear schedule starts.", -math.inf)] = math.inf
    lam_schedule: Annotated[Literal["fixed", "linear", "piecewise"], about("After the burn-in.")] = "fixed"
    begin_epoch: Annotated[int | None, about("The first reweighted epoch. Default: half the run.", 0)] = None

    beta: Annotated[float, about("The weight of the KL term in TRADES and RST.", 0)] = 6.0
    sigma: Annotated[float, about("The Gaussian noise of rst-stab and noise.", 0)] = 0.25
    extra_share: Annotated[float, about("Of each batch, from the extra images. Below 0 pools both.", -1, 0.99)] = 0.5
    extra_images: Annotated[int | None, about("Use a random sample of this many extra images.", 1)] = None
    extra_weight: Annotated[float, about("Of extra images in cross-entropy. 0 ignores their labels.", 0)] = 1.0
    entropy_weight: Annotated[float, about("Of the entropy of predictions on extra images.", 0)] = 0.0

    graph: Annotated[Literal["sparse", "dense"], about("Which pairs manifold regularisation draws together.")] = (
        "sparse"
    )
    kernel_width: Annotated[float | None, about("Of dense's heat kernel. Default: the batch's median.", 1e-12)] = None
    gamma_output: Annotated[float, about("The weight of the distance between outputs.", 0)] = 8.0
    gamma_hamming: Annotated[float, about("The weight of the distance between activation patterns.", 0)] = 0.0
    gamma_ramp: Annotated[str, about("The share of both by epoch, written as eps-ramp is.")] = "1"
    hamming_alpha: Annotated[float, about("How sharp the smooth activation pattern is.", 0)] = 8.0

    held_out: Annotated[int, about("Images that choose the best epoch; at most a tenth of all.", 0)] = 1000
    collapse: Annotated[float, about("Roll back when held-out robustness falls by this much.", 0, 1)] = 0.2

    def __post_init__(self) -> None:
        for name in ("eps_ramp", "tau", "gamma_ramp", "awp_stages"):
            parse_stages(name, getattr(self, name), self.epochs)
        if self.lam_schedule == "linear" and not math.isfinite(self.lam_max - self.lam):
            raise ValueError("the linear Lambda schedule needs a finite lam_max to start from, and a finite lam")
        if self.method in ("gairat", "gair-fat") and self.weighting != "discrete" and self.attack_steps < 2:
            raise ValueError(f"{self.method} needs at least 2 steps to tell images apart")
        if self.norm == "linf":
            self._check_linf_budget()
        else:
            self._check_l2_budget()

    def _check_linf_budget(self) -> None:
        for name, size in (("eps", self.eps), ("step_size", self.step_size or 0)):
            if size > 1:
                raise ValueError(f"{name} is in L-inf on [0, 1] pixels, so for {size:g} grey levels pass {size:g}/255")
        if max(share for _, share in parse_stages("eps_ramp", self.eps_ramp, self.epochs)) * self.eps > 1:
            raise ValueError(f"eps_ramp {self.eps_ramp!r} takes eps past 1")

    def _check_l2_budget(self) -> None:
        """Sizes that are left over from a default or a preset for L-inf would train almost no robustness."""
        if math.isclose(self.eps, LINF_EPS, rel_tol=0.02):
            raise ValueError(f"eps {self.eps:.3g} is the usual budget of L-inf. Give one for l2, such as 0.5")
        if self.attack_steps * self.attack_step_size < self.eps / 2:
            raise ValueError(
                f"{self.attack_steps} steps of {self.attack_step_size:.3g} come nowhere near eps {self.eps:g} in l2. "
                f"Give a step_size such as {self._usual_step_size:.3g}"
            )

    @property
    def peak_lr(self) -> float:
        return {"adam": 0.001, "muon": 0.01}.get(self.optimiser, 0.1) if self.lr is None else self.lr

    @property
    def attack_steps(self) -> int:
        return self.steps or (1 if self.method in ONE_STEP else 10)

    @property
    def attack_step_size(self) -> float:
        return self._usual_step_size if self.step_size is None else self.step_size

    @property
    def _usual_step_size(self) -> float:
        return min(1.25, 2.5 / self.attack_steps) * self.eps

    @property
    def first_reweighted_epoch(self) -> int:
        return self.epochs // 2 if self.begin_epoch is None else self.begin_epoch
