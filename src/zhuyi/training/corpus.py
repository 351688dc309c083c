"""Preparing pairs for training: a dev set, a vocabulary, and token arrays."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from zhuyi.errors import ZhuyiError
from zhuyi.text.pairs import Pairs
from zhuyi.text.tokenizer import BYTE_PIECES, SPECIAL_PIECES, Tokenizer
from zhuyi.text.vocabulary import Direction, Marks, Vocabulary

log = logging.getLogger(__name__)

DEV_SHARE, MOST_DEV_PAIRS = 0.05, 1000
_LONGEST_VOCABULARY_TEXT = 1000


@dataclass(frozen=True)
class Sentences:
    """Token sequences end to end in one array, each closed by the end mark."""

    tokens: np.ndarray
    starts: np.ndarray
    lengths: np.ndarray

    @classmethod
    def of(cls, sequences: Sequence[Sequence[int]], end: int) -> Sentences:
        lengths = np.array([len(sequence) + 1 for sequence in sequences], dtype=np.int64)
        tokens = np.fromiter(chain.from_iterable((*sequence, end) for sequence in sequences), np.int32)
        return cls.end_to_end(tokens, lengths)

    @classmethod
    def end_to_end(cls, tokens: np.ndarray, lengths: np.ndarray) -> Sentences:
        return cls(tokens, np.cumsum(lengths, dtype=np.int64) - lengths, lengths)

    def for_one_pass(self) -> np.ndarray:
        """The tokens. Those in a file are mapped anew, so that the pages read leave the process afterwards."""
        tokens = self.tokens
        return np.memmap(str(tokens.filename), tokens.dtype, "r") if isinstance(tokens, np.memmap) else tokens

    def select(self, indices: np.ndarray) -> Sentences:
        lengths = self.lengths[indices].astype(np.int64)
        offsets = (self.starts[indices] - (np.cumsum(lengths) - lengths)).repeat(lengths)
        return self.end_to_end(np.asarray(self.for_one_pass()[offsets + np.arange(len(offsets))], np.int32), lengths)

    def __getitem__(self, index: int) -> list[int]:
        start = self.starts[index]
        return self.tokens[start : start + self.lengths[index] - 1].tolist()


@dataclass(frozen=True)
class Corpus:
    source: Sentences
    target: Sentences
    marks: Marks

    def __len__(self) -> int:
        return len(self.source.lengths)

    def select(self, indices: np.ndarray) -> Corpus:
        return Corpus(self.source.select(indices), self.target.select(indices), self.marks)

    @property
    def sizes(self) -> np.ndarray:
        """The length of the longer side of each pair."""
        return np.maximum(self.source.lengths, self.target.lengths)

    @property
    def size(self) -> int:
        """The tokens on the longer side of the whole corpus."""
        return max(len(self.source.tokens), len(self.target.tokens))


def hold_out(pairs: Pairs, seed: int) -> tuple[Pairs, Pairs]:
    """Split into training and dev pairs. A source with several translations goes to one side."""
    sources = list(dict.fromkeys(pairs.sources))
    if len(sources) < 2:
        raise ZhuyiError("Holding out a dev set takes at least two different source sentences. Give one with --dev.")
    count = min(math.ceil(DEV_SHARE * len(sources)), MOST_DEV_PAIRS)
    held = {sources[index] for index in np.random.default_rng(seed).choice(len(sources), count, replace=False)}
    is_dev = np.array([source in held for source in pairs.sources])
    return pairs.select(np.flatnonzero(~is_dev)), pairs.select(np.flatnonzero(is_dev))


def sample(pairs: Pairs, most: int) -> Pairs:
    """At most `most` pairs, evenly spread."""
    return pairs if len(pairs) <= most else pairs.select(np.arange(most) * len(pairs) // most)


def learn_vocabulary(pairs: Pairs, count: int, size: int | None) -> Tokenizer:
    """One vocabulary for both languages, with the pieces that occur in targets first. `pairs` are some of `count`."""
    texts = [text[:_LONGEST_VOCABULARY_TEXT] for text in (*pairs.sources, *pairs.targets)]
    alphabet = SPECIAL_PIECES + BYTE_PIECES + len(set().union(" ", *texts))
    if size is None:
        usual = 8_000 if count < 300_000 else 16_000 if count < 2_000_000 else 32_000
        merges = int(5 * math.sqrt(sum(map(len, texts))))
        size = min(alphabet + merges, max(usual, alphabet + usual // 2))
    elif size < alphabet:
        raise ZhuyiError(f"A vocab size of {size} is too small: these texts' characters alone take {alphabet} pieces.")
    tokenizer = Tokenizer.learn(texts, size)
    return tokenizer.with_first(set().union(*tokenizer.encode(pairs.targets)))


def encode(
    pairs: Pairs, tokenizer: Vocabulary, direction: Direction, max_length: int, role: str
) -> tuple[Corpus, Pairs]:
    """The pairs that are short enough, as tokens and as text. The others are reported."""
    sources = [[*direction.source_prefix, *ids] for ids in tokenizer.encode(pairs.sources)]
    targets = [[*direction.target_prefix, *ids] for ids in tokenizer.encode_targets(pairs.targets)]
    fits = np.array(
        [max(len(source), len(target)) < max_length for source, target in zip(sources, targets, strict=True)]
    )
    kept = np.flatnonzero(fits)
    if not len(kept):
        raise ZhuyiError(f"Every {role} pair is longer than {max_length} pieces. Split them, or raise --max-length.")
    if len(kept) < len(pairs):
        left_out = pairs.select(np.flatnonzero(~fits))
        log.warning(f"Left out of {role}, longer than {max_length} pieces (--max-length): {left_out.describe()}.")
    source, target = (Sentences.of([side[index] for index in kept], tokenizer.marks.end) for side in (sources, targets))
    return Corpus(source, target, tokenizer.marks), pairs.select(kept)
