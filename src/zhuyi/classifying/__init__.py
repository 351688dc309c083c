"""Classifying text by attention over its words: what is read from a text, and the network that weighs it."""
