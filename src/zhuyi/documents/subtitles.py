"""SRT and WebVTT. Only the words of each cue change; numbers, times, settings, notes and styles stay as they are."""

import html
import re
from collections.abc import Callable, Iterator
from functools import partial

import regex

from zhuyi.documents.hypertext import escape_text
from zhuyi.documents.runs import Event, Group, Part, parts_of
from zhuyi.errors import ZhuyiError
from zhuyi.text.languages import UNSPACED
from zhuyi.text.segments import is_unspaced

_TIMING = r"[ \t]*[\d:.,]+[ \t]*-->[ \t]*[\d:.,]+.*"
# A cue's words end at an empty line or, where that was forgotten, at the next cue.
_CUE = re.compile(rf"^({_TIMING}\n)((?:(?!(?:\d+[ \t]*\n)?{_TIMING}$)[ \t]*\S.*(?:\n|\Z))*)", re.MULTILINE)
_TAG = r"</?[A-Za-z][^<>\n]*>|<[\d:.]+>|\{\\[^{}\n]*\}"
_MARKUP = re.compile(rf"({_TAG}|^[-–—♪] ?|\n)", re.MULTILINE)
_NEW_SPEAKER = re.compile(r"(?:<[^<>]*>)*[-–—♪]|<v[ .]")
_BREAK = regex.compile(rf"(?:{_TAG})(*SKIP)(*FAIL)| +|(?<=[，。！？、])(?=[{UNSPACED}])")
_LONGEST_SINGLE_LINE = 20


def read_subtitles(source: str, has_entities: bool) -> list[Part]:
    """WebVTT `has_entities`, and SRT has not."""
    pieces = _CUE.split(source)
    if len(pieces) == 1 and source.strip() and not source.startswith("WEBVTT"):
        raise ZhuyiError("These are no subtitles: no line has times such as 00:00:01,000 --> 00:00:02,000.")
    escape: Callable[[str], str] = escape_text if has_entities else str
    parts: list[Part] = [pieces[0]]
    for timing, cue, between in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
        words = cue.rstrip("\n")
        rewrap = partial(_wrapped, words.count("\n") + 1)
        parts += [
            timing,
            Group(list(parts_of(_events(words, has_entities), escape)), rewrap),
            cue[len(words) :],
            between,
        ]
    return parts


def _events(cue: str, has_entities: bool) -> Iterator[Event]:
    place = 0
    for number, piece in enumerate(_MARKUP.split(cue)):
        place += len(piece)
        if number % 2 == 0:
            yield Event("text", piece, html.unescape(piece) if has_entities else piece)
        elif piece == "\n" and not _NEW_SPEAKER.match(cue, place):
            runs_on = is_unspaced(cue[: place - 1]), is_unspaced(cue[place : place + 1])
            yield Event("text", piece, "" if all(runs_on) else " ")
        elif tag := re.match(r"<(/?)([A-Za-z]+)", piece):
            yield Event("close" if tag[1] else "open", piece, tag[2].lower())
        else:
            yield Event("point" if piece[0] in "<{" else "block", piece)


def _wrapped(lines: int, text: str) -> str:
    """In as many lines as the source had, of about the same length."""
    if "\n" in text or len(text) <= _LONGEST_SINGLE_LINE:
        return text
    for remaining in range(lines, 1, -1):
        start = text.rfind("\n") + 1
        aim = start + (len(text) - start) / remaining
        if breaks := [match.span() for match in _BREAK.finditer(text, start + 1) if match.end() < len(text)]:
            before, after = min(breaks, key=lambda span: abs(span[0] - aim))
            text = f"{text[:before]}\n{text[after:]}"
    return text
