"""Small helpers that every step of a round uses. They know nothing of arenas or entries."""
