"""A Transformer's `start`, `read` and `forward` on the kernels. Padding and beams that have ended cost nothing."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from zhuyi.decoding.cpu.layers import SOURCE, Stack, run_layers, stack_of, store
from zhuyi.decoding.cpu.linear import product
from zhuyi.decoding.cpu.logits import Output
from zhuyi.models.config import TransformerConfig
from zhuyi.models.network import Rows
from zhuyi.models.transformer import Transformer
from zhuyi.models.unread import numbers
from zhuyi.text.vocabulary import PAD
from zhuyi.vectors.attention import Sight
from zhuyi.vectors.building import LANES, PANEL
from zhuyi.vectors.compiling import kernel


class Arrays(NamedTuple):
    """Keys and values fill the next free slots, and never move. A beam's path is its ancestors' slots."""

    source: np.ndarray  # [layers, slots, key and value]
    source_slots: np.ndarray  # 0, 1, 2, ...: a source needs no path.
    source_starts: np.ndarray  # [sentences]
    source_lengths: np.ndarray
    cache: np.ndarray
    paths: np.ndarray  # [sentences, beam, steps]


@dataclass
class FusedState:
    arrays: Arrays
    used: int = 0  # Slots of the cache.

    def follow(self, parents: Tensor) -> None:
        follow(self.arrays.paths, parents.numpy())

    def keep(self, sentences: Tensor) -> FusedState:
        by_sentence = ("source_starts", "source_lengths", "paths")
        kept = {name: getattr(self.arrays, name)[sentences.numpy()] for name in by_sentence}
        return FusedState(self.arrays._replace(**kept), self.used)

    def reserve(self, steps: int) -> FusedState:
        sentences, beam, room = self.arrays.paths.shape
        paths = np.empty((sentences, beam, steps), np.int64)
        paths[..., :room] = self.arrays.paths
        return FusedState(self.arrays._replace(paths=paths), self.used)

    def with_room_for(self, steps: int) -> Arrays:
        (layers, room, width), (sentences, beam, _) = self.arrays.cache.shape, self.arrays.paths.shape
        if (needed := self.used + steps * sentences * beam) > room:
            cache = np.empty((layers, max(needed * 3 // 2, self.arrays.paths.size * 2 // 3), width), np.int16)
            cache[:, : self.used] = self.arrays.cache[:, : self.used]
            self.arrays = self.arrays._replace(cache=cache)
        return self.arrays


class FusedTransformer:
    """Stands in for a `Transformer`, whose weights may be `Unread`."""

    @staticmethod
    def fits(config: TransformerConfig) -> bool:
        head_width = config.width_per_head
        widths = (config.width, config.feed_forward, config.heads * head_width)
        has_whole_vectors = head_width % LANES == 0 and all(width % PANEL == 0 for width in widths)
        return has_whole_vectors and config.positions not in ("rotary", "custom")

    def __init__(self, network: Transformer, config: TransformerConfig) -> None:
        self.device, self.target_vocab_size = torch.device("cpu"), network.target_vocab_size
        table = numbers(network.embedding.weight).detach().half()
        output = numbers(network.untied_output.weight) if network.untied_output else table[: self.target_vocab_size]
        self.output = Output.of(output, network.output_bias)
        self.encoder, self.decoder = (stack_of(network, config, table, is_decoder) for is_decoder in (False, True))
        self._slot_width = 2 * config.heads * config.width_per_head

    def start(self, source: Tensor, beam: int) -> FusedState:
        tokens, places, sentence, starts, lengths = _without_padding(source)
        sight = (np.arange(len(tokens)), starts[sentence], lengths[sentence])
        stored = self._room(self.encoder, len(tokens))
        encoded = run_layers(self.encoder, tokens, places, stored, 0, sight, stored, sight)
        projected = self._room(self.decoder, len(tokens))
        for layer, matrix in zip(projected, zip(*self.decoder.matrices[SOURCE], strict=True), strict=True):
            store(layer, 0, product(encoded, matrix))
        paths = np.empty((len(starts), beam, 0), np.int64)
        return FusedState(Arrays(projected, sight[0], starts, lengths, self._room(self.decoder, 0), paths))

    def read(self, state: FusedState, tokens: Tensor, position: Tensor) -> Tensor:
        arrays, last = state.with_room_for(1), tokens.numpy()
        alive, places, sight, source_sight = living(arrays, state.used, last, int(position))
        states = np.zeros((*last.shape, self.decoder.embedding.shape[1]), np.float32)
        if len(alive):
            seen = (sight, arrays.source, source_sight)
            states[last != PAD] = run_layers(self.decoder, alive, places, arrays.cache, state.used, *seen)
            state.used += len(alive)
        return torch.from_numpy(states)

    def embed(self, tokens: Tensor) -> Tensor:
        return torch.from_numpy(self.decoder.embedding.view(np.float16))[tokens].float() * self.decoder.embedding_scale

    def __call__(self, source: Rows, target: Rows) -> Tensor:
        """For rows of one sentence each."""
        return _with_padding(self._follow_targets(self.decoder, source, target), target)

    def cross_attention(self, source: Rows, target: Rows) -> Float[Tensor, "rows all_heads length source_length"]:
        """The weights that a recording of `self(source, target)` would hold, layer after layer."""
        shape = (len(self.decoder.norms), int((target.tokens != PAD).sum()), self.decoder.heads, source.tokens.shape[1])
        self._follow_targets(self.decoder._replace(noted=(noted := np.zeros(shape, np.float32))), source, target)
        return _with_padding(noted.swapaxes(0, 1), target).flatten(2, 3).transpose(1, 2)

    def _follow_targets(self, decoder: Stack, source: Rows, target: Rows) -> np.ndarray:
        read = self.start(source.tokens, 1).arrays
        tokens, places, sentence, starts, _ = _without_padding(target.tokens)
        sight, stored = (np.arange(len(tokens)), starts[sentence], places + 1), self._room(decoder, len(tokens))
        source_sight = (read.source_slots, read.source_starts[sentence], read.source_lengths[sentence])
        return run_layers(decoder, tokens, places, stored, 0, sight, read.source, source_sight)

    def _room(self, stack: Stack, slots: int) -> np.ndarray:
        return np.empty((len(stack.norms), slots, self._slot_width), np.int16)


def _without_padding(rows: Tensor) -> tuple[np.ndarray, ...]:
    """The tokens end to end, with the place and the row of each; and each row's start and length."""
    is_real = rows.numpy() != PAD
    (sentence, places), lengths = np.nonzero(is_real), is_real.sum(1)
    return rows.numpy()[is_real], places.copy(), sentence, lengths.cumsum() - lengths, lengths


