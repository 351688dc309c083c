"""The few rules of English and Chinese that a lexicon needs: negation, emphasis, and "but"."""

from collections.abc import Mapping, Sequence
from enum import Enum
from typing import NamedTuple

import numpy as np

from zhuyi.text.phrases import Phrase, Phrases
from zhuyi.text.units import folded_units

Cue = Enum("Cue", ["NEGATES", "EXCEEDS", "STRENGTHENS", "WEAKENS", "CONTRASTS", "CONCEDES", "ENDS", "NOTHING"])

_CUES = {
    Cue.NEGATES: """not, no, never, none, nothing, nobody, nowhere, neither, nor, without, cannot, hardly, barely,
        scarcely, rarely, seldom, dont, doesnt, didnt, isnt, wasnt, arent, werent, wont, cant, couldnt, wouldnt, aint,
        far from, anything but, no longer, lack of, lacks, lacking, fails to, failed to, devoid of, free of, zero,
        could have, should have, would have, supposed to,
        不, 没, 没有, 无, 未, 别, 不是, 不太, 不够, 不怎么, 不算, 不会, 不能, 不再, 不大, 不甚, 不要, 并不, 并非, 毫无,
        毫不, 从不, 从未, 从没, 绝不, 绝非, 算不上, 谈不上, 说不上, 称不上, 没什么, 缺乏, 难以, 无法""",
    Cue.EXCEEDS: "too, 过于, 太过",
    Cue.STRENGTHENS: """very, really, so, extremely, utterly, truly, absolutely, incredibly, deeply, highly, most,
        totally, completely, thoroughly, 很, 非常, 太, 特别, 十分, 极, 极其, 相当, 超, 最, 真, 无比""",
    Cue.WEAKENS: "slightly, somewhat, a bit, a little, mildly, kind of, sort of, 有点, 有些, 稍, 稍微, 略",
    Cue.CONTRASTS: "but, however, yet, nevertheless, nonetheless, 但, 但是, 可是, 不过, 然而, 却",
    Cue.CONCEDES: "although, though, despite, even if, while, 虽然, 虽, 尽管",
    Cue.ENDS: ". ... ! !! !!! ? ; : - -- — 。 、 ( )".replace(" ", ","),
    # These only look like the above.
    Cue.NOTHING: """not only, not just, no doubt, without a doubt, no matter, nothing but, nothing short of,
        feels like, looks like, sounds like, seems like, more like, like a, like an,
        can't help, can't wait, 不错, 不仅, 不但, 不管, 不少, 不断, 不禁, 不得不, 无论, 无线, 没想到, 别人, 别的,
        区别, 级别, 分别, 未来, 差不多, 没得说, 没话说""",
}
CUES = {tuple(folded_units(each)): cue for cue, listed in _CUES.items() for each in listed.split(",")} | {
    (",",): Cue.ENDS
}
NEGATED = -0.75
"""'Not good' is bad, but less so than 'bad'."""
_REACH = 5  # Units after a negation.
_EMPHASIS = {Cue.STRENGTHENS: 1.3, Cue.WEAKENS: 0.7}
_BEFORE_A_CONTRAST, _CONCEDED = 0.35, 0.5
_SENTENCE_ENDS = {".", "!", "?", "。"}


class Context(NamedTuple):
    """A number for each unit of a text."""

    factor: np.ndarray
    """What its value is multiplied by: below zero after a negation."""
    focus: np.ndarray
    """What its weight is multiplied by."""
    entries: list[tuple[int, int, int]]
    """Start, end and number of each lexicon entry in the text."""
    negations: list[tuple[int, int]]
    """Start and end of each negation that met no entry, and of each "too". By themselves they lean to bad."""


class ContextReader:
    """Entries and cues are matched together, so that the longer wins: 不错 is no negation, and 不太 no verdict."""

    def __init__(self, entries: Mapping[Phrase, int]) -> None:
        self.entries = entries
        self.phrases: Phrases[Cue | int] = Phrases(
            {**entries, **{each: cue for each, cue in CUES.items() if cue != Cue.NOTHING or each not in entries}}
        )

    def __call__(self, units: Sequence[str]) -> Context:
        context = Context(np.ones(len(units), np.float32), np.ones(len(units), np.float32), [], [])
        factor, focus = context.factor, context.focus
        sentence_start, conceded_from, negation = 0, None, None
        for start, end, found in self.phrases.find(units):
            if isinstance(found, int):
                context.entries.append((start, end, found))
                if negation and factor[start] < 0:
                    context.negations.pop()
                    negation = None
            elif found == Cue.NEGATES:
                factor[end : end + _REACH] = 1 if factor[start] < 0 and units[start] != "nor" else NEGATED
                context.negations.append(negation := (start, end))
            elif found == Cue.EXCEEDS and factor[start] > 0 and end < len(units) and units[end].isalpha():
                context.negations.append((start, end))
                negation = None
            elif found in _EMPHASIS:
                factor[end : end + 2] *= _EMPHASIS[found] if factor[start] > 0 else 1
            elif found == Cue.CONCEDES:
                conceded_from = end
            elif found in (Cue.CONTRASTS, Cue.ENDS):
                factor[start : end + _REACH] = 1
                if conceded_from is not None:
                    focus[conceded_from:start], conceded_from = _CONCEDED, None
                if found == Cue.CONTRASTS:
                    focus[sentence_start:start] = _BEFORE_A_CONTRAST
                    sentence_start = start
                elif units[start] in _SENTENCE_ENDS and self._goes_on_plainly(units, end):
                    sentence_start = end
        return context

    def _goes_on_plainly(self, units: Sequence[str], place: int) -> bool:
        """False before a sentence that starts with "but", which answers the one before."""
        return place == len(units) or all(cue != Cue.CONTRASTS for _, cue in self.phrases.starting_at(units, place))
