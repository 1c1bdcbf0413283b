"""Defenses that hide their gradients, each with an attack written for it, to hold `evaluate` to."""
