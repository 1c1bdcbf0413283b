"""Renaming the variables of a checkpoint, in TensorFlow's, Keras's, PyTorch's or the safetensors format."""
