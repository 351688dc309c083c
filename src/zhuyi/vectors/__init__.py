"""Arithmetic in the vector instructions of x86 processors, for Numba kernels to build on."""
