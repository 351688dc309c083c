"""Memories that a person writes, and that steer a translator: glossaries and translation memories."""
