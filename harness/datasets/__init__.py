"""Labelled images from a folder, an .npz file or a built-in name."""

from .dataset import Dataset
from .loading import load_dataset, locate

__all__ = ["Dataset", "load_dataset", "locate"]
