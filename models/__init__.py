"""Networks, the zoo and checkpoints. Every model takes [0, 1] NCHW images and returns logits."""

from .architectures import ARCHITECTURES, build
from .checkpoints import save
from .classifier import Classifier, Spec
from .ensemble import Ensemble
from .inference import logits, predict
from .zoo import load, names

__all__ = ["ARCHITECTURES", "Classifier", "Ensemble", "Spec", "build", "load", "logits", "names", "predict", "save"]
