"""Whole rounds: playing one, opening a stored one, and tidying old ones away."""
