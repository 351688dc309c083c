"""Finding listed phrases in a text, the longest first."""

from collections.abc import Iterator, Mapping, Sequence

Phrase = tuple[str, ...]


class Phrases[Value]:
    """Phrases are tuples of units. A search takes time by the text's length, whatever the list's."""

    def __init__(self, values: Mapping[Phrase, Value]) -> None:
        self.values = values
        lengths: dict[str, set[int]] = {}
        for phrase in filter(None, values):
            lengths.setdefault(phrase[0], set()).add(len(phrase))
        self._lengths = {first: sorted(each, reverse=True) for first, each in lengths.items()}

    def starting_at(self, units: Sequence[str], start: int) -> Iterator[tuple[int, Value]]:
        """The end and the value of each phrase that starts there, the longest first."""
        for length in self._lengths.get(units[start], ()):
            if start + length <= len(units) and (phrase := tuple(units[start : start + length])) in self.values:
                yield start + length, self.values[phrase]

    def find(self, units: Sequence[str]) -> list[tuple[int, int, Value]]:
        """Start, end and value of each match, from left to right and without overlap."""
        found, free = [], 0
        for start, unit in enumerate(units):
            if start >= free and unit in self._lengths and (match := next(self.starting_at(units, start), None)):
                found.append((start, *match))
                free = match[0]
        return found
