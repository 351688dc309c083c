"""Finding, among millions of sentences, the few that share the most with a new one."""

import re
from collections.abc import Sequence
from itertools import chain

import numpy as np

from zhuyi.text.units import fold_unit

_CHARACTERS = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
_WORD = re.compile(rf"[^\W{_CHARACTERS}]+|[{_CHARACTERS}]")  # The standard module is several times faster at this.
_NUMBER_BITS = np.uint64(24)
MOST_SENTENCES = 1 << int(_NUMBER_BITS)
_LAST_NUMBER = np.uint64(MOST_SENTENCES - 1)
_MOST_POSTINGS = 40_000
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def words(text: str) -> list[str]:
    return _WORD.findall(text.lower()) if text.isascii() else list(map(fold_unit, _WORD.findall(text)))


class Index:
    """Postings in sorted arrays: the hash of a word or a pair of words in the high bits, a sentence's number below."""

    def __init__(self) -> None:
        self._runs: list[np.ndarray] = []
        self._lengths = np.zeros(0, np.int32)

    def __len__(self) -> int:
        return len(self._lengths)

    def extend(self, sentences: Sequence[str]) -> None:
        """They are numbered on from those before."""
        split = list(map(words, sentences))
        lengths = np.array(list(map(len, split)), np.int32)
        numbers = np.arange(len(self), len(self) + len(split), dtype=np.uint64).repeat(lengths)
        run = np.sort(np.concatenate([keys | numbers for keys in _keys(list(chain.from_iterable(split)), numbers)]))
        run = run[np.diff(run, prepend=np.uint64(0)) != 0]
        # Runs of like size merge, so that there are only a few, and one more sentence costs little.
        while self._runs and len(self._runs[-1]) <= len(run):
            run = np.concatenate([self._runs.pop(), run])
            run.sort(kind="stable")
        self._runs.append(run)
        self._lengths = np.concatenate([self._lengths, lengths])

    def candidates(self, sentence: list[str], count: int) -> list[int]:
        """The numbers of those that share its rarest words and pairs of words."""
        keys = np.unique(np.concatenate(_keys(sentence, np.zeros(len(sentence)))))
        bounds = [(run, run.searchsorted(keys), run.searchsorted(keys | _LAST_NUMBER, "right")) for run in self._runs]
        sizes = sum((ends - starts for _, starts, ends in bounds), np.zeros(len(keys), int))
        postings, weights, room = list[np.ndarray](), [], _MOST_POSTINGS
        for key in sizes.argsort(kind="stable")[np.count_nonzero(sizes == 0) :]:
            if postings and sizes[key] > room:
                break
            postings += [run[starts[key] : ends[key]][-room:] for run, starts, ends in bounds]
            weights += [np.log1p(len(self) / sizes[key])] * len(bounds)
            room -= min(room, sizes[key])
        if not postings:
            return []
        numbers, places = np.unique((np.concatenate(postings) & _LAST_NUMBER).astype(np.int32), return_inverse=True)
        shared = np.bincount(places, np.repeat(weights, list(map(len, postings))))
        shares = shared / np.maximum(self._lengths[numbers], len(sentence))
        return numbers[np.argpartition(-shares, min(count, len(shares) - 1))[:count]].tolist()


def _keys(sequence: list[str], sentence_of: np.ndarray) -> list[np.ndarray]:
    """Of each word, and of each word with the one before it."""
    single = np.fromiter(map(hash, sequence), np.int64, len(sequence)).view(np.uint64)
    before = np.where(np.diff(sentence_of, prepend=sentence_of[:1] + 1) == 0, np.roll(single, 1), np.uint64(1))
    return [single & ~_LAST_NUMBER, (before * _MIXER + single * _MIXER * _MIXER) & ~_LAST_NUMBER]
