"""A translation memory: sentences that were translated before."""

from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from functools import lru_cache
from threading import Lock
from typing import NamedTuple, Self

from rapidfuzz.distance import Indel

from zhuyi.errors import ZhuyiError
from zhuyi.memory.index import MOST_SENTENCES, Index, words
from zhuyi.text.languages import fold_chinese
from zhuyi.text.pairs import Data, stream_pairs

_CANDIDATES, _SENTENCES_AT_ONCE, _MOST_KEPT_SPLIT = 48, 50_000, 10_000
_MOST_MATCHES, _MOST_BELOW_THE_BEST = 6, 0.3
# Any two sentences share "the" and "of", so a less similar entry has to share some real words.
_SURE_SIMILARITY, _LEAST_SIMILARITY, _LEAST_SHARED_BYTES = 0.55, 0.3, 14


class Match(NamedTuple):
    source: str
    target: str
    similarity: float
    """From 0 to 1, by the words that the two sources share, in order."""


class Memory(MutableMapping[str, str]):
    """A mapping of sources to their translations, which also finds the entries that are like a sentence."""

    def __init__(self, pairs: Mapping[str, str] | Iterable[tuple[str, str]] = ()) -> None:
        self._targets: dict[str, str] = {}
        self._sources: list[str] = []  # By their number in the index, removed ones too.
        self._index, self._indexing = Index(), Lock()
        self._words = lru_cache(_MOST_KEPT_SPLIT)(words)
        self.update(pairs)

    @classmethod
    def read(
        cls, data: Data, source: str | None = None, target: str | None = None, encoding: str | None = None
    ) -> Self:
        """From a table, TMX or PO file, turned round if it runs from `target` to `source`. A later entry wins."""
        memory = cls()
        for part in stream_pairs(data, source, target, encoding=encoding, for_a_model=True):
            memory.update(zip(part.sources, part.targets, strict=True))
        memory._index_new_entries()
        return memory

    def add(self, source: str, target: str) -> None:
        self[source] = target

    def remove(self, source: str) -> None:
        del self[source]

    def __setitem__(self, source: str, target: str) -> None:
        if not (isinstance(source, str) and isinstance(target, str) and source.strip() and target.strip()):
            raise ZhuyiError(f"A memory holds pairs of texts, not {source!r:.60} and {target!r:.60}.")
        if (source := _spaced(source)) not in self._targets:
            if len(self._sources) == MOST_SENTENCES:
                raise ZhuyiError(f"A memory holds at most {MOST_SENTENCES:,} entries.")
            self._sources.append(source)
        self._targets[source] = target.strip()

    def __getitem__(self, source: str) -> str:
        return self._targets[_spaced(source)]

    def __delitem__(self, source: str) -> None:
        del self._targets[_spaced(source)]

    def __iter__(self) -> Iterator[str]:
        return iter(self._targets)

    def __len__(self) -> int:
        return len(self._targets)

    def matches(self, text: str) -> list[Match]:
        """The few entries that are most like `text`, the nearest first."""
        self._index_new_entries()
        wanted = words(text)
        sources = {self._sources[number] for number in self._index.candidates(wanted, _CANDIDATES)}
        found = [
            Match(source, target, similarity)
            for source in sources
            if (target := self._targets.get(source)) and (similarity := _similarity(wanted, self._words(source)))
        ]
        found.sort(
            key=lambda match: (-match.similarity, -Indel.normalized_similarity(text, match.source), match.source)
        )
        return [
            match for match in found[:_MOST_MATCHES] if match.similarity >= found[0].similarity - _MOST_BELOW_THE_BEST
        ]

    def _index_new_entries(self) -> None:
        with self._indexing:
            while (first := len(self._index)) < len(self._sources):
                self._index.extend(self._sources[first : first + _SENTENCES_AT_ONCE])


def is_same_text(first: str, second: str) -> bool:
    """Apart from white space, and from simplified and traditional characters."""
    return fold_chinese(_spaced(first)) == fold_chinese(_spaced(second))


def _spaced(text: str) -> str:
    return " ".join(text.split())


def _similarity(first: list[str], second: list[str]) -> float:
    """Zero if the two are not related."""
    similarity = Indel.normalized_similarity(first, second, score_cutoff=_LEAST_SIMILARITY)
    if similarity >= _SURE_SIMILARITY or not similarity:
        return similarity
    return similarity * (len("".join(set(first).intersection(second)).encode()) >= _LEAST_SHARED_BYTES)
