"""From a pool of unlabelled images to the extra data of robust self-training (Carmon et al. 2019)."""
