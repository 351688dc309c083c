"""Finding the best translation: one beam search for every network."""
