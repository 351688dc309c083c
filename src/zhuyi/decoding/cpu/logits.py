"""The output layer: every logit roughly, in 8 bits, and then the few near the best exactly."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from zhuyi.text.vocabulary import PAD
from zhuyi.vectors.building import LANES, PANEL
from zhuyi.vectors.byte_product import Packed, multiply_bytes, pack_columns, round_rows
from zhuyi.vectors.compiling import kernel
from zhuyi.vectors.lanes import dot
from zhuyi.vectors.scanning import highest, places_above

_EXACT_WITHIN = 4.0  # Of the best logit. Those further off have a fiftieth of its probability or less.
_NO_OUTPUT = -1e30
_COLUMNS_AT_ONCE = 1024


class Output(NamedTuple):
    """Its outputs are padded with numbers that never win."""

    packed: Packed
    table: np.ndarray  # As `lanes` reads float16.
    bias: np.ndarray

    @classmethod
    def of(cls, weight: Tensor, bias: Tensor | None) -> Output:
        """A `weight` that is float16 already is not copied."""
        table, extra = weight.detach().half(), -weight.shape[1] % LANES
        table = torch.nn.functional.pad(table, (0, extra)) if extra else table
        panels, scales = zip(*(pack_columns(some.float().T) for some in table.split(_COLUMNS_AT_ONCE)), strict=True)
        offsets = np.zeros(len(table), np.float32) if bias is None else bias.numpy()
        return cls(
            (np.concatenate(panels), np.concatenate(scales)),
            table.numpy().view(np.int16),
            np.pad(offsets, (0, -len(table) % PANEL), constant_values=_NO_OUTPUT),
        )

    def logits(self, states: Tensor, last: Tensor) -> Tensor:
        """`network.logits` of states, for the beams whose last token is not PAD."""
        is_alive, found = last.numpy() != PAD, np.empty((*last.shape, len(self.bias)), np.float32)
        living = states.numpy()[is_alive]
        if extra := self.table.shape[1] - living.shape[1]:
            living = np.pad(living, ((0, 0), (0, extra)))
        found[is_alive] = logits_of(living, self)
        return torch.from_numpy(found)


@kernel
def logits_of(states: np.ndarray, output: Output) -> np.ndarray:
    (packed, table, bias), width = output, states.shape[1]
    found, near = np.empty((len(states), len(bias)), np.float32), np.empty(len(bias), np.int64)
    multiply_bytes(found, round_rows(states), packed, bias)
    for row in range(len(found)):
        logits = found[row]
        for token in near[: places_above(logits, highest(logits) - np.float32(_EXACT_WITHIN), near)]:
            logits[token] = dot(states, row * width, table, token * width, width) + bias[token]
    return found
