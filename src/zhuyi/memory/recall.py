"""Attending to a translation memory while decoding.

The model reads each near match and its stored translation. Its state before each stored piece is a key,
and that piece is the key's value. While it translates, its state is the query. One more key stands for
the model's own prediction, and takes the weight when nothing stored fits.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor
from torch.nn.functional import normalize, pad
from torch.nn.utils.rnn import pad_sequence

from zhuyi.attention.operation import attention_weights
from zhuyi.decoding.engine import Runner
from zhuyi.decoding.search import State
from zhuyi.models.network import Rows
from zhuyi.tensors import select_rows
from zhuyi.text.batches import batches_by_length
from zhuyi.text.vocabulary import Marks

# A key's score is linear in its cosine with the query, the likeness of the two sources, and how much less
# the model expects its piece now than it did in the entry. That last keeps an old word from leaking in.
# The factors are a maximum-likelihood fit on dev data, but for the third: at its fitted 0.65, a word
# that the entry lacks was sometimes skipped.
_PER_COSINE, _PER_SIMILARITY, _PER_DOUBT, _OFFSET = 9.5, 1.8, 1.5, -6.7
_BATCH_TOKENS, _MOST_REMEMBERED = 400, 5000
_LEAST_VARIANCE = 0.05  # Of the median dimension's. One short entry says little of how states vary.


class Example(NamedTuple):
    """A pair as the model reads it, with the direction's prefixes and no marks."""

    source: tuple[int, ...]
    target: tuple[int, ...]


class Reading(NamedTuple):
    """What the model made of an example, at each piece of its target and at the end mark."""

    states: Float[Tensor, "pieces width"]
    pieces: Int[Tensor, " pieces"]
    log_probabilities: Float[Tensor, " pieces"]


Neighbours = Sequence[tuple[Example, float]]
"""A sentence's near matches, each with its similarity."""


@dataclass
class Keys:
    """Of each sentence's near matches, end to end."""

    vectors: Float[Tensor, "sentences keys+1 width"]  # The last, all zeros, is the model's.
    pieces: Int[Tensor, "sentences keys"]
    first: Int[Tensor, "sentences keys"]  # The first key with the same piece.
    expected: Float[Tensor, "sentences keys"]  # The log-probability that each piece had in its entry.
    prior: Float[Tensor, "sentences keys"]
    real: Bool[Tensor, "sentences keys"]
    centre: Float[Tensor, "sentences 1 width"]
    spread: Float[Tensor, "sentences 1 width"]

    def weights(self, states: Tensor, log_probabilities: Tensor) -> Float[Tensor, "sentences queries keys+1"]:
        """`log_probabilities` are the model's own, of each key's piece. The last weight is the model's."""
        queries = _PER_COSINE * normalize((states.float() - self.centre) / self.spread, dim=-1)
        bias = self.prior.unsqueeze(1) + _PER_DOUBT * (log_probabilities - self.expected.unsqueeze(1)).clamp(max=0)
        mask = pad(self.real, (0, 1), value=True).unsqueeze(1)
        return attention_weights(queries, self.vectors, mask, score="dot", bias=pad(bias, (0, 1)))


@dataclass
class RecallState:
    inner: State
    keys: Keys

    def follow(self, parents: Tensor) -> None:
        self.inner.follow(parents)

    def keep(self, sentences: Tensor) -> RecallState:
        return RecallState(self.inner.keep(sentences), select_rows(self.keys, sentences))

    def reserve(self, steps: int) -> RecallState:
        return RecallState(self.inner.reserve(steps), self.keys)


