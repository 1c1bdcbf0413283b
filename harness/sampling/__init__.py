"""Choosing a round's images from the dataset, and the training images that entries may see."""
