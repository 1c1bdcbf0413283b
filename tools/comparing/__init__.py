"""Several models under several attacks and budgets, as tables and curves."""
