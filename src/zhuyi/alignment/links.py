"""From the attention of all heads to links between words. No gold link is ever seen.

Most heads do not align, and those that do differ: some look at the source of the piece that the
decoder is about to write, and some at that of the piece it has just read. So each head is read both
ways, and each reading counts by how well it agrees with something else that the model knows: a
piece and its translation have like vectors. Two pieces are linked if each is the other's best.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from zhuyi.alignment.forced import cross_attention
from zhuyi.alignment.likeness import Likeness
from zhuyi.alignment.words import Words, counted_words
from zhuyi.decoding.batching import in_batches
from zhuyi.decoding.engine import Engine
from zhuyi.devices import in_use
from zhuyi.models.model import Model
from zhuyi.text.vocabulary import Direction

Link = tuple[int, int]

MUTUAL = 2.0
_SHARPNESS = 4  # Higher leaves more of the say to the best few readings.
_BATCH_TOKENS, _PAIRS_AT_ONCE = 1500, 2000
_TINY = 1e-9


class Alignment(NamedTuple):
    links: list[Link]
    """(source word, target word), counted from 0."""
    best_head: int
    """Of all cross-attention heads in order, the one that best finds the piece about to be written."""
    strength: np.ndarray
    """`[target words, source words]`: the attention that the links were read from, with `MUTUAL` more for a link."""


def can_align(model: Model, direction: Direction, text: str, translation: str) -> bool:
    """Words are encoded one by one, which can take more pieces than the whole text does."""
    network = model.config.network
    translation = direction.convert_reference(translation)
    lengths = (len(model.encode_sources([text])[0]), len(model.tokenizer.encode_targets([translation])[0]))
    return getattr(network, "attention", None) != "none" and 2 * max(lengths) < network.max_length


def alignments(
    engine: Engine, direction: Direction, texts: Sequence[str], translations: Sequence[str]
) -> Iterator[Alignment]:
    """Of each pair. It does not depend on the other pairs."""
    model, tokenizer = engine.model, engine.model.tokenizer
    longest = model.config.network.max_length - 1 - max(len(direction.source_prefix), len(direction.target_prefix))

    def encode_targets(chunks: Sequence[str]) -> list[list[int]]:
        return tokenizer.encode_targets(list(map(direction.convert_reference, chunks)))

    for first in range(0, len(texts), _PAIRS_AT_ONCE):
        sources, targets = (
            counted_words(side[first : first + _PAIRS_AT_ONCE], encode, tokenizer, longest, first + 1)
            for side, encode in ((texts, model.encode_sources), (translations, encode_targets))
        )
        yield from _of_pairs(engine, direction, list(zip(sources, targets, strict=True)))


def _of_pairs(engine: Engine, direction: Direction, pairs: list[tuple[Words, Words]]) -> list[Alignment]:
    def of_batch(batch: list[int]) -> list[Alignment]:
        pieces = [(pairs[n][0].ids, pairs[n][1].ids) for n in batch]
        found = cross_attention(model, twin, direction, pieces, len(batch) == len(pairs)).float().cpu().numpy()
        return [read_alignment(direction, heads, *pairs[n], likeness) for heads, n in zip(found, batch, strict=True)]

    model, lengths = engine.model, [max(len(side.ids) for side in pair) for pair in pairs]
    likeness = Likeness(engine, pairs)
    with engine.lock, in_use(model.device):
        twin = engine.runner(sum(lengths)).network
        return in_batches(of_batch, lengths, _BATCH_TOKENS, model.device)


def read_alignment(
    direction: Direction, heads: np.ndarray, source: Words, target: Words, likeness: Likeness
) -> Alignment:
    """`heads` is the cross-attention of this pair, `[heads, steps, keys]`."""
    if not (source.ids and target.ids):
        return Alignment([], 0, np.zeros((len(target.words), len(source.words))))
    first_key, first_step = len(direction.source_prefix), len(direction.target_prefix)
    heads = heads[:, first_step : first_step + len(target.ids) + 1, first_key : first_key + len(source.ids)]
    readings = np.concatenate([heads[:, :-1], heads[:, 1:]])

    agreement = np.einsum("rts,ts->r", readings, likeness(source.ids, target.ids))
    agreement = np.maximum(agreement / np.sqrt(np.einsum("rts,rts->r", readings, readings) + _TINY**2), _TINY)
    strength = np.einsum("r,rts->ts", (agreement / agreement.max()) ** _SHARPNESS, readings)
    mutual = (strength == strength.max(0)) & (strength == strength.max(1, keepdims=True))
    linked = source.spelling @ mutual.T @ target.spelling.T
    # A full stop is counted with the word before it, but says nothing of where that word went.
    sources, targets = (words.spelling & [id_ in likeness.lettered for id_ in words.ids] for words in (source, target))
    by_word = targets @ (strength / max(strength.max(), _TINY) + MUTUAL * mutual) @ sources.T
    links = [(i, j) for i, j in np.argwhere(linked).tolist()]
    # A head that rests mostly on the end token shows little, however well its remaining weight agrees.
    best_head = int((agreement[: len(heads)] * heads[:, :-1].sum((1, 2))).argmax())
    return Alignment(links, best_head, by_word)
