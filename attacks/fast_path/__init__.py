"""Faster input gradients from any model, without changing the model."""

from .mode import FastPath

__all__ = ["FastPath"]
