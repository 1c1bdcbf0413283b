"""Labelled images from a folder, an .npz file or a built-in name."""

from .dataset import Dataset
from .loading import BUILT_IN, load_dataset, locate

__all__ = ["BUILT_IN", "Dataset", "load_dataset", "locate"]
