"""Exponentials, activations and norms, in forms that vectorise."""

import math

import numpy as np

from zhuyi.vectors.compiling import kernel

ACTIVATIONS = ("relu", "gelu", "gelu_tanh", "silu")
RELU, GELU, GELU_TANH, SILU = range(len(ACTIVATIONS))


@kernel
def exp(x: np.float32) -> np.float32:
    """To six digits: a power of two, made from its bits, times a short series for the rest."""
    x = min(max(x, np.float32(-80)), np.float32(80))
    power = np.rint(x * np.float32(1 / np.log(2)))
    rest, series = x - power * np.float32(np.log(2)), np.float32(1 / 720)
    for factor in (1 / 120, 1 / 24, 1 / 6, 1 / 2, 1.0, 1.0):
        series = series * rest + np.float32(factor)
    return series * np.int32(np.int32(power) + 127 << 23).view(np.float32)


@kernel
def activate(x: np.ndarray, activation: int) -> None:
    """In place, on a flat array."""
    if activation == RELU:
        for index in range(len(x)):
            x[index] = x[index] * np.float32(x[index] > 0)
    elif activation == GELU:
        for index in range(len(x)):
            x[index] *= (1 + math.erf(x[index] / math.sqrt(2))) / 2
    else:  # Both of the others are x times a sigmoid.
        linear, cubic = (1.0, 0.0) if activation == SILU else (math.sqrt(8 / math.pi), 0.044715)
        for index in range(len(x)):
            gate = np.float32(linear) * x[index] * (np.float32(1) + np.float32(cubic) * x[index] * x[index])
            x[index] /= np.float32(1) + exp(-gate)


@kernel
def normalize(x: np.ndarray, gain: np.ndarray, shift: np.ndarray, epsilon: float, centres: bool) -> np.ndarray:
    out, width = np.empty(x.shape, np.float32), x.shape[1]
    for row in range(len(x)):
        mean = squares = np.float32(0)
        for column in range(width if centres else 0):
            mean += x[row, column]
        mean /= np.float32(width)
        for column in range(width):
            squares += (x[row, column] - mean) * (x[row, column] - mean)
        per_spread = np.float32(1 / np.sqrt(squares / width + epsilon))
        for column in range(width):
            out[row, column] = (x[row, column] - mean) * per_spread * gain[column] + shift[column]
    return out
