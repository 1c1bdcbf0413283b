"""Scores, verdicts and per-image rows, as pure functions of what is stored."""
