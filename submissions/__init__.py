"""The kit that entries are written with, and the baselines."""
