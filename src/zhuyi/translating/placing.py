"""Putting glossary terms where the model's own words for them stand, by its attention.

This is the last resort, for a model that carries neither the term nor a stand-in through.
"""

from collections.abc import Sequence
from typing import NamedTuple

from zhuyi.alignment.links import MUTUAL, Alignment, alignments, can_align
from zhuyi.alignment.words import word_places
from zhuyi.decoding.engine import Engine
from zhuyi.text.spans import Span
from zhuyi.text.vocabulary import Direction


class Unplaced(NamedTuple):
    source: str
    translation: str
    terms: list[Span]


def with_terms_placed(engine: Engine, direction: Direction, sentences: Sequence[Unplaced]) -> list[str | None]:
    """None where the attention does not show a place of its own for each term."""
    fits = [can_align(engine.model, direction, each.source, each.translation) for each in sentences]
    readable = [each for each, is_readable in zip(sentences, fits, strict=True) if is_readable]
    found = alignments(engine, direction, [each.source for each in readable], [each.translation for each in readable])
    return [
        _placed(*each, next(found)) if is_readable else None for each, is_readable in zip(sentences, fits, strict=True)
    ]


def _placed(source: str, translation: str, terms: list[Span], alignment: Alignment) -> str | None:
    links = [(i, j) for i, j in alignment.links if alignment.strength[j, i] >= MUTUAL]
    sources, targets, stretches = word_places(source), word_places(translation), []
    for term in terms:
        linked = {j for i, j in links if sources[i][0] < term.end and term.start < sources[i][1]}
        if not linked:
            return None
        # Of words far apart, the first run is taken.
        last = max(j for j in linked if linked.issuperset(range(min(linked), j)))
        stretches.append((targets[min(linked)][0], targets[last][1], term.written))
    free_until = len(translation)
    for start, end, written in sorted(stretches, reverse=True):
        if end > free_until:
            return None
        translation, free_until = translation[:start] + written + translation[end:], start
    return translation
