"""Other people's files: bare weights, from which the network and its input must be told."""
