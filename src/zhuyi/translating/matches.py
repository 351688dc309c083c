"""Getting a memory's near matches ready for one model: its stand-ins, and only letters that it can write."""

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import regex

from zhuyi.memory.recall import Example
from zhuyi.memory.store import Match
from zhuyi.models.model import Model
from zhuyi.text.spans import Span
from zhuyi.text.stand_ins import Masked
from zhuyi.text.units import LETTER
from zhuyi.text.vocabulary import Direction

_WORD = regex.compile(rf"{LETTER}+", regex.V1)


class Prepared(NamedTuple):
    match: Match
    example: Example
    spellings: dict[str, str]
    """Words as the model can write them, and as the entry does: Offnen for Öffnen."""


def prepare(model: Model, direction: Direction, match: Match, spans: list[Span], hides_all: bool) -> Prepared | None:
    """None for an entry that is longer than the model reads."""
    masked = Masked(match.source, spans, direction.target, spans if hides_all else ())
    taught = masked.teach(match.target)
    source, target = (masked.text, taught) if taught else (match.source, match.target)
    target = direction.convert_reference(target)
    spellings = {}
    if not all(map(model.can_write, target)):
        plain = {ord(each): _plain_letter(each) for each in target if each.isalpha() and not model.can_write(each)}
        spellings = {word.translate(plain): word for word in _WORD.findall(target) if word.translate(plain) != word}
        target = target.translate(plain)
    example = Example(
        (*direction.source_prefix, *model.encode_sources([source])[0]),
        (*direction.target_prefix, *model.tokenizer.encode_targets([target])[0]),
    )
    fits = max(map(len, example)) < model.config.network.max_length
    return Prepared(match, example, spellings) if fits else None


def respelled(translation: str, matches: Sequence[Prepared]) -> str:
    spellings = {plain: word for each in reversed(matches) for plain, word in each.spellings.items()}
    return _WORD.sub(lambda word: spellings.get(word[0], word[0]), translation) if spellings else translation


def _plain_letter(letter: str) -> str:
    """Ö gives O, and Ø, which Unicode does not take apart, gives O too."""
    named = regex.match(r"LATIN (SMALL|CAPITAL) \w+ (?:\w+ )??([A-Z]{1,2})\b", unicodedata.name(letter, ""))
    return letter if not named else named[2].lower() if named[1] == "SMALL" else named[2].capitalize()
