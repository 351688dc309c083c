"""What a model computed for a text, in a form that does not depend on whose model it is."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypedDict

from torch import Tensor

from zhuyi.errors import ZhuyiError

Group = Literal["encoder", "decoder", "cross", "units"]
LayerChoice = str | int | Collection[int] | None

MOST_TOKENS = 1024
_CANDIDATES = 5
_MOST_TOKENS_IN_A_CHARACTER = 8


@dataclass(frozen=True)
class Layer:
    """One attention layer. With no `query`, the model showed its weights and nothing else."""

    group: Group
    number: int
    weights: Tensor  # [heads, queries, keys]
    query: Tensor | None = None  # [heads, queries, dim]
    key: Tensor | None = None  # [key heads, keys, dim]. Several heads may share keys and values.
    value: Tensor | None = None
    scale: float = 1.0
    bias: Tensor | None = None  # [heads, queries, keys], added to the scaled dot product.
    scores: Tensor | None = None  # Only where they are no dot product.
    mask: Tensor | None = None  # [queries, keys]
    mixed: Tensor | None = None  # [queries, width], after the heads are concatenated and mixed.


class Overview(TypedDict):
    source: list[str]
    target: list[str]
    links: list[tuple[int, int]]
    steps: list[int]  # The step at which each target word starts to be written.


@dataclass(frozen=True)
class Passage:
    """One run of the model. A translator makes one for each sentence."""

    source: list[str]
    """The encoder's tokens; none in a model that is only a decoder."""
    target: list[str]
    """The decoder's inputs; none in a model that is only an encoder."""
    layers: list[Layer]
    following: list[str] = field(default_factory=list)
    """The token that came after each of the decoder's inputs."""
    candidates: list[list[tuple[str, float]]] = field(default_factory=list)
    overview: Overview | None = None
    focus: tuple[Group, int, int | None] | None = None
    """The group, layer and head to show first."""
    recurrence: Literal["default", "plain"] | None = None
    embeddings: Tensor | None = None
    """Of a recurrent decoder's inputs, which the attention result is joined to."""

    def labels(self, layer: Layer) -> tuple[list[str], list[str]]:
        """Of a layer's queries, and of its keys."""
        return (
            self.source if layer.group == "encoder" else self.target,
            self.target if layer.group == "decoder" else self.source,
        )

    def first_view(self) -> tuple[Layer, int | None]:
        """The layer in focus and its head, or the last layer if that one was not recorded."""
        group, number, head = self.focus or (self.layers[-1].group, -1, None)
        layers = [layer for layer in self.layers if layer.group == group] or self.layers
        return next(((layer, head) for layer in layers if layer.number == number), (layers[-1], None))


class Verdict(TypedDict):
    """A classifier's."""

    labels: list[str]
    probabilities: list[float]
    between: list[str]  # The text before, between and after the keys.


@dataclass(frozen=True)
class Trace:
    model: str
    text: str
    output: str | None
    passages: list[Passage]
    entries: list[dict[str, object]] = field(default_factory=list)
    """Each `Entry` that shaped a translation, with the `pieces` that its shares are of."""
    verdict: Verdict | None = None


def short_name(model: str) -> str:
    """A page gets passed around, so it names a model's folder without the path to it."""
    return Path(model).resolve().name if model and Path(model).is_dir() else model


def layer_filter(choice: LayerChoice) -> Callable[[int], bool]:
    """From a number, some numbers, or text such as "0,5-7", to a test of a layer's number."""
    if choice is None:
        return lambda _: True
    text = str(choice) if isinstance(choice, str | int) else ",".join(map(str, choice))
    parts = [re.fullmatch(r"\s*(\d{1,4})(?:-(\d{1,4}))?\s*", part) for part in text.split(",")]
    if not all(parts):
        raise ZhuyiError(f"Layers are numbers from 0 or ranges, such as 0,5-7; not '{text}'.")
    ranges = [range(int(part[1]), int(part[2] or part[1]) + 1) for part in parts if part]
    return lambda number: any(number in each for each in ranges)


def require_layers(layers: list[Layer], count: int) -> list[Layer]:
    if not layers:
        raise ZhuyiError(f"The model has none of those layers. Its layers are numbered from 0 to {count - 1}.")
    return layers


def require_length(tokens: int, most: int = MOST_TOKENS) -> None:
    if tokens > most:
        raise ZhuyiError(f"The text has {tokens:,} tokens, and at most {most:,} can be explained. Shorten it.")


def token_labels(ids: Sequence[int], spell: Callable[[Sequence[int]], str]) -> list[str]:
    """Readable names. Tokens that are only bytes of a character become 雨 1/3, 雨 2/3 and 雨 3/3."""
    labels: list[str] = []
    while (start := len(labels)) < len(ids):
        ends = range(start + 1, min(len(ids), start + _MOST_TOKENS_IN_A_CHARACTER) + 1)
        count = next((end for end in ends if "\ufffd" not in spell(ids[start:end])), start + 1) - start
        text = spell(ids[start : start + count])
        visible = text.strip().replace("\n", "↵") or ("↵" if "\n" in text else "␣")
        labels += [visible] if count == 1 else [f"{visible} {part}/{count}" for part in range(1, count + 1)]
    return labels


def best_candidates(logits: Tensor, spell: Callable[[Sequence[int]], str]) -> list[list[tuple[str, float]]]:
    """For each row of logits, the likeliest next tokens and their probabilities."""
    probabilities, ids = logits.float().softmax(-1).topk(min(_CANDIDATES, logits.shape[-1]))
    return [
        [(token_labels([id_], spell)[0], round(probability, 5)) for id_, probability in zip(*row, strict=True)]
        for row in zip(ids.tolist(), probabilities.tolist(), strict=True)
    ]
