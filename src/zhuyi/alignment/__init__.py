"""Word alignments, read from a translator's attention."""
