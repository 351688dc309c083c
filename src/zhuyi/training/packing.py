"""Deciding which pairs share a row and which rows share a batch, with as little padding as can be."""

import math
from typing import NamedTuple

import numpy as np

from zhuyi.replay import common_count, common_length
from zhuyi.training.corpus import Corpus

Row = list[int]


class Layout(NamedTuple):
    """One batch: the pairs in each row, and the lengths that the rows are padded to."""

    corpus: Corpus
    rows: list[Row]
    source_length: int
    target_length: int


def pack(corpus: Corpus, batch_tokens: int, rng: np.random.Generator) -> list[Layout]:
    """One epoch with several pairs to a row, so that every batch has the same shape.

    Attention costs the square of the row's length. So rows are only a few sentences long, and
    rare long sentences get batches of a second shape: half as many rows, twice as long.
    """
    pool = _Pool(corpus, rng)
    shortest = 2 ** math.ceil(math.log2(2.5 * corpus.sizes.mean()))
    length = max(shortest, 2 ** math.ceil(math.log2(pool.longest())))
    layouts = []
    while length >= shortest:
        rows_per_batch = max(1, batch_tokens // length)
        fits_shorter_rows = length // 2 if length > shortest else 0
        rows: list[Row] = []
        while pool.longest() > fits_shorter_rows or (pool.longest() and len(rows) % rows_per_batch):
            rows.append(pool.fill_row(length, start_with_longest=pool.longest() > shortest))
        rows = [rows[index] for index in rng.permutation(len(rows))]
        count = math.ceil(len(rows) / rows_per_batch)
        for batch in (rows[first::count] for first in range(count)):
            layouts.append(Layout(corpus, batch + [[]] * (rows_per_batch - len(batch)), length, length))
        length //= 2
    return [layouts[index] for index in rng.permutation(len(layouts))]


def group_by_length(corpus: Corpus, batch_tokens: int, rng: np.random.Generator) -> list[Layout]:
    """One epoch with one pair to a row, and pairs of like length in a batch."""
    source, target = corpus.source.lengths, corpus.target.lengths
    sizes = corpus.sizes
    order = np.lexsort((rng.random(len(corpus)), target, sizes))
    batch_of = (np.cumsum(sizes[order]) - 1) * math.ceil(sizes.sum() / batch_tokens) // sizes.sum()
    batches = np.split(order, np.flatnonzero(np.diff(batch_of)) + 1)
    layouts = [
        Layout(corpus, pairs[:, None].tolist(), int(source[pairs].max()), int(target[pairs].max())) for pairs in batches
    ]
    return [layouts[index] for index in rng.permutation(len(layouts))]


def with_common_shape(layout: Layout) -> Layout:
    """More padding, so that a few captured graphs serve the batches of `group_by_length`."""
    length, rows = common_length(max(layout.source_length, layout.target_length), 4), common_count(len(layout.rows))
    return Layout(layout.corpus, layout.rows + [[]] * (rows - len(layout.rows)), length, length)


class _Pool:
    """The pairs not yet in a row, in random order, stacked by size."""

    def __init__(self, corpus: Corpus, rng: np.random.Generator) -> None:
        self.source, self.target = corpus.source.lengths.tolist(), corpus.target.lengths.tolist()
        sizes, order = corpus.sizes, rng.permutation(len(corpus))
        self.random_sizes = sizes[order].tolist()
        self.stacks: list[list[int]] = [[] for _ in range(sizes.max() + 1)]
        for pair, size in zip(order.tolist(), self.random_sizes, strict=True):
            self.stacks[size].append(pair)

    def longest(self) -> int:
        """The size of the longest pair left, or 0 if none is."""
        while len(self.stacks) > 1 and not self.stacks[-1]:
            self.stacks.pop()
        return len(self.stacks) - 1

    def fill_row(self, length: int, start_with_longest: bool) -> Row:
        row: Row = []
        source_room = target_room = length
        size = self.longest() if start_with_longest else self._next_size(length)
        while size:
            row.append(pair := self.stacks[size].pop())
            source_room, target_room = source_room - self.source[pair], target_room - self.target[pair]
            size = self._next_size(min(source_room, target_room))
        return row

    def _next_size(self, room: int) -> int:
        """A pair that fills the room exactly, else a random one, else the longest that fits."""
        longest = self.longest()
        if room <= longest and self.stacks[room]:
            return room
        while self.random_sizes:
            size = self.random_sizes.pop()
            if size <= longest and self.stacks[size]:
                if size <= room:
                    return int(size)
                break
        return next((size for size in range(min(room, longest), 0, -1) if self.stacks[size]), 0)
