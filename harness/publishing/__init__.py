"""Writing a round into results/."""
