"""What a translation comes with."""

import heapq
from typing import Literal, NamedTuple

from zhuyi.text.segments import Segmented


class Entry(NamedTuple):
    """A line of a glossary or a memory that shaped a translation."""

    kind: Literal["term", "exact", "near"]
    source: str
    target: str
    weight: float = 1.0
    """For a near match, the mean share of the written pieces' probability that came from it."""
    similarity: float = 1.0
    shares: tuple[float, ...] = ()
    """For a near match, that share for each piece, and for the end mark."""


class Translation(NamedTuple):
    text: str
    score: float
    """Log-probability over length to the power `length_penalty`; the mean, for several sentences."""
    entries: tuple[Entry, ...] = ()

    def as_json(self) -> dict[str, object]:
        entries = [
            {
                "kind": kind,
                "source": source,
                "target": target,
                "weight": round(weight, 4),
                "similarity": round(alike, 4),
            }
            for kind, source, target, weight, alike, _ in self.entries
        ]
        return {"translation": self.text, "score": round(self.score, 4), "entries": entries}


class Pass(NamedTuple):
    """What the model really read and wrote for a sentence, stand-ins and all."""

    source: str
    tokens: list[int]
    entries: tuple[Entry, ...]


def combine(text: Segmented, candidates: list[list[Translation]], n: int) -> list[Translation]:
    """The `n` best ways to pick one candidate for each segment."""
    if n == 1 and text.gaps == ["", ""]:
        return candidates[0][:1]
    # A choice is its loss against the best, and the segments for which it takes another candidate.
    choices: list[tuple[float, dict[int, Translation]]] = [(0.0, {})]
    for index, (best, *others) in enumerate(candidates if n > 1 else []):
        varied = [
            (loss + best.score - other.score, picks | {index: other}) for loss, picks in choices for other in others
        ]
        choices = heapq.nsmallest(n, choices + varied, key=lambda choice: choice[0])
    combined = []
    for _, picks in choices:
        parts = [picks.get(index, options[0]) for index, options in enumerate(candidates)]
        score = sum(part.score for part in parts) / max(1, len(parts))
        entries = tuple(entry for part in parts for entry in part.entries)
        combined.append(Translation(text.join([part.text for part in parts]), score, entries))
    return combined
