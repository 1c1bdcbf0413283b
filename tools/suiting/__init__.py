"""Whether a model suits the labelled images that a command gives it, so that no figure rests on a mix-up."""
