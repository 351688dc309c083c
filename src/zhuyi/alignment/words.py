"""Which words a sentence has, and which pieces spell each."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from itertools import accumulate, chain, groupby, pairwise
from typing import NamedTuple

import numpy as np
import regex

from zhuyi.errors import ZhuyiError
from zhuyi.text.languages import UNSPACED
from zhuyi.text.vocabulary import Vocabulary

_UNSPACED = rf"{UNSPACED}\u3001-\u303f\uff01-\uff0f\uff1a-\uff20"
EDGE_MARKS = ".,;:!?\"'()“”„«»。，！？"
_HAS_SPACED_WORDS = regex.compile(r"\p{Han}\s+[\p{Han}。，？！]")
_BY_CHARACTER = regex.compile(rf"[{_UNSPACED}]|[^\s{_UNSPACED}]+")
_FOR_READING = regex.compile(rf"[\w--[{_UNSPACED}]]+(?:['’.,\-][\w--[{_UNSPACED}]]+)*|\X", regex.V1)
_CHUNK = regex.compile(rf"(?:\S|(?<=[{_UNSPACED}])\s+(?=[{_UNSPACED}]))+")
_BYTE_PIECE = regex.compile(r"<0x..>")


class Words(NamedTuple):
    words: list[str]
    ids: list[int]
    spelling: np.ndarray
    """`[words, pieces]`: true where the piece spells a part of the word."""


def word_places(text: str) -> list[tuple[int, int]]:
    """The start and end of each word that links count, less the marks at its edges unless it is only marks."""
    places, end = [], 0
    for word in _splitter(text)(text):
        start, end = (start := text.index(word, end)), start + len(word)
        bare = word.strip(EDGE_MARKS) or word
        places.append((start + word.index(bare), start + word.index(bare) + len(bare)))
    return places


def _splitter(text: str) -> Callable[[str], list[str]]:
    """Words between spaces. Chinese that has not been split with spaces counts by character."""
    return str.split if _HAS_SPACED_WORDS.search(text) else _BY_CHARACTER.findall


def counted_words(
    texts: Sequence[str],
    encode: Callable[[Sequence[str]], list[list[int]]],
    vocabulary: Vocabulary,
    longest: int,
    first_number: int,
) -> list[Words]:
    chunks = [_CHUNK.findall(text) for text in texts]
    distinct = list(dict.fromkeys(chain.from_iterable(chunks)))
    # The model learned Chinese without spaces, so it reads it without them.
    encoded = dict(zip(distinct, encode(["".join(chunk.split()) for chunk in distinct]), strict=True))
    for number, its_chunks in enumerate(chunks, first_number):
        if (pieces := sum(len(encoded[chunk]) for chunk in its_chunks)) > longest:
            raise ZhuyiError(
                f"Pair {number} has a side of {pieces:,} pieces, and this model takes {longest}. Split it."
            )
    spell = cache(lambda split, chunk: _spell_chunk(split(chunk), encoded[chunk], vocabulary))
    return [
        _joined([spell(split, chunk) for chunk in its_chunks])
        for split, its_chunks in zip(map(_splitter, texts), chunks, strict=True)
    ]


def readable_words(ids: list[int], vocabulary: Vocabulary, text: str | None = None) -> Words:
    """The words and marks that `ids` spell; as `text` has them, if they were made from it."""
    starts = [place for place, piece in enumerate(vocabulary.pieces(ids)) if place == 0 or piece.startswith("▁")]
    chunks = [ids[start:end] for start, end in pairwise([*starts, len(ids)])]
    texts = text.split() if text and len(text.split()) == len(chunks) else vocabulary.decode(chunks)
    found = [_FOR_READING.findall(each.strip()) for each in texts]
    words, _, spelling = _joined([_spell_chunk(*each, vocabulary) for each in zip(found, chunks, strict=True)])
    # Characters that one piece spells together read as one word.
    groups = [list(run) for _, run in groupby(range(len(words)), lambda word: spelling[word].tobytes())]
    return Words(["".join(words[word] for word in run) for run in groups], ids, spelling[[run[0] for run in groups]])


def _spell_chunk(words: list[str], ids: list[int], vocabulary: Vocabulary) -> Words:
    return Words(words, ids, _overlaps(tuple(map(len, words)), tuple(map(_length, vocabulary.pieces(ids)))))


def _joined(chunks: list[Words]) -> Words:
    words, ids = [word for each in chunks for word in each.words], [id_ for each in chunks for id_ in each.ids]
    spelling, word, piece = np.zeros((len(words), len(ids)), bool), 0, 0
    for each in chunks:
        spelling[word : word + len(each.words), piece : piece + len(each.ids)] = each.spelling
        word, piece = word + len(each.words), piece + len(each.ids)
    return Words(words, ids, spelling)


@lru_cache(2**12)
def _overlaps(word_lengths: tuple[int, ...], piece_lengths: tuple[float, ...]) -> np.ndarray:
    """By shares of a chunk, not offsets: a tokenizer may respell text, and an unknown piece has no length."""
    words, pieces = _shares(word_lengths), _shares(piece_lengths)
    return np.minimum.outer(words[1:], pieces[1:]) - np.maximum.outer(words[:-1], pieces[:-1]) > 1e-9


def _shares(lengths: Sequence[float]) -> np.ndarray:
    return np.array([0, *accumulate(lengths)]) / max(sum(lengths), 1e-9)


def _length(piece: str) -> float:
    """In characters. A byte's piece is taken for a third of one, as it is in Chinese."""
    if _BYTE_PIECE.fullmatch(piece):
        return 1 / 3
    return 1 if piece == "<unk>" else len(piece.removeprefix("▁"))
