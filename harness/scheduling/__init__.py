"""Which jobs a round needs, in what order they run, and on which machines."""
