"""Translating documents: the words change, and the markup, timing and comments around them stay."""
