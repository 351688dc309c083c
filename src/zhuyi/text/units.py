"""Splitting text into words, marks and single Chinese characters, with no segmenter to set up."""

import re
import unicodedata
from functools import lru_cache
from typing import Any

import regex

from zhuyi.text.languages import UNSPACED, fold_chinese

LETTER = rf"[[\p{{L}}\p{{M}}\p{{Nd}}_]--[{UNSPACED}\p{{Thai}}\ufe0f]]"
"""For a `regex.V1` pattern: what a word is made of, in a script with spaces."""
_NOT = r"[nN]['’][tT]\b"
_UNIT = regex.compile(rf"{LETTER}++(?!['’])|{LETTER}+(?={_NOT})|{_NOT}|{LETTER}+|[!-/:-@\[-`{{-~]+|(?!\s)\X", regex.V1)
# The same for ASCII alone, where the standard module is several times faster.
_ASCII_UNIT = re.compile(rf"\w++(?!')|\w+(?={_NOT})|{_NOT}|\w+|[!-/:-@\[-`{{-~]+|[^\s]", re.ASCII)
_RESPELLED = {"n't": "not", "n’t": "not"}


def units(text: str) -> list[str]:
    """As they are written: `Didn't 好用!!` gives Did, n't, 好, 用 and !!."""
    return _pattern(text).findall(text)


def unit_places(text: str) -> list[tuple[int, int]]:
    return [match.span() for match in _pattern(text).finditer(text)]


def folded_units(text: str) -> list[str]:
    return list(map(fold_unit, units(text)))


@lru_cache(maxsize=2**17)
def fold_unit(unit: str) -> str:
    """One spelling for all of a unit's cases, widths and Chinese scripts."""
    folded = unit.lower() if unit.isascii() else fold_chinese(unicodedata.normalize("NFKC", unit)).casefold()
    return _RESPELLED.get(folded, folded)


def _pattern(text: str) -> Any:
    return _ASCII_UNIT if text.isascii() else _UNIT
