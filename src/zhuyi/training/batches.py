"""Turning a layout into tensors, and the stream of batches that a run trains on."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, count, islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from zhuyi.models.network import Rows
from zhuyi.text.vocabulary import PAD
from zhuyi.training.corpus import Corpus, Sentences
from zhuyi.training.packing import Layout, group_by_length, pack

_PAIRS_IN_A_SHARD = 400_000


class Batch(NamedTuple):
    source: Rows
    target: Rows  # The decoder's input: each sentence moved one place right, after the start mark.
    labels: Tensor


@dataclass(frozen=True)
class Batches:
    """The batches of a corpus. Their order depends on the seed and the epoch alone."""

    corpus: Corpus
    batch_tokens: int
    packed: bool
    seed: int
    target_vocab_size: int
    respell: Callable[[Sentences, np.random.Generator], Sentences] | None = None

    @property
    def shards(self) -> int:
        """An epoch of a large corpus is laid out in so many parts, each a random sample of it."""
        return math.ceil(len(self.corpus) / _PAIRS_IN_A_SHARD)

    @property
    def per_epoch(self) -> int:
        return self.shards * len(self.layouts(0))

    def layouts(self, number: int) -> list[Layout]:
        """Of one shard. They are counted on from epoch to epoch."""
        corpus, rng = self.corpus, np.random.default_rng([self.seed, number])
        if self.shards > 1:
            epoch, shard = divmod(number, self.shards)
            order = np.random.default_rng([self.seed, epoch, 1]).integers(
                self.shards, size=len(corpus), dtype=np.uint16
            )
            corpus = corpus.select(np.flatnonzero(order == shard))
        if self.respell:
            corpus = replace(corpus, source=self.respell(corpus.source, rng))
        return (pack if self.packed else group_by_length)(corpus, self.batch_tokens, rng)

    def stream(self, skip: int = 0) -> Iterator[Layout]:
        """Epoch after epoch without end, less the first `skip` batches."""
        return islice(chain.from_iterable(map(self.layouts, count())), skip, None)

    def collate(self, layout: Layout, device: torch.device) -> Batch:
        source = _lay_out(layout.corpus.source, layout.rows, layout.source_length)
        labels, sentence, position = _lay_out(layout.corpus.target, layout.rows, layout.target_length)
        inputs = np.where(
            labels == PAD, PAD, np.where(position == 0, self.corpus.marks.start, np.roll(labels, 1, axis=1))
        )
        # No loss for a piece that the network cannot write: an unknown one, or one seen only in dev.
        labels[(labels == self.corpus.marks.unknown) | (labels >= self.target_vocab_size)] = PAD
        target = _sent(np.stack([inputs, sentence, position, labels]), device)
        return Batch(
            source=Rows(*_sent(source, device)),
            target=Rows(*target[:3]),
            labels=target[3],
        )


def _sent(array: np.ndarray, device: torch.device) -> Tensor:
    """A GPU fetches it from pinned memory when it gets there, so the loop need not wait for earlier steps."""
    tensor = torch.from_numpy(array)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor.to(device)


def _lay_out(sentences: Sentences, rows: list[list[int]], length: int) -> np.ndarray:
    """The three arrays of `Rows`, stacked."""
    pairs = np.fromiter(chain.from_iterable(rows), np.int64)
    lengths = sentences.lengths[pairs]
    row, before = np.repeat(np.arange(len(rows)), list(map(len, rows))), np.cumsum(lengths) - lengths
    # A sentence's place in its row is its distance from the row's first sentence.
    start = row * length + before - before[np.searchsorted(row, row)]
    sentence = np.arange(len(pairs)).repeat(lengths)
    position = np.arange(len(sentence)) - before[sentence]
    laid_out, places = np.zeros((3, len(rows) * length), np.int64), start[sentence] + position
    laid_out[0] = PAD
    laid_out[0, places] = sentences.tokens[sentences.starts[pairs][sentence] + position]
    laid_out[1, places], laid_out[2, places] = sentence + 1, position
    return laid_out.reshape(3, len(rows), length)
