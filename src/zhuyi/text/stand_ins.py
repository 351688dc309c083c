"""Hiding spans from a model behind stand-ins (X1, X2, ...), and putting them back."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import count

import regex

from zhuyi.text.languages import UNSPACED, fold_width, has_han
from zhuyi.text.numbers import values_in
from zhuyi.text.segments import is_unspaced
from zhuyi.text.spans import PLACEHOLDER, Span
from zhuyi.text.units import LETTER

_STAND_IN = regex.compile(r"X\d+")
_LENGTHENED = regex.compile(r"(X\d+)(?:[.,:]\d+)+")
_PLACEHOLDER = regex.compile(rf"[ ]?(?<!\d)(?:{PLACEHOLDER})", regex.VERBOSE)
_FIGURE = regex.compile(r"(?<![X\d])\d+(?:[.,]\d+)*")
_LETTER = regex.compile(LETTER, regex.V1)
_ENDS_IN_URL = regex.compile(r"(?:://|\bwww\.)[^\s`>]+\Z")
_END_MARKS = ".!?。！？…"
_WORD_BOUNDARY = regex.compile(rf"^|(?<=\S)(?=\s)|(?<=[{UNSPACED}])")


def has_words(text: str, spans: Sequence[Span]) -> bool:
    """Whether anything is left to translate beside the spans."""
    if not spans:
        return any(map(str.isalpha, text))
    edges = [0, *(edge for span in spans for edge in (span.start, span.end)), len(text)]
    return any(
        character.isalpha() for start, end in zip(edges[::2], edges[1::2], strict=True) for character in text[start:end]
    )


def with_spans_written(text: str, spans: Sequence[Span], start: int = 0, end: int | None = None) -> str:
    """`text[start:end]` with each span as a translation would have it."""
    written, follows_a_term = "", False
    for span in spans:
        written += text[start : span.start]
        # Chinese terms touch their neighbours. Their translations may not.
        would_run_on = (span.term or follows_a_term) and _LETTER.match(written[-1:]) and _LETTER.match(span.written)
        written, start, follows_a_term = written + " " * bool(would_run_on) + span.written, span.end, bool(span.term)
    rest = text[start:end]
    return written + (fold_width(rest).replace("。", ".") if follows_a_term and written.isascii() else rest)


@dataclass
class _Group:
    """Hidden spans that touch. They move as one, behind one stand-in."""

    spans: list[Span]
    stand_in: str = ""

    @property
    def start(self) -> int:
        return self.spans[0].start

    @property
    def end(self) -> int:
        return self.spans[-1].end


class Masked:
    """A sentence as the model reads it: `hidden` spans, and those it cannot read, become stand-ins."""

    def __init__(self, source: str, spans: Sequence[Span], target: str | None, hidden: Collection[Span] = ()) -> None:
        self.source, self.target, self.text = source, target, source.strip()
        self.groups: list[_Group] = []
        self.shown: list[Span] = []
        if not spans:
            return
        self.groups = _groups(source, spans, {span for span in spans if span.shown is None or span in hidden})
        grouped = {span for group in self.groups for span in group.spans}
        self.shown = [span for span in spans if span not in grouped]
        self._last_word_end = _end_of_words(source)

        free = (name for number in count(1) if (name := f"X{number}") not in source)
        changes = [(span.start, span.end, span.shown or "") for span in self.shown]
        for group in self.groups:
            # An emoji at either end is decoration. As a stand-in it would be taken for a noun.
            at_edge = group.start == 0 or group.end >= self._last_word_end
            if at_edge and all(span.kind == "emoji" for span in group.spans):
                changes.append((len(source[: group.start].rstrip()), group.end, ""))
            else:
                group.stand_in = next(free)
                changes.append((group.start, group.end, group.stand_in))
        self.text, self._changes = source, changes
        for start, end, new in sorted(changes, reverse=True):
            self.text = self.text[:start] + new + self.text[end:]
        self.text = self.text.strip()

    def lost(self, output: str) -> set[Span]:
        """The spans that `output`, the model's translation of `text`, drops, garbles or repeats."""
        if not (self.shown or self.groups):
            return set()
        found = Counter(_STAND_IN.findall(output))
        lost = {span for group in self.groups if group.stand_in and found[group.stand_in] != 1 for span in group.spans}
        # The digit of a stand-in, which the model may have made up, is none of the source's numbers.
        output = _STAND_IN.sub(lambda match: match[0] if match[0] in self.source else "X", self._mended(output))
        values = values_in(output, self.target) if any(span.values for span in self.shown) else set()
        expected = Counter(span.written for span in self.shown)
        for span in self.shown:
            occurrences = len(_occurrences(span).findall(self._without_longer_terms(output, span)))
            is_respelled = span.values & values or (span.variant and span.variant in output)
            if occurrences != expected[span.written] and not is_respelled:
                lost.add(span)
        return lost

    def restore(self, output: str) -> str:
        """`output` with each hidden span once: at its stand-in, or else about where the source has it."""
        if not (self.shown or self.groups):
            return output
        output, waiting = self._mended(output), {group.stand_in: group for group in self.groups if group.stand_in}
        missing = [group for group in waiting.values() if group.stand_in not in _STAND_IN.findall(output)]
        if missing:
            output = self._reclaim(output, missing)

        def first_only(match: regex.Match[str]) -> str:
            keeps = waiting.pop(match[1], None) or any(match[1] in span.written for span in self.shown)
            return match[0] if keeps or not self.groups else ""

        output = regex.sub(rf" ?({_STAND_IN.pattern})", first_only, output)
        names = (name for number in count(len(self.source) + 1) if (name := f"X{number}") not in output)
        placed = {group.stand_in: group for group in self.groups}
        for group in self.groups:
            if not group.stand_in or group.stand_in in waiting:
                placed[name := next(names)] = group
                output = self._insert(output, group, name)

        def write_group(match: regex.Match[str]) -> str:
            if match[0] not in placed:
                return match[0]
            written = self._written(placed[match[0]])
            # Programs that detect links would take the Chinese that follows for a part of the address.
            needs_space = _ENDS_IN_URL.search(written) and has_han(output[match.end() : match.end() + 1])
            return f"{written} " if needs_space else written

        return _STAND_IN.sub(write_group, output).strip()

    def as_shown(self, spans: Collection[Span]) -> list[Span]:
        """Shown spans, with their places in `text`."""

        def place(old: int) -> int:
            return old + sum(len(new) - (end - start) for start, end, new in self._changes if end <= old)

        return [span._replace(start=place(span.start), end=place(span.end)) for span in spans]

    def teach(self, reference: str) -> str | None:
        """A reference translation with the same stand-ins, or None if it does not copy the spans."""
        for group in self.groups:
            if self._written(group) not in reference:
                return None
            reference = reference.replace(self._written(group), group.stand_in, 1)
        return reference.strip()

    def _without_longer_terms(self, output: str, span: Span) -> str:
        """The "Bank" of one entry is not in the "Deutsche Bank" of another."""
        for other in self.shown:
            if other.term and span.written in other.written != span.written:
                output = output.replace(other.written, " ")
        return output

    def _written(self, group: _Group) -> str:
        return with_spans_written(self.source, group.spans, group.start, group.end)

    def _mended(self, output: str) -> str:
        """`output` without the slips that models make around spans, where they are sure to be slips."""
        # A placeholder that the source lacks would crash the program that fills them in.
        if _PLACEHOLDER.search(self.source):
            output = _PLACEHOLDER.sub(lambda match: match[0] if match[0].strip() in self.text else "", output)
        # Digits added to a stand-in would change its value.
        output = _LENGTHENED.sub(lambda match: match[0] if match[0] in self.text else match[1], output)
        for term in (span for span in self.shown if span.term and span.written not in output):
            output = _occurrences(term, regex.IGNORECASE).sub(term.written.replace("\\", "\\\\"), output)
        # A copied 1,400.5 is another number to a German reader.
        copies = {span.shown: span.written for span in self.shown if span.kind == "number"}
        return _FIGURE.sub(lambda match: copies.get(match[0], match[0]), output) if copies else output

    def _reclaim(self, output: str, missing: list[_Group]) -> str:
        """A stand-in or a figure that the source does not have is a missing stand-in, garbled."""
        known = {*_STAND_IN.findall(self.text), *_FIGURE.findall(self.text), *(span.written for span in self.shown)}
        names = iter([group.stand_in for group in missing])
        garbled = regex.compile(rf"(?<![A-Za-z])[Xx] ?\d+|\bX\b|{_FIGURE.pattern}")
        return garbled.sub(lambda match: match[0] if match[0] in known else next(names, match[0]), output)

    def _insert(self, output: str, group: _Group, name: str) -> str:
        last_word_end = _end_of_words(output)
        if group.end >= self._last_word_end:
            follows_the_end = self.source[: group.start].rstrip().endswith(tuple(_END_MARKS))
            place = len(output) if follows_the_end else last_word_end
        else:
            places = [match.start() for match in _WORD_BOUNDARY.finditer(output, endpos=last_word_end)]
            aim = len(output) * group.start / len(self.source)
            place = min([*places, last_word_end], key=lambda place: abs(place - aim))
        before, after = output[:place], output[place:]
        space_before = bool(before) and not is_unspaced(before)
        space_after = after[:1].isalnum() and not is_unspaced(after[0])
        return before + " " * space_before + name + " " * space_after + after


