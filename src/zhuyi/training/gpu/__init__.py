"""Triton kernels for training on CUDA."""
