"""Faster forms of the operations that translating on a CPU spends its time in, written with Numba.

Each stands in for a PyTorch operation or layer, and is tested against it.
"""
