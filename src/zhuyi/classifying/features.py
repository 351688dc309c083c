"""What is known of each unit of some texts before any network sees them."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from itertools import chain

import numpy as np

from zhuyi.classifying.context import ContextReader
from zhuyi.classifying.lexicon import Lexicon, value_vectors
from zhuyi.text.units import folded_units

_RUNS = ((-1, 0), (0, 1), (-2, 0), (-1, 1), (0, 2))  # The pairs and triples that hold a unit, by first and last place.
FEATURES = 5 + len(_RUNS)
"""Of each unit: itself, two stems, its ending, itself with whether it is negated, and the runs that hold it."""
_MIXER = np.int64(-7046029254386353131)


@dataclass
class Texts:
    """The units of texts, end to end."""

    lengths: np.ndarray
    features: np.ndarray
    """`[units, FEATURES]` hashes."""
    factor: np.ndarray
    focus: np.ndarray
    """See `Context`."""
    entries: np.ndarray
    """`[matches, 3]`: the start and the end of each lexicon entry, and its number."""
    negations: np.ndarray
    """`[negations, 2]`: the start and the end of each that met no entry."""

    @property
    def starts(self) -> np.ndarray:
        return np.cumsum(self.lengths) - self.lengths


class Reader:
    def __init__(self, lexicon: Lexicon, labels: Sequence[str]) -> None:
        self.values = value_vectors(lexicon.values(), labels)
        self._context = ContextReader({phrase: number for number, phrase in enumerate(lexicon)})

    def __call__(self, texts: Sequence[str]) -> Texts:
        units = list(map(folded_units, texts))
        lengths, contexts = np.array(list(map(len, units)), np.int64), list(map(self._context, units))
        factor, focus = (np.concatenate([np.zeros(0, np.float32), *(each[n] for each in contexts)]) for n in (0, 1))
        placed = list(zip((np.cumsum(lengths) - lengths).tolist(), contexts, strict=True))
        entries = [
            (first + start, first + end, number) for first, each in placed for start, end, number in each.entries
        ]
        negations = [(first + start, first + end) for first, each in placed for start, end in each.negations]

        own = np.frombuffer(b"".join(map(_hashes, chain.from_iterable(units))), "<i8").reshape(-1, 4)
        words = own[:, 0]
        features = np.column_stack([own, words * _MIXER + (factor < 0), *_runs(words, lengths, _joined)])
        return Texts(
            lengths,
            features,
            factor,
            focus,
            np.array(entries, int).reshape(-1, 3),
            np.array(negations, int).reshape(-1, 2),
        )

    def spread_values(self, texts: Texts) -> tuple[np.ndarray, np.ndarray]:
        """Each entry's value shared among its units, `[units, labels]`; and which units are in an entry."""
        starts, ends, numbers = texts.entries.T
        sizes = ends - starts
        covered = np.arange(sizes.sum()) + (ends - np.cumsum(sizes)).repeat(sizes)
        values, is_covered = (
            np.zeros((len(texts.factor), self.values.shape[1]), np.float32),
            np.zeros(len(texts.factor), bool),
        )
        values[covered], is_covered[covered] = (self.values[numbers] / sizes[:, None]).repeat(sizes, 0), True
        return values, is_covered


def touching(marked: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """`[units, FEATURES]`: whether a feature has a marked unit in it."""
    return np.column_stack([*[marked] * (FEATURES - len(_RUNS)), *_runs(marked, lengths, np.logical_or)])


def _runs(sequence: np.ndarray, lengths: np.ndarray, join: Callable[..., np.ndarray]) -> list[np.ndarray]:
    places = np.arange(len(sequence)) + 2 + 2 * np.arange(len(lengths)).repeat(lengths)
    spaced = np.zeros(len(sequence) + 2 * len(lengths) + 2, sequence.dtype)  # Two blanks around each text.
    spaced[places] = sequence
    return [reduce(join, (spaced[places + offset] for offset in range(first, last + 1))) for first, last in _RUNS]


def _joined(before: np.ndarray, word: np.ndarray) -> np.ndarray:
    return (before + 2) * _MIXER ^ (before >> 31) ^ word


@lru_cache(maxsize=2**17)
def _hashes(unit: str) -> bytes:
    forms = (f"={unit}", f"6{unit[:6]}", f"4{unit[:4]}", f"-{unit[-4:]}")
    return b"".join(hashlib.blake2b(form.encode(), digest_size=8).digest() for form in forms)
