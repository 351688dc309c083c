"""Seeing what attention layers computed."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial
from inspect import signature
from typing import Any

import torch
from torch import Tensor, nn

from zhuyi.attention.layers import Attention
from zhuyi.attention.operation import attention_scores, attention_weights


@dataclass(frozen=True)
class Record:
    """One call of one layer. In a multi-head layer the shapes are `[batch, heads, ...]`."""

    query: Tensor
    key: Tensor
    value: Tensor
    mask: Tensor | None
    bias: Tensor | None
    scores: Tensor
    """Before the mask and the softmax."""
    weights: Tensor
    result: Tensor
    """`weights @ value`, before the heads are mixed."""


@contextmanager
def record(model: nn.Module, layers: str = "*") -> Iterator[dict[str, list[Record]]]:
    """Collect every call of the attention layers in `model`, by layer name.

    `layers` is a pattern such as `"decoder.*.cross_attention"`. The hooks that record exist only
    inside the block, so outside it the model does no extra work.
    """
    # A multi-head layer is known by its own name, not by that of the bare layer inside it.
    found = {
        name.removesuffix(".attention"): module
        for name, module in model.named_modules()
        if isinstance(module, Attention)
    }
    records: dict[str, list[Record]] = {name: [] for name in found if fnmatchcase(name, layers)}
    if not records:
        raise ValueError(f"no attention layer matches {layers!r}; the model has: {', '.join(found) or 'none'}")
    with ExitStack() as hooks:
        for name, calls in records.items():
            hooks.enter_context(found[name].register_forward_hook(partial(_keep, calls), with_kwargs=True))
        yield records


@torch.no_grad()
def _keep(calls: list[Record], layer: Attention, args: tuple[Any, ...], kwargs: dict[str, Any], result: Tensor) -> None:
    given = signature(layer.forward).bind(*args, **kwargs).arguments
    # Copies, because a decoder's cache is overwritten in place.
    copies = {name: tensor.clone() for name, tensor in given.items() if tensor is not None}
    query, key, mask, bias = copies["query"], copies["key"], copies.get("mask"), copies.get("bias")
    scores = attention_scores(query, key, score=layer.score, bias=bias)
    weights = attention_weights(query, key, mask, score=layer.score, bias=bias, hard=layer.hard)
    calls.append(Record(query, key, copies["value"], mask, bias, scores, weights, result.clone()))
