"""Faster forms of the operations that translating on an NVIDIA GPU spends its time in, written with Triton.

Each stands in for PyTorch operations, and is tested against them. Shapes stay fixed, so that a step can be replayed,
and each kernel skips the rows whose token is PAD: padding, and beams that have ended.
"""
