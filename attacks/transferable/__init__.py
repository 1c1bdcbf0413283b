"""Attacks on models that we can't see, through surrogates that we can."""

from .attack import transfer

__all__ = ["transfer"]