def _with_padding(found: np.ndarray, rows: Rows) -> Tensor:
    """From a result for each token to one for each place of `rows`."""
    padded = np.zeros((*rows.tokens.shape, *found.shape[1:]), np.float32)
    padded[rows.tokens.numpy() != PAD] = found
    return torch.from_numpy(padded)


@kernel
def living(
    state: Arrays, first_slot: int, last: np.ndarray, position: int
) -> tuple[np.ndarray, np.ndarray, Sight, Sight]:
    """Adds a slot to the path of each beam that has not ended. Gives their tokens and places, and what they see."""
    (sentences, beam, room), count, facts = state.paths.shape, 0, np.empty((6, last.size), np.int64)
    for sentence in range(sentences):
        for rank in range(beam):
            if last[sentence, rank] != PAD:
                state.paths[sentence, rank, position] = first_slot + count
                facts[0, count], facts[1, count] = last[sentence, rank], position
                facts[2, count], facts[3, count] = (sentence * beam + rank) * room, position + 1
                facts[4, count], facts[5, count] = state.source_starts[sentence], state.source_lengths[sentence]
                count += 1
    sight = (state.paths.reshape(-1), facts[2, :count], facts[3, :count])
    return facts[0, :count], facts[1, :count], sight, (state.source_slots, facts[4, :count], facts[5, :count])


@kernel
def follow(paths: np.ndarray, parents: np.ndarray) -> None:
    for sentence in range(len(paths)):
        before = paths[sentence].copy()
        for rank in range(paths.shape[1]):
            for step in range(paths.shape[2]):
                paths[sentence, rank, step] = before[parents[sentence, rank], step]
