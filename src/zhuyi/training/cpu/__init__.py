"""Training on a CPU with 8-bit products. Weights, sums and everything between the products stay float32.

Each layer here stands in for one of PyTorch's or ours, and is tested against it.
"""
