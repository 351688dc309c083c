"""Seeing attention: a trace of a model at work, drawn as a page or a figure."""
