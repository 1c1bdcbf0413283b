"""Datasets for the commands that call the library: getting public ones, and reading any as arrays."""
