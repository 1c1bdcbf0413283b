"""L-inf attacks. Each takes a model, [0, 1] NCHW images and labels, and returns images within `eps` of them."""

from .projected import fgsm, iterative_fgsm, pgd

__all__ = ["fgsm", "iterative_fgsm", "pgd"]