def _end_of_words(sentence: str) -> int:
    return len(sentence.rstrip(_END_MARKS + " "))


def _groups(source: str, spans: Sequence[Span], hidden: set[Span]) -> list[_Group]:
    runs: list[list[Span]] = []
    for span in spans:
        if runs and _touch(source, runs[-1][-1], span, hidden):
            runs[-1].append(span)
        else:
            runs.append([span])
    return [_Group(run) for run in runs if hidden.intersection(run)]


def _touch(source: str, first: Span, second: Span, hidden: set[Span]) -> bool:
    between = source[first.end : second.start]
    if between in ("-", "/", ":", ".", "=") or (between.isspace() and {first, second} <= hidden):
        return between.isspace() or "emoji" not in (first.kind, second.kind)
    return not between and (first.kind == "emoji") <= (second.kind == "emoji")


def _occurrences(span: Span, flags: int = 0) -> regex.Pattern[str]:
    """Finds the span, but not as part of a longer number or word."""
    if span.term:
        before, after = (
            edge * bool(_LETTER.match(span.written[end]))
            for edge, end in ((f"(?<!{LETTER})", 0), (f"(?!{LETTER})", -1))
        )
        return regex.compile(before + regex.escape(span.written) + after, regex.V1 | flags)
    before = r"(?<![A-Za-z0-9_]|\d[.,]|%)" if span.written[0].isalnum() else ""
    after = r"(?!\d|[.,]\d)" if span.written[-1].isdigit() else ""
    if span.kind == "verbatim" and span.written[0].isalpha() and span.written[-1].isalpha():
        after = r"(?=s?(?![A-Za-z]))"  # A plural or possessive is the same word, but AOLOL is not AOL.
    return regex.compile(before + regex.escape(span.written) + after)
