"""Attention and its gradients for one query at a time, over just the keys that it may see."""

import numpy as np

from zhuyi.vectors.compiling import kernel
from zhuyi.vectors.elementwise import exp
from zhuyi.vectors.lanes import add_dots, add_rows, add_to_rows

Sight = tuple[np.ndarray, np.ndarray, np.ndarray]
"""`slots`, `starts` and `counts`: query i sees the keys in `slots[starts[i] : starts[i] + counts[i]]`, in order."""

_EXPONENTIALS_AT_ONCE = 64


@kernel
def attend(
    queries: np.ndarray,
    places: np.ndarray,
    keys: np.ndarray,
    values: np.ndarray,
    sight: Sight,
    shape: tuple[int, int],
    scale: float,
    bias: np.ndarray,
    noted: np.ndarray,
) -> np.ndarray:
    """`zhuyi.attend`, with the heads side by side. `shape` is their number and their width.

    Queries and keys begin their rows and values end theirs, so one table can hold several.
    `bias` is empty, or a table of `bias_by_distance` for queries at these `places`.
    The weights are written to `noted[queries, heads, keys]`, unless it is empty.
    """
    (slots, starts, counts), (heads, width) = sight, shape
    out, first_value = np.zeros((len(queries), heads * width), np.float32), values.shape[1] - heads * width
    weights = np.zeros(heads * max(counts) + _EXPONENTIALS_AT_ONCE, np.float32)
    for row in range(len(queries)):
        start, count = starts[row], counts[row]
        padded = -(-heads * count // _EXPONENTIALS_AT_ONCE) * _EXPONENTIALS_AT_ONCE  # No slow remainder is left.
        for each in range(padded):
            weights[each] = 0
        for head in range(heads):
            column, first, best = head * width, head * count, np.float32(-np.inf)
            add_dots(queries, row * queries.shape[1] + column, weights, first, keys, column, slots, start, count, width)
            for key in range(count):
                weights[first + key] *= np.float32(scale)
                if len(bias):
                    weights[first + key] += bias[head, bias.shape[1] // 2 + key - places[row]]
                best = max(best, weights[first + key])
            for key in range(count):
                weights[first + key] -= best
        for each in range(padded):
            weights[each] = exp(weights[each])
        for head in range(heads):
            column, first, total = head * width, head * count, np.float32(0)
            for key in range(count):
                total += weights[first + key]
            for key in range(count):
                weights[first + key] /= total
                if len(noted):
                    noted[row, head, key] = weights[first + key]
            here = row * heads * width + column
            add_rows(out, here, weights, first, values, first_value + column, slots, start, count, width)
    return out


@kernel
def attend_backward(
    of_out: np.ndarray,
    queries: np.ndarray,
    keys: np.ndarray,
    values: np.ndarray,
    sight: Sight,
    scale: float,
    noted: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From the gradient of `attend`'s result, those of the queries, the keys and the values."""
    (slots, starts, counts), (_, heads, most) = sight, noted.shape
    of_queries, of_keys, of_values = np.zeros_like(queries), np.zeros_like(keys), np.zeros_like(values)
    of_scores, width = np.zeros(most, np.float32), queries.shape[1] // heads
    for row in range(len(queries)):
        start, count = starts[row], counts[row]
        for head in range(heads):
            here, column, mean = (row * heads + head) * width, head * width, np.float32(0)
            add_to_rows(of_out, here, noted, (row * heads + head) * most, of_values, column, slots, start, count, width)
            for key in range(count):
                of_scores[key] = 0
            add_dots(of_out, here, of_scores, 0, values, column, slots, start, count, width)
            for key in range(count):
                mean += noted[row, head, key] * of_scores[key]
            for key in range(count):
                of_scores[key] = np.float32(scale) * noted[row, head, key] * (of_scores[key] - mean)
            add_rows(of_queries, here, of_scores, 0, keys, column, slots, start, count, width)
            add_to_rows(queries, here, of_scores, 0, of_keys, column, slots, start, count, width)
    return of_queries, of_keys, of_values
