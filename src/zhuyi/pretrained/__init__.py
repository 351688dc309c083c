"""Open translation models from Hugging Face, as configurations of our own Transformer."""
