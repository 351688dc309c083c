"""Finding the words of a translation that answer a stretch of its source, by the model's attention."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from zhuyi.alignment.links import alignments, can_align
from zhuyi.alignment.words import EDGE_MARKS, word_places
from zhuyi.decoding.engine import Engine
from zhuyi.text.vocabulary import Direction

Stretch = tuple[int, int]

_LEAST_SHARE = 0.4


@dataclass
class Sentence:
    source: str
    translation: str
    source_start: int
    """In the text that it is part of."""
    translation_start: int
    affinity: np.ndarray | None = None
    """`[target words, source words]`, each row adding up to 1."""

    def answer(self, start: int, end: int, within: Stretch) -> Stretch | None:
        """The run of words, inside `within`, that draws most on `source[start:end]`. Places are in the whole texts."""
        if start <= self.source_start and end >= self.source_start + len(self.source):
            start, end = (
                max(within[0], self.translation_start),
                min(within[1], self.translation_start + len(self.translation)),
            )
            return (start, end) if start < end else None
        assert self.affinity is not None
        sources = np.array(word_places(self.source)) + self.source_start
        targets = np.array(word_places(self.translation)) + self.translation_start
        covered = (np.minimum(sources[:, 1], end) - np.maximum(sources[:, 0], start)).clip(0) / (
            sources[:, 1] - sources[:, 0]
        )
        free = np.flatnonzero((targets[:, 0] >= within[0]) & (targets[:, 1] <= within[1]))
        if not len(free):
            return None
        # A word belongs if much of its attention lies inside. The best run of words has the greatest sum of that.
        sums = np.concatenate([[0], np.cumsum((self.affinity @ covered)[free] - _LEAST_SHARE)])
        gains = np.where(np.tri(len(sums), k=-1, dtype=bool), sums[:, None] - sums, -np.inf)
        after, first = np.unravel_index(gains.argmax(), gains.shape)
        last_mark = self.translation_start + len(self.translation)
        ends_with_its_mark = (
            end >= self.source_start + len(self.source) and after == len(targets) - free[0] and last_mark <= within[1]
        )
        takes_mark = ends_with_its_mark and self.source[-1] in EDGE_MARKS
        return int(targets[free[first], 0]), last_mark if takes_mark else int(targets[free[after - 1], 1])


def attach_affinities(engine: Engine, direction: Direction, sentences: Sequence[Sentence]) -> None:
    """Beside attention, an identical word counts much, and the order of words a little."""
    readable = [each for each in sentences if can_align(engine.model, direction, each.source, each.translation)]
    found = alignments(engine, direction, [each.source for each in readable], [each.translation for each in readable])
    strengths = {id(sentence): alignment.strength for sentence, alignment in zip(readable, found, strict=True)}
    for sentence in sentences:
        sources, targets = (
            np.array([text[start:end] for start, end in word_places(text)])
            for text in (sentence.source, sentence.translation)
        )
        offsets = np.subtract.outer(*((np.arange(len(words)) + 0.5) / len(words) for words in (targets, sources)))
        nearness = np.exp(-np.abs(offsets) * len(sources) * 2)
        affinity = (
            strengths.get(id(sentence), 0) + 0.02 * nearness + 2 * (targets[:, None] == sources) * (0.1 + nearness**0.1)
        )
        sentence.affinity = affinity / affinity.sum(1, keepdims=True)
