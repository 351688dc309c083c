"""Sentence pairs, from a table, from two line-aligned files, from a translator's tool, or from Python."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import NamedTuple, cast

from zhuyi.errors import ZhuyiError
from zhuyi.text.columns import find_columns, header_language
from zhuyi.text.languages import base_language, language_named, unspaced_language
from zhuyi.text.reading import file_lines, format_suffix
from zhuyi.text.tables import stream_table

log = logging.getLogger(__name__)

FilePath = str | os.PathLike[str]
Data = FilePath | Sequence[FilePath] | Iterable[tuple[str, str]]
PAIRS_IN_A_PART = 200_000
_LINES_SHOWN = 5


@dataclass(frozen=True)
class Pairs:
    sources: list[str]
    targets: list[str]
    lines: list[int]
    origin: str
    source_language: str | None = None
    target_language: str | None = None

    def __len__(self) -> int:
        return len(self.lines)

    def __add__(self, other: Pairs) -> Pairs:
        return replace(
            self,
            sources=self.sources + other.sources,
            targets=self.targets + other.targets,
            lines=self.lines + other.lines,
        )

    def select(self, indices: Iterable[int]) -> Pairs:
        chosen = list(indices)
        return replace(
            self,
            sources=[self.sources[index] for index in chosen],
            targets=[self.targets[index] for index in chosen],
            lines=[self.lines[index] for index in chosen],
        )

    def describe(self) -> str:
        """How many pairs these are and where to find them, for a message."""
        return f"{len(self):,} pair{'s' * (len(self) > 1)} ({self.origin}, {describe_lines(self.lines)})"


def describe_lines(lines: Sequence[int]) -> str:
    shown = ", ".join(map(str, lines[:_LINES_SHOWN])) + (", ..." if len(lines) > _LINES_SHOWN else "")
    return f"line{'s' * (len(lines) > 1)} {shown}"


class _Stream(NamedTuple):
    rows: Iterable[tuple[int, str, str]]
    origin: str
    languages: Sequence[str | None] = (None, None)
    """What the file itself says they are."""


def read_pairs(
    data: Data,
    source: str | None = None,
    target: str | None = None,
    columns: str | None = None,
    encoding: str | None = None,
    *,
    keep_incomplete: bool = False,
) -> Pairs:
    """Read DATA. The arguments are those of `ReadOptions`. Every row that is left out is reported."""
    parts = stream_pairs(data, source, target, columns, encoding, keep_incomplete=keep_incomplete)
    return sum(parts, next(parts))


def stream_pairs(
    data: Data,
    source: str | None = None,
    target: str | None = None,
    columns: str | None = None,
    encoding: str | None = None,
    *,
    keep_incomplete: bool = False,
    for_a_model: bool = False,
) -> Iterator[Pairs]:
    """`read_pairs` in parts, of which there is at least one.

    A glossary or memory `for_a_model` may be empty, but may not be in other languages than those given.
    """
    stream = _open(data, source, target, columns, encoding, for_a_model)
    rows, direction = iter(stream.rows), None
    while (part := list(islice(rows, PAIRS_IN_A_PART))) or direction is None:
        pairs = Pairs([row[1] for row in part], [row[2] for row in part], [row[0] for row in part], stream.origin)
        pairs = (
            pairs if keep_incomplete else _complete(pairs, may_be_empty=bool(direction or (for_a_model and not part)))
        )
        direction = direction or _direction(pairs, stream.languages, source, target, columns is None, for_a_model)
        is_backwards, *languages = direction
        sides = (pairs.targets, pairs.sources) if is_backwards else (pairs.sources, pairs.targets)
        yield Pairs(*sides, pairs.lines, pairs.origin, *languages)


def as_paths(data: object) -> list[Path] | None:
    items = [data] if isinstance(data, str | os.PathLike) else data if isinstance(data, Sequence) else []
    is_files = items and all(isinstance(item, str | os.PathLike) for item in items)
    return [Path(cast(FilePath, item)) for item in items] if is_files else None


def _open(
    data: Data, source: str | None, target: str | None, columns: str | None, encoding: str | None, loosely: bool
) -> _Stream:
    match as_paths(data):
        case None:
            return _Stream(_from_python(cast(Iterable[object], data)), "the list")
        case [path] if format_suffix(path) in (".tmx", ".tbx", ".po"):
            from zhuyi.text.exchange import exchanged_pairs

            return _Stream(exchanged_pairs(path, source, target, encoding), str(path), (source, target))
        case [path]:
            return _from_table(path, columns, (source, target), encoding, loosely)
        case [first, second]:
            languages = [language_named(format_suffix(path)[1:]) for path in (first, second)]
            return _Stream(_from_aligned_files(first, second, encoding), f"{first} and {second}", languages)
        case paths:
            raise ZhuyiError(f"DATA is one table or two line-aligned text files, not {len(paths)} files.")


def _from_python(items: Iterable[object]) -> Iterator[tuple[int, str, str]]:
    for number, item in enumerate(items, 1):
        match item:
            case (str(source), str(target)):
                yield number, source.strip(), target.strip()
            case _:
                raise ZhuyiError(f"Item {number} of the data is not a pair of strings: {item!r:.80}")


def _from_table(
    path: Path, chosen: str | None, languages: tuple[str | None, str | None], encoding: str | None, loosely: bool
) -> _Stream:
    table = stream_table(path, encoding)
    head = list(islice(table, PAIRS_IN_A_PART))
    if not (loosely or any(len(row.cells) > 1 for row in head)):
        raise ZhuyiError(
            f"{path} has no pairs. Give one table with a source and a target column "
            "(between tabs, commas or semicolons), or two line-aligned text files."
        )
    columns = find_columns(head, path, chosen, languages)
    rows = ((row.line, *columns.read(row)) for row in chain(head[columns.first_row :], table))
    return _Stream(rows, str(path), list(map(header_language, columns.names)))


def _from_aligned_files(source: Path, target: Path, encoding: str | None) -> Iterator[tuple[int, str, str]]:
    counts, is_uneven, are_tables = [0, 0], False, True
    for number, lines in enumerate(zip_longest(file_lines(source, encoding), file_lines(target, encoding)), 1):
        first, second = lines
        if first is None or second is None:
            counts[first is None] = number
            is_uneven = is_uneven or bool((first or second or "").strip())
        else:
            counts, first, second = [number, number], first.strip(), second.strip()
            are_tables = are_tables and all("\t" in line for line in (first, second) if line)
            yield number, first, second
    if is_uneven:
        raise ZhuyiError(
            f"{source} has {counts[0]} lines and {target} has {counts[1]}. "
            "Each line of one must be the translation of the same line of the other."
        )
    if are_tables and min(counts):
        raise ZhuyiError(f"{source} and {target} are both tables. Give one table, or two files of plain sentences.")


def _complete(pairs: Pairs, may_be_empty: bool) -> Pairs:
    filled = [bool(source) + bool(target) for source, target in zip(pairs.sources, pairs.targets, strict=True)]
    if 2 not in filled and not may_be_empty:
        raise ZhuyiError(f"Found no pair with both a source and a target in {pairs.origin}.")
    if halves := pairs.select(index for index, sides in enumerate(filled) if sides == 1):
        log.warning(f"Left out for lack of a source or a target: {halves.describe()}.")
    return pairs.select(index for index, sides in enumerate(filled) if sides == 2)


def _direction(
    pairs: Pairs, declared: Sequence[str | None], source: str | None, target: str | None, may_swap: bool, strict: bool
) -> tuple[bool, str | None, str | None]:
    """Whether the header, the file endings or the script show that the pairs run the other way; and the languages."""
    wanted = [base_language(code) if code else "" for code in (source, target)]
    first, second = (
        base_language(code) if code else unspaced_language(texts)
        for code, texts in zip(declared, (pairs.sources, pairs.targets), strict=True)
    )
    is_backwards = (
        may_swap and (second == wanted[0] or first == wanted[1]) and first != wanted[0] and second != wanted[1]
    )
    if is_backwards:
        log.log(
            logging.DEBUG if strict else logging.WARNING,
            f"{pairs.origin}: the source language comes second, so the sides were swapped.",
        )
        first, second, declared = second, first, declared[::-1]
    for found, needed in zip(declared, wanted, strict=True):
        if strict and found and needed and base_language(found) != needed:
            raise ZhuyiError(f"{pairs.origin} has '{found}' where this translation needs '{needed}'.")
    return is_backwards, source or first, target or second
