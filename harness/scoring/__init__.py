"""Standings, verdicts and per-image rows, as pure functions of one stored round."""
