"""Spelling a word in other pieces each epoch, so that a model learns what its parts mean too.

This is BPE dropout (Provilkov et al., 2020), done on token arrays: a piece falls back into two halves.
"""

import numpy as np

from zhuyi.text.vocabulary import Vocabulary
from zhuyi.training.corpus import Sentences

_ROUNDS = 2  # A half may be split in turn.


def halves_of(tokenizer: Vocabulary) -> np.ndarray:
    """`[pieces, 2]`: the two most even pieces that spell each one, or -1 twice if none do."""
    ids = {piece: id_ for id_, piece in enumerate(tokenizer.pieces(range(len(tokenizer))))}
    halves = np.full((len(tokenizer), 2), -1, np.int32)
    for piece, id_ in ids.items():
        cuts = [cut for cut in range(1, len(piece)) if piece[:cut] in ids and piece[cut:] in ids]
        if cuts and not piece.startswith("<"):
            cut = min(cuts, key=lambda cut: abs(2 * cut - len(piece) - 0.5))
            halves[id_] = ids[piece[:cut]], ids[piece[cut:]]
    return halves


def split_pieces(
    halves: np.ndarray, share: float, longest: int, sentences: Sentences, rng: np.random.Generator
) -> Sentences:
    """About `share` of the pieces split. No sentence grows past `longest`."""
    for _ in range(_ROUNDS):
        tokens = sentences.tokens
        has_room = (2 * sentences.lengths <= longest).repeat(sentences.lengths)
        splits = (halves[tokens, 0] >= 0) & (rng.random(len(tokens)) < share) & has_room
        spelled = np.where(splits[:, None], halves[tokens], np.stack([tokens, np.full_like(tokens, -1)], 1))
        lengths = np.add.reduceat(1 + splits, sentences.starts)
        sentences = Sentences.end_to_end(spelled[spelled >= 0], lengths)
    return sentences
