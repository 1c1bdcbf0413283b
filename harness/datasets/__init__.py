"""Labelled images from a folder, an .npz file or a built-in name."""

from .dataset import Dataset
from .loading import load_dataset, locate
from .matching import load_like

__all__ = ["Dataset", "load_dataset", "load_like", "locate"]
