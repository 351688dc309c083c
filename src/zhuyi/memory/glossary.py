"""A glossary: terms that a translation must have as they are written."""

from collections.abc import Iterator, Mapping, MutableMapping
from typing import Self

import regex

from zhuyi.errors import ZhuyiError
from zhuyi.text.pairs import FilePath, stream_pairs
from zhuyi.text.phrases import Phrase, Phrases
from zhuyi.text.spans import Span
from zhuyi.text.units import LETTER, fold_unit

_UNIT = regex.compile(rf"{LETTER}+|\S", regex.V1)
_LONGEST_TERM = 500


class Glossary(MutableMapping[str, str]):
    """A mapping of terms to their translations. An empty translation, or None, means "do not translate"."""

    def __init__(self, terms: Mapping[str, str | None] | None = None) -> None:
        self._terms: dict[str, str] = {}
        self._phrases: Phrases[list[str]] | None = None
        for term, translation in (terms or {}).items():
            self[term] = translation

    @classmethod
    def read(
        cls, path: FilePath, source: str | None = None, target: str | None = None, encoding: str | None = None
    ) -> Self:
        """From a table or a TBX file, turned round if it runs from `target` to `source`."""
        glossary = cls()
        for part in stream_pairs(path, source, target, encoding=encoding, keep_incomplete=True, for_a_model=True):
            for term, translation in zip(part.sources, part.targets, strict=True):
                if term or translation:
                    glossary[term or translation] = translation
        return glossary

    def __setitem__(self, term: str, translation: str | None) -> None:
        if not (isinstance(term, str) and term.strip() and isinstance(translation, str | None)):
            raise ZhuyiError(f"A glossary maps terms to texts, not {term!r:.60} to {translation!r:.60}.")
        if max(len(term), len(translation or "")) > _LONGEST_TERM:
            raise ZhuyiError(
                f"A term has at most {_LONGEST_TERM} characters, and '{term[:40]}' or its translation has more."
            )
        self._terms[term.strip()], self._phrases = (
            " ".join((translation or "").splitlines()).strip() or term.strip(),
            None,
        )

    def __getitem__(self, term: str) -> str:
        return self._terms[term]

    def __delitem__(self, term: str) -> None:
        del self._terms[term]
        self._phrases = None

    def __iter__(self) -> Iterator[str]:
        return iter(self._terms)

    def __len__(self) -> int:
        return len(self._terms)

    def spans(self, text: str, protected: list[Span]) -> list[Span]:
        """`protected` with the terms of `text` among them. A term may hold a number, but never cuts an address."""
        matches, phrases = list(_UNIT.finditer(text)), self._indexed()
        units = [fold_unit(match[0]) for match in matches]
        inside = {place for span in protected for place in range(span.start + 1, span.end)}
        found = []
        for first in range(len(units)):
            for last, terms in phrases.starting_at(units, first):
                start, end = matches[first].start(), matches[last - 1].end()
                if inside.isdisjoint((start, end)) and (term := self._fitting(terms, text[start:end])):
                    written = text[start:end] if self[term] == term else self[term]
                    found.append(Span(start, end, "term", written, text[start:end], term=term))
        spans: list[Span] = []
        taken: set[int] = set()
        for span in sorted(found, key=lambda span: span.start - span.end) + protected:
            if taken.isdisjoint(places := range(span.start, span.end)):
                spans.append(span)
                taken.update(places)
        return sorted(spans)

    def _fitting(self, terms: list[str], written: str) -> str | None:
        """Letter case counts only for acronyms and kept names: US is not us, and Apple is no apple."""
        if written in terms:
            return written
        loose = [term for term in terms if not (term.isupper() or (self[term] == term and term != term.lower()))]
        exact = [term for term in terms if list(filter(str.isupper, term)) == list(filter(str.isupper, written))]
        return next(reversed(exact or loose), None)

    def _indexed(self) -> Phrases[list[str]]:
        if self._phrases is None:
            by_phrase: dict[Phrase, list[str]] = {}
            for term in self._terms:
                by_phrase.setdefault(tuple(map(fold_unit, _UNIT.findall(term))), []).append(term)
            self._phrases = Phrases(by_phrase)
        return self._phrases
