"""The attention operation, and the layers and position schemes built on it."""
