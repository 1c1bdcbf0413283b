"""Each attack takes a model, [0, 1] NCHW images and labels, and returns images within `eps` of them in `norm`."""

from .auto_pgd import apgd
from .estimation import spsa
from .evaluation import Evaluation, evaluate
from .least_change import accuracy_curve, distances, smallest
from .minimum_distance import carlini_wagner
from .nips2017 import arrival, cosmos
from .projected import fgsm, iterative_fgsm, margin_pgd, momentum_fgsm, pgd, pgd20, pgd_plus
from .sparse import sparse_pgd
from .square_search import square
from .transferable import transfer
from .unmasking import BPDA

__all__ = [
    "BPDA",
    "Evaluation",
    "accuracy_curve",
    "apgd",
    "arrival",
    "carlini_wagner",
    "cosmos",
    "distances",
    "evaluate",
    "fgsm",
    "iterative_fgsm",
    "margin_pgd",
    "momentum_fgsm",
    "pgd",
    "pgd20",
    "pgd_plus",
    "smallest",
    "sparse_pgd",
    "spsa",
    "square",
    "transfer",
]
