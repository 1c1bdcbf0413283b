"""Datasets, entries, sandboxes, the round, the store and scoring. Nothing here imports torch."""
