"""Noticing and undoing a translation that says the same thing over and over."""

import re
from functools import lru_cache

import regex

from zhuyi.text.languages import UNSPACED

_UNIT = regex.compile(rf"\d+(?:[.,\u00a0\u202f ]\d+)*|[{UNSPACED}]|[\w--[{UNSPACED}]]+|[-=*.!?~]", regex.V1)
_STUTTER = re.compile(r"([^\W\d_]{1,12}?)\1\1\1+")
_TWICE = re.compile(r"(.{1,48}?)\1")
_LONGEST_PHRASE = 12
_FEW_WORDS = 3


@lru_cache(2**16)
def _sketch(word: str) -> str:
    """A character for each unit, or a repeated one if the word itself may hold a loop."""
    units = _UNIT.findall(word.lower())
    sketch = "".join(chr(256 + hash(unit) % 50_000) for unit in units if unit[0].isalnum())
    return "--" if _STUTTER.search(word) or len(units) - len(sketch) > bool(sketch) else sketch


def _runs(text: str) -> list[tuple[int, int, int]]:
    """Each phrase said several times in a row: how often, where the first ends, where the last does."""
    if not _TWICE.search("".join(map(_sketch, text.split()))):  # Most texts repeat nothing.
        return []
    runs = [(len(match[0]) // len(match[1]), match.end(1), match.end()) for match in _STUTTER.finditer(text)]
    units = list(_UNIT.finditer(text))
    # Marks count only if nothing else repeats: "no, no, no" is one word three times.
    words = [unit for unit in units if unit[0][0].isalnum()]
    for sequence in (words, units):
        spelled = [unit[0].lower() for unit in sequence]
        for size in range(1, min(_LONGEST_PHRASE, len(spelled) // 2) + 1):
            matched = 0
            for index in range(size, len(spelled) + 1):
                if index < len(spelled) and spelled[index] == spelled[index - size]:
                    matched += 1
                    continue
                first_end = index - matched - 1
                is_dots = size == 1 and not spelled[first_end][0].isalnum() and matched < 4
                if matched >= size and not is_dots:
                    runs.append((1 + matched // size, sequence[first_end].end(), sequence[index - 1].end()))
                matched = 0
    return runs


def without_loops(translation: str, source: str) -> str:
    """`translation`, with a phrase said once where it was repeated more than anything in `source` is."""
    while runs := _runs(translation):
        times, first_end, last_end = max(runs)
        # Saying a thing twice is common ("had had", 谢谢), but not in answer to a word or two.
        is_short = len(_UNIT.findall(source)) <= _FEW_WORDS and not regex.search(f"[{UNSPACED}]", translation)
        if times <= max([1 if is_short else 2, *(count for count, _, _ in _runs(source))]):
            break
        translation = translation[:first_end] + translation[last_end:]
    return translation
