"""From sentence pairs to a model folder: one loop for every network."""