class Recall:
    """A decoder for the search, for sentences with these near matches."""

    def __init__(self, runner: Runner, marks: Marks, neighbours: Sequence[Neighbours]) -> None:
        self.runner, self.marks, self.neighbours = runner, marks, neighbours
        self.readings = self._remembered({example for each in neighbours for example, _ in each})

    def start(self, source: Tensor, beam: int) -> RecallState:
        return RecallState(self.runner.start(source, beam), self._keys())

    def step(self, state: RecallState, tokens: Tensor, position: Tensor) -> Tensor:
        states = self.runner.network.read(state.inner, tokens, position)  # type: ignore[arg-type]
        logits, keys = self.runner.logits(states, tokens).float(), state.keys
        total = self.runner.log_totals(logits, tokens).unsqueeze(-1)
        pieces, first = (each.unsqueeze(1).expand(-1, tokens.shape[1], -1) for each in (keys.pieces, keys.first))
        own = logits.gather(-1, pieces)
        weights = keys.weights(states, own - total)
        # The weighted sum of one-hot values, for the only pieces that have any. Other logits can stay as they are.
        recalled = torch.zeros_like(own).scatter_add_(-1, first, weights[..., :-1]).gather(-1, first)
        return logits.scatter_(-1, pieces, torch.logaddexp(own, total + (recalled / weights[..., -1:]).log()))

    @torch.inference_mode()
    def shares(self, written: Sequence[Example]) -> list[Float[Tensor, "pieces entries"]]:
        """For each sentence's translation: how much of each piece's probability came from each near match."""
        keys, found = self._keys(), []
        for index, (example, neighbours) in enumerate(zip(written, self.neighbours, strict=True)):
            its_keys = select_rows(keys, slice(index, index + 1))
            ((reading, log_probabilities),) = self._read([example])
            weights = its_keys.weights(reading.states[None], log_probabilities[None, :, its_keys.pieces[0]])[0]
            recalled = weights[:, :-1] * (its_keys.pieces == reading.pieces.unsqueeze(1))
            parts = recalled / (recalled.sum(1) + weights[:, -1] * reading.log_probabilities.exp()).unsqueeze(1)
            sizes = [len(self.readings[each].pieces) for each, _ in neighbours]
            found.append(torch.stack([each.sum(1) for each in parts[:, : sum(sizes)].split(sizes, 1)], 1).cpu())
        return found

    def _keys(self) -> Keys:
        some_reading = next(iter(self.readings.values()))
        columns = []
        for neighbours in self.neighbours:
            readings = [self.readings[example] for example, _ in neighbours] or [some_reading]
            states, pieces, expected = map(torch.cat, zip(*readings, strict=True))
            similarities = [alike for example, alike in neighbours for _ in self.readings[example].pieces.tolist()]
            prior = _OFFSET + _PER_SIMILARITY * states.new_tensor(similarities or [0] * len(states))
            # A few dimensions of a raw state are so large that all states would look alike.
            centred = states - (centre := states.mean(0, keepdim=True))
            variance = centred.square().sum(0, keepdim=True) / max(1, len(states) - 1)
            spread = (variance + _LEAST_VARIANCE * variance.median() + 1e-12).sqrt()
            real = expected.isfinite() & bool(neighbours)
            vectors = pad(normalize(centred / spread, dim=-1), (0, 0, 0, 1))
            columns.append((vectors, pieces * real, expected.nan_to_num(), prior, real, centre, spread))
        vectors, pieces, *others = (pad_sequence(list(each), batch_first=True) for each in zip(*columns, strict=True))
        return Keys(vectors, pieces, (pieces.unsqueeze(1) == pieces.unsqueeze(2)).byte().argmax(2), *others)

    def _remembered(self, examples: set[Example]) -> dict[Example, Reading]:
        cache = self.runner.remembered
        found = {example: reading for example in examples if (reading := cache.pop(example, None))}
        new = sorted(examples - found.keys())
        for batch in batches_by_length([len(example.target) for example in new], _BATCH_TOKENS):
            read = self._read([new[index] for index in batch])
            found |= {new[index]: reading for index, (reading, _) in zip(batch, read, strict=True)}
        cache.update(found)
        for oldest in list(cache)[:-_MOST_REMEMBERED]:
            cache.pop(oldest, None)
        return found

    @torch.inference_mode()
    def _read(self, examples: Sequence[Example]) -> list[tuple[Reading, Tensor]]:
        """Each example's reading, and the log-probabilities of the whole vocabulary at each of its pieces."""
        network, marks = self.runner.network, self.marks
        source = Rows.padded([[*example.source, marks.end] for example in examples], network.device)
        target = Rows.padded([[marks.start, *example.target] for example in examples], network.device)
        states, found = network(source, target), []
        for example, its_states, logits in zip(
            examples, states, self.runner.logits(states, target.tokens), strict=True
        ):
            pieces = target.tokens.new_tensor([*example.target, marks.end])
            every = logits[: len(pieces)].float().log_softmax(-1)
            is_writable = (pieces < network.target_vocab_size) & (pieces != marks.unknown)
            own = every.gather(1, (pieces * is_writable).unsqueeze(1)).squeeze(1).masked_fill(~is_writable, -math.inf)
            found.append((Reading(its_states[: len(pieces)].float().clone(), pieces, own), every))
        return found
