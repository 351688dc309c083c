"""What a model knows of single pieces: a piece and its translation have like vectors."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import torch
from torch.nn.functional import normalize

from zhuyi.alignment.words import Words
from zhuyi.decoding.batching import search_all
from zhuyi.decoding.engine import Engine
from zhuyi.models.config import SearchOptions


class Likeness:
    """For the pieces of these pairs."""

    def __init__(self, engine: Engine, pairs: Sequence[tuple[Words, Words]]) -> None:
        pieces = sorted({id_ for pair in pairs for side in pair for id_ in side.ids})
        meant = _meanings(engine, {id_ for source, _ in pairs for id_ in source.ids})
        self._rows = {id_: row for row, id_ in enumerate(pieces)}
        self._as_targets = _unit_vectors(engine, [[id_] for id_ in pieces])
        self._as_sources = _unit_vectors(engine, [meant.get(id_, [id_]) for id_ in pieces])
        spelled = zip(pieces, engine.model.tokenizer.pieces(pieces), strict=True)
        self.lettered = {id_ for id_, piece in spelled if any(map(str.isalnum, piece))}

    def __call__(self, source: list[int], target: list[int]) -> np.ndarray:
        """The cosine of each target piece with each source piece, less what either has with all pieces."""
        targets = self._as_targets[[self._rows[id_] for id_ in target]]
        cosines = np.einsum("tw,sw->ts", targets, self._as_sources[[self._rows[id_] for id_ in source]])
        cosines -= cosines.mean(0)
        return cosines - cosines.mean(1, keepdims=True)


def _meanings(engine: Engine, pieces: set[int]) -> dict[int, list[int]]:
    """A piece that the model only ever reads has no vector among the target's. Its translation alone stands for it."""
    known, writable = engine.model.meanings, engine.model.config.network.target_vocab_size
    if new := sorted(id_ for id_ in pieces if id_ >= writable and id_ not in known):
        found = search_all(engine, [[id_] for id_ in new], SearchOptions(beam=1))
        known |= {id_: best.tokens for id_, (best,) in zip(new, found, strict=True)}
    return known


@torch.inference_mode()
def _unit_vectors(engine: Engine, groups: list[list[int]]) -> np.ndarray:
    """The direction that each group of pieces has on average."""
    with engine.lock:
        network = engine.runner(0).network
    ids = torch.tensor(list(chain.from_iterable(groups)), dtype=torch.int64, device=network.device)
    vectors = normalize(network.embed(ids).float().cpu(), dim=-1)
    owners = torch.from_numpy(np.arange(len(groups)).repeat(list(map(len, groups))))
    return normalize(vectors.new_zeros(len(groups), vectors.shape[1]).index_add_(0, owners, vectors), dim=-1).numpy()
