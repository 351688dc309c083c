"""Cutting a text into parts that a model can translate whole, and joining the translations.

A model that learned single sentences drops the second of two, and the end of a very long one.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple

import regex
import sentencex

from zhuyi.text.languages import UNSPACED

_LINE_BREAKS = re.compile(r"([\n\r\v\f\x1c-\x1e\x85\u2028\u2029\t]+)")
# Where a sentence may be cut, from the least harmful place to the most.
_CLAUSE_ENDS = (
    regex.compile(r"[.!?;:]\s+|[。！？；：](?![”’」』）])"),
    regex.compile(r",\s+|[，、]|\s[-–—]\s|,(?=\p{Han})"),
)
_ANYWHERE = (*_CLAUSE_ENDS, regex.compile(r"\s+"), regex.compile(r"\X"), regex.compile(r"."))
_UNSPACED_END = regex.compile(rf"(?r)[{UNSPACED}\u3000-\u303f\uff00-\uffef][”’]?\Z")
_PLAIN_SENTENCE = re.compile(r"\w[\w ,'\-，、]*\S")
# The sentence splitter's time grows with the square of its input.
_LONGEST_PARAGRAPH = 20_000
_FEW_PIECES = 10


def is_one_plain_sentence(text: str) -> bool:
    """Most lines are: they have no mark that could end a sentence, but for the last."""
    return len(text) <= _LONGEST_PARAGRAPH and bool(_PLAIN_SENTENCE.fullmatch(text))


def is_unspaced(text: str) -> bool:
    """Whether `text` ends in a script that puts no space before what follows."""
    return bool(_UNSPACED_END.match(text))


class Segmented(NamedTuple):
    """The text is gaps[0] + segments[0] + gaps[1] + ... + gaps[-1], and gaps are white space."""

    segments: list[str]
    gaps: list[str]

    @classmethod
    def of(cls, parts: Iterable[str]) -> Segmented:
        segments, gaps = [], [""]
        for part in parts:
            core = part.strip()
            before, _, after = part.partition(core) if core else (part, "", "")
            gaps[-1] += before
            if core:
                segments.append(core)
                gaps.append(after)
        return cls(segments, gaps)

    def join(self, translations: Sequence[str]) -> str:
        """The translations with the source's white space, and spaces between them as their script has."""
        parts = [self.gaps[0]]
        for number, (source, translation, gap) in enumerate(
            zip(self.segments, translations, self.gaps[1:], strict=True), 1
        ):
            if number < len(translations) and gap in ("", " ") and translation != source:
                gap = "" if is_unspaced(translation) else " "
            parts += [translation, gap]
        return "".join(parts)


@dataclass(frozen=True)
class Segmenter:
    language: str
    longest: int
    size: Callable[[str], int]
    """How long the model finds a text, in the unit of `longest`."""
    atoms: Callable[[str], Iterable[tuple[int, int]]]
    """The start and end of each stretch that must stay in one piece, such as an address."""
    is_known: Callable[[str], bool] = lambda _: False
    """Whether a text needs no model, and so no cutting."""

    def split(self, text: str) -> Segmented:
        """Into sentences, and those that are longer than `longest` into clauses or less."""
        if is_one_plain_sentence(text) and self.size(text) <= self.longest:
            return Segmented([text], ["", ""])
        return Segmented.of([text] if self.is_known(text) else self._parts(text))

    def halve(self, sentence: str) -> Segmented:
        """Into two at the end of a clause, if there is one."""
        cut = self._best_cut(sentence, _CLAUSE_ENDS) or 0
        return Segmented.of([sentence[:cut], sentence[cut:]])

    def _parts(self, text: str) -> Iterator[str]:
        for line in _LINE_BREAKS.split(text):
            if line is not text and self.is_known(line):
                yield line
                continue
            for paragraph in self._cut_down(line, len, _LONGEST_PARAGRAPH, _ANYWHERE):
                for sentence in self._sentences(paragraph):
                    if self.size(sentence) <= self.longest or self.is_known(sentence):
                        yield sentence
                        continue
                    # Near its limit a model skips clauses, so what must be cut anyway is cut small.
                    for clauses in self._cut_down(
                        sentence, self.size, min(self.longest // 4, max(self.longest // 8, _FEW_PIECES)), _CLAUSE_ENDS
                    ):
                        yield from self._cut_down(clauses, self.size, self.longest, _ANYWHERE)

    def _sentences(self, paragraph: str) -> list[str]:
        sentences: list[str] = sentencex.segment(self.language, paragraph)
        if len(sentences) < 2 or "".join(sentences) != paragraph:
            return [paragraph]
        cuts = self._outside_atoms(paragraph, accumulate(map(len, sentences)))
        return [paragraph[start:end] for start, end in pairwise([0, *cuts])]

    def _cut_down(
        self, text: str, size: Callable[[str], int], longest: int, places: Sequence[regex.Pattern[str]]
    ) -> Iterator[str]:
        waiting = [text]
        while waiting:
            part = waiting.pop()
            if size(part) > longest and (cut := self._best_cut(part, places)):
                waiting += [part[cut:], part[:cut]]
            else:
                yield part

    def _best_cut(self, text: str, places: Sequence[regex.Pattern[str]]) -> int | None:
        """The best kind of place there is, as near the middle as it comes."""
        first, last = len(text) - len(text.lstrip()), len(text.rstrip())
        for pattern in places:
            cuts = [match.end() for match in pattern.finditer(text) if first < match.end() < last]
            if cuts := cuts and self._outside_atoms(text, cuts):
                return int(min(cuts, key=lambda cut: abs(2 * cut - len(text))))
        return None

    def _outside_atoms(self, text: str, cuts: Iterable[int]) -> list[int]:
        inside = {place for start, end in self.atoms(text) for place in range(start + 1, end)}
        return [cut for cut in cuts if cut not in inside]
