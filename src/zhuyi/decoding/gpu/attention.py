"""Attention for one query at a time, over just the keys that it may see."""

import triton
import triton.language as tl
from torch import Tensor

_KEYS_AT_ONCE = 16


def attend(
    queries: Tensor,
    keys: Tensor,
    tokens: Tensor,
    shape: tuple[int, int, float],
    bias: Tensor | None,
    *,
    lengths: Tensor | None = None,
    step: Tensor | None = None,
    paths: Tensor | None = None,
) -> Tensor:
    """`zhuyi.attend` for each of `tokens[sentences, places]`, with the heads side by side.

    `shape` is the heads, their width and the scores' scale. Each row of `keys` has a key and then its value.
    `bias` is a table of `bias_by_distance`. Either the keys are `[sentences, length, ...]` with these `lengths`, or
    both they and the queries are `[steps, rows, ...]`, and a beam sees the keys on its `paths` up to this `step`.
    """
    (heads, width, scale), rows = shape, tokens.numel()
    out, padded = queries.new_empty(rows, heads * width), triton.next_power_of_2(heads)
    sizes = (rows, tokens.shape[1], keys.shape[1] if paths is None else paths.shape[2])
    strides = (queries.stride(-2), keys.stride(-2), 0 if bias is None else bias.shape[1])
    _attend[(rows,)](
        *(out, queries, keys, tokens, bias, lengths, step, paths, scale, *sizes, *strides),
        *(heads, padded, width, _KEYS_AT_ONCE),
        num_warps=min(8, max(1, padded * width // 128)),
    )
    return out


@triton.jit(do_not_specialize=["rows", "places", "length"])
def _attend(
    out: tl.tensor,
    queries: tl.tensor,
    keys: tl.tensor,
    tokens: tl.tensor,
    bias: tl.tensor,
    lengths: tl.tensor,
    step: tl.tensor,
    paths: tl.tensor,
    scale: tl.tensor,
    rows: tl.tensor,
    places: tl.tensor,
    length: tl.tensor,
    query_stride: tl.constexpr,
    key_stride: tl.constexpr,
    distances: tl.constexpr,
    heads: tl.constexpr,
    padded_heads: tl.constexpr,
    width: tl.constexpr,
    at_once: tl.constexpr,
) -> None:
    row = tl.program_id(0).to(tl.int64)
    sentence = (tl.program_id(0) // places).to(tl.int64)
    if paths is None:
        place, count, query_row = row - sentence * places, tl.load(lengths + sentence), row
    else:
        place = tl.load(step)
        count, query_row = place + 1, place * rows + row
    if tl.load(tokens + row) < 0:
        return

    head = tl.arange(0, padded_heads)
    column, is_head = head[:, None] * width + tl.arange(0, width)[None, :], head < heads
    query = scale * tl.load(queries + query_row * query_stride + column, is_head[:, None], 0.0).to(tl.float32)
    # The softmax is kept relative to the best score so far, so the keys are read only once.
    best, total = tl.full((padded_heads,), -1e30, tl.float32), tl.zeros((padded_heads,), tl.float32)
    result = tl.zeros((padded_heads, width), tl.float32)
    start = 0
    while start < count:
        key = start + tl.arange(0, at_once)
        start += at_once
        is_key = key < count
        if paths is None:
            key_row = sentence * length + key
        else:
            key_row = key.to(tl.int64) * rows + sentence * places + tl.load(paths + row * length + key, is_key, 0)
        at, is_pair = (
            keys + key_row[None, :, None] * key_stride + column[:, None, :],
            is_head[:, None] & is_key[None, :],
        )
        vectors, values = tl.load(at, is_pair[:, :, None], 0.0), tl.load(at + heads * width, is_pair[:, :, None], 0.0)
        scores = tl.sum(query[:, None, :] * vectors.to(tl.float32), 2)
        if bias is not None:
            scores += tl.load(bias + head[:, None] * distances + (distances // 2 + key - place)[None, :], is_pair, 0.0)
        scores = tl.where(is_key[None, :], scores, -float("inf"))
        new_best = tl.maximum(best, tl.max(scores, 1))
        weights, kept = tl.exp(scores - new_best[:, None]), tl.exp(best - new_best)
        best, total = new_best, total * kept + tl.sum(weights, 1)
        result = result * kept[:, None] + tl.sum(weights[:, :, None] * values.to(tl.float32), 1)
    tl.store(out + row * (heads * width) + column, result / total[:, None], is_head[:, None])
