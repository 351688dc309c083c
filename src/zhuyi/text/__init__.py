"""Text on its way in and out: reading files, languages, subword pieces, scores."""
