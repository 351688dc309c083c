"""A text's label, and the words that decided it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from zhuyi.classifying.weighing import Weighed
from zhuyi.text.segments import is_unspaced
from zhuyi.text.units import unit_places

_MOST_WORDS, _LEAST_SHARE_OF_THE_BEST = 5, 0.2
_LONGEST_CHINESE_WORD = 4


class Word(NamedTuple):
    text: str
    start: int
    end: int
    weight: float
    """Its share of the attention."""
    contribution: float
    """What it adds to the lead of the label over the runner-up, in logits."""


class Classification(NamedTuple):
    label: str
    """Empty for a text with nothing in it."""
    confidence: float
    probabilities: dict[str, float]
    words: list[Word]
    """Those that did most for the label, the strongest first."""

    def as_json(self) -> dict[str, object]:
        return self._asdict() | {"words": [word._asdict() for word in self.words]}


def verdict(text: str, weighed: Weighed, labels: Sequence[str]) -> Classification:
    logits = weighed.weights @ weighed.values
    odds = np.exp(logits - logits.max())
    probabilities = dict(zip(labels, (odds / odds.sum()).tolist(), strict=True))
    if not len(weighed.weights):
        return Classification("", 0.0, probabilities, [])
    best, second = np.argsort(-logits, kind="stable")[:2]
    lead = weighed.weights * (weighed.values[:, best] - weighed.values[:, second])
    return Classification(labels[best], probabilities[labels[best]], probabilities, _deciding(text, weighed, lead))


def _deciding(text: str, weighed: Weighed, lead: np.ndarray) -> list[Word]:
    places, weights, leads = unit_places(text), weighed.weights.tolist(), lead.tolist()
    least, taken, words = max(1e-6, _LEAST_SHARE_OF_THE_BEST * max(leads)), set[int](), list[Word]()
    phrase_of = {unit: (first, end) for first, end in weighed.phrases.items() for unit in range(first, end)}

    def joins(unit: int, to: int) -> bool:
        """Chinese has no spaces, so characters that pull the same way are read as a word."""
        is_free = 0 <= unit < len(places) and unit not in taken and unit not in phrase_of
        pair = text[places[min(unit, to)][0] : places[max(unit, to)][1]] if is_free else ""
        return len(pair) == 2 and pair.isalpha() and all(map(is_unspaced, pair)) and leads[unit] > leads[strongest] / 8

    for strongest in np.argsort(-lead, kind="stable").tolist():
        if leads[strongest] < least or len(words) == _MOST_WORDS:
            break
        if strongest in taken:
            continue
        first, end = phrase_of.get(strongest, (strongest, strongest + 1))
        while strongest not in phrase_of and end - first < _LONGEST_CHINESE_WORD and not text.isascii():
            if not (beside := [unit for unit, to in ((first - 1, first), (end, end - 1)) if joins(unit, to)]):
                break
            joined = max(beside, key=leads.__getitem__)
            first, end = min(first, joined), max(end, joined + 1)
        taken.update(range(first, end))
        start, stop = places[first][0], places[end - 1][1]
        words.append(Word(text[start:stop], start, stop, sum(weights[first:end]), sum(leads[first:end])))
    return sorted(words, key=lambda word: -word.contribution)
