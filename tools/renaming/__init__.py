"""Renaming the variables of a checkpoint, in TensorFlow's, PyTorch's or the safetensors format."""
