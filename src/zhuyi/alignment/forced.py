"""Running a translator over translations that are already known, and recording its attention."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import torch
from torch import Tensor

from zhuyi.attention.recording import Record, record
from zhuyi.errors import ZhuyiError
from zhuyi.models.config import RecurrentConfig
from zhuyi.models.model import Model, TranslationNetwork, twin_of
from zhuyi.models.network import Rows
from zhuyi.text.vocabulary import Direction

Pieces = tuple[list[int], list[int]]
"""Of a source and its target, with no marks or prefixes."""


class Forced(NamedTuple):
    source: Rows
    target: Rows  # The decoder's input.
    states: Tensor
    records: dict[str, Record]
    """For each layer, every step at once: `[sentences, heads, queries, ...]`."""

    @property
    def cross_attention(self) -> Tensor:
        """The weights of all its heads, layer after layer."""
        return torch.cat([each.weights for name, each in self.records.items() if "self_attention" not in name], 1)


@torch.inference_mode()
def force(model: Model, direction: Direction, pairs: Sequence[Pieces], layers: str = "*") -> Forced:
    config, (source, target) = model.config.network, _rows(model, direction, pairs)
    if isinstance(config, RecurrentConfig) and config.attention == "none":
        raise ZhuyiError("This model was trained with --attention none, so it has no attention to read.")
    with record(model.network, "*" if isinstance(config, RecurrentConfig) else layers) as records:
        states = model.network(source, target)
    join = _join_steps if isinstance(config, RecurrentConfig) else lambda calls: calls[0]
    return Forced(source, target, states, {name: join(calls) for name, calls in records.items()})


def cross_attention(model: Model, twin: Any, direction: Direction, pairs: Sequence[Pieces], is_alone: bool) -> Tensor:
    """`force(...).cross_attention`, from the `twin` that an engine has made of the model's network."""
    if not isinstance(twin, TranslationNetwork):
        return twin.cross_attention(*_rows(model, direction, pairs))
    # Recording hooks into a network, so batches that run side by side need one each.
    own = replace(model, outline=twin if is_alone else twin_of(twin))
    return force(own, direction, pairs, "*.cross_attention").cross_attention


def _rows(model: Model, direction: Direction, pairs: Sequence[Pieces]) -> tuple[Rows, Rows]:
    marks = model.tokenizer.marks
    source = Rows.padded([[*direction.source_prefix, *ids, marks.end] for ids, _ in pairs], model.device)
    return source, Rows.padded([[marks.start, *direction.target_prefix, *ids] for _, ids in pairs], model.device)


def _join_steps(steps: list[Record]) -> Record:
    """A recurrent decoder attends once a step, with one head."""

    def along_queries(name: str) -> Tensor:
        return torch.cat([getattr(step, name) for step in steps], dim=1).unsqueeze(1)

    joined = {name: along_queries(name) for name in ("query", "scores", "weights", "result")}
    return Record(key=steps[0].key.unsqueeze(1), value=steps[0].value.unsqueeze(1), mask=None, bias=None, **joined)
