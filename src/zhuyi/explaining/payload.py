"""Packing a trace for the browser.

Weights grow with the square of the length, so a page holds queries, keys and values, and works the
scores and weights out again. Each tensor is 16-bit integers with one scale for each head.
"""

import base64
import math
from typing import Any

import torch
from torch import Tensor

from zhuyi.attention.layers import causal_mask
from zhuyi.attention.operation import attention_weights
from zhuyi.errors import ZhuyiError
from zhuyi.explaining.trace import Layer, Passage, Trace

LARGEST_PAGE = 100_000_000
_THUMBNAIL_SIDE = 32
_LARGEST_INTEGER = 2**15 - 1
Json = dict[str, Any]


class Payload:
    """Makes JSON that refers to tensors by number, and collects those in `blobs`, as base64."""

    def __init__(self) -> None:
        self.blobs: dict[str, int] = {}
        self._size = 0

    def trace(self, trace: Trace) -> Json:
        """These keys are read by the JavaScript and by clients of `POST /explain`."""
        return {
            "model": trace.model,
            "text": trace.text,
            "output": trace.output,
            "passages": [self.passage(passage) for passage in trace.passages],
            "entries": trace.entries,
            "verdict": trace.verdict,
        }

    def passage(self, passage: Passage) -> Json:
        layer, head = passage.first_view()
        plain = ("source", "target", "following", "candidates", "overview", "recurrence")
        return {
            **{name: getattr(passage, name) for name in plain},
            "layers": [self._layer(each) for each in passage.layers],
            "focus": {"layer": [each is layer for each in passage.layers].index(True), "head": head or 0},
            "embeddings": self.tensor(passage.embeddings),
        }

    def tensor(self, tensor: Tensor | None) -> Json | None:
        """`[..., rows, columns]`, with a scale for each matrix."""
        if tensor is None:
            return None
        matrices = tensor.detach().float().cpu().reshape(-1, *tensor.shape[-2:])
        if not matrices.isfinite().all():
            raise ZhuyiError("The model computed numbers that are not finite. Run it in float32.")
        scales = matrices.abs().amax((1, 2)).clamp(min=1e-30) / _LARGEST_INTEGER
        integers = (matrices / scales[:, None, None]).round().numpy().astype("<i2")
        blob = base64.b64encode(integers.tobytes()).decode()
        # Equal tensors, such as T5's position bias in every layer, are stored once.
        self._size += 0 if blob in self.blobs else len(blob)
        if self._size > LARGEST_PAGE:
            raise ZhuyiError(
                f"The page would be larger than {LARGEST_PAGE // 10**6} MB. "
                "Pick fewer layers, as in --layers 0,5-7 (layers=[0, 5] in Python), or shorten the text."
            )
        return {
            "blob": self.blobs.setdefault(blob, len(self.blobs)),
            "shape": list(matrices.shape),
            "scales": scales.tolist(),
        }

    def _layer(self, layer: Layer) -> Json:
        heads, queries, keys = layer.weights.shape
        side = (min(queries, _THUMBNAIL_SIDE), min(keys, _THUMBNAIL_SIDE))
        small = torch.nn.functional.adaptive_max_pool2d(layer.weights.float().cpu(), side)
        packed: Json = {
            "group": layer.group,
            "number": layer.number,
            "heads": heads,
            "thumbnails": {
                "shape": side,
                "bytes": base64.b64encode((255 * small).round().byte().numpy().tobytes()).decode(),
            },
        }
        if not _can_be_worked_out(layer):
            return packed | {"weights": self.tensor(layer.weights)}
        mask = None if layer.mask is None or layer.mask.all() else layer.mask.cpu()
        is_causal = mask is not None and mask.equal(causal_mask(queries))
        tensors = {
            name: self.tensor(getattr(layer, name)) for name in ("query", "key", "value", "bias", "scores", "mixed")
        }
        return (
            packed
            | tensors
            | {"scale": layer.scale, "causal": is_causal, "mask": None if is_causal else self.tensor(mask)}
        )


def _can_be_worked_out(layer: Layer) -> bool:
    """False where a model does more than the page knows of, such as capping its scores."""
    if layer.query is None or layer.key is None:
        return False
    if layer.scores is not None:
        return True
    keys = layer.key.float().repeat_interleave(math.ceil(len(layer.query) / len(layer.key)), 0)
    weights = attention_weights(layer.query.float() * layer.scale, keys, layer.mask, score="dot", bias=layer.bias)
    return bool((weights - layer.weights).abs().max() < (1e-3 if layer.query.element_size() >= 4 else 0.1))
