"""Grouping texts of like length, so that a batch has little padding."""

from collections.abc import Iterator, Sequence


def batches_by_length(lengths: Sequence[int], budget: int) -> Iterator[list[int]]:
    """Indices in groups of like length, longest first, each of about `budget` tokens."""
    longest_first = sorted(range(len(lengths)), key=lambda index: -lengths[index])
    start = 0
    while start < len(lengths):
        size = max(1, budget // (lengths[longest_first[start]] + 4))
        yield longest_first[start : start + size]
        start += size
