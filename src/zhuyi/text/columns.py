"""Finding the header of a table of pairs, and which two columns to read."""

import logging
import re
from pathlib import Path
from typing import NamedTuple

from zhuyi.errors import ZhuyiError
from zhuyi.text.languages import base_language, language_named
from zhuyi.text.tables import Row

log = logging.getLogger(__name__)

_ROLES = {
    **dict.fromkeys(["source", "src", "input", "original", "msgid", "原文", "源文", "源语言"], "source"),
    **dict.fromkeys(["target", "tgt", "trg", "output", "translation", "reference", "ref", "msgstr"], "target"),
    **dict.fromkeys(["译文", "譯文", "翻译", "翻譯", "目标语言"], "target"),
}
_FILLERS = {"text", "sentence", "sentences", "segment", "string", "term", "terms", "word", "术语", "術語"}
_FILLERS |= {"language", "lang", "simplified", "traditional"}
_REGION = re.compile(r"(?<=\b[a-z]{2})[-_](?:[a-z]{2}|han[st])\b")
_NUMBERING = re.compile(r"[\d\W]*|[A-Za-z]{0,4}[-_#]?\d+")
_HUMP, _CODE = re.compile(r"(?<=[a-z]{3})(?=[A-Z])"), re.compile(r"[a-z]{2,3}(?:[-_]\w+)?")
_HEADER_ROWS = 10


class Columns(NamedTuple):
    path: Path
    first_row: int  # Those before it are the title and the header.
    source: int
    target: int
    names: tuple[str, str]
    width: int | None  # The most cells that a row may have.

    def read(self, row: Row) -> tuple[str, str]:
        refuse_overlong(row, self.width, self.path)
        # A line break inside a cell is layout, not part of the sentence.
        return row.cell(self.source).replace("\n", " "), row.cell(self.target).replace("\n", " ")


def header_language(name: str) -> str | None:
    """The language that a column's name gives: `de` for "Source (de-CH)"."""
    return next(filter(None, map(language_named, _words(name))), None)


def find_columns(table: list[Row], path: Path, chosen: str | None, languages: tuple[str | None, str | None]) -> Columns:
    """`chosen` is the --columns option, and `languages` are those of the source and the target."""
    wanted = chosen_names(chosen)
    header, rows = _split_header(table, path, wanted, languages)
    if wanted:
        source, target = chosen_columns(wanted, header, table, path, 2)
    else:
        source, target = _named_columns(header, rows, languages) or _first_text_columns(rows, path)
    names = Row(0, header).cell(source), Row(0, header).cell(target)
    return Columns(path, len(table) - len(rows), source, target, names, None if wanted else usual_width(rows, header))


def chosen_names(option: str | None) -> list[str]:
    return [name.strip().lower() for name in option.split(",")] if option else []


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", _REGION.sub("", _HUMP.sub(" ", name).lower()))


def _meanings(name: str, languages: tuple[str | None, str | None]) -> frozenset[str]:
    """The roles and languages in a column's name; none if it has any other word, as a sentence would."""
    given = {base_language(code) for code in languages if code}
    words = [word for word in _words(name) if word not in _FILLERS]
    meanings = [_ROLES.get(word) or language_named(word) or (word if word in given else "") for word in words]
    return frozenset(meanings if all(meanings) and name[-1:] not in ".!?。！？" else [])


def _split_header(
    table: list[Row], path: Path, wanted: list[str], languages: tuple[str | None, str | None]
) -> tuple[list[str], list[Row]]:
    names = {name for name in wanted if not name.isdecimal()}
    for index, (line, cells) in enumerate(table[:_HEADER_ROWS]):
        # "Chinese, 中文" is a pair to learn, not a header: both its cells mean the same.
        distinct = {_meanings(cell, languages) for cell in cells} - {frozenset()}
        text_and_translation = distinct == {frozenset({"target"})} and _FILLERS & {cell.lower() for cell in cells}
        if (
            names <= {cell.lower() for cell in cells}
            if names
            else len(distinct) > 1 or text_and_translation or not line
        ):
            if index:
                log.warning(f"{path}: read what is above the header on line {line} as a title.")
            return cells, table[index + 1 :]
    return [], table


def chosen_columns(wanted: list[str], header: list[str], table: list[Row], path: Path, count: int) -> list[int]:
    width = max((len(row.cells) for row in table), default=0)
    known = {name.strip().lower(): index for index, name in enumerate(header)} | {str(n + 1): n for n in range(width)}
    columns = [known[name] for name in wanted if name in known]
    if not len(wanted) == len(set(columns)) == count:
        raise ZhuyiError(
            f"--columns takes {'two different names' if count == 2 else 'one name'} from the header of {path}, "
            f"or numbers from 1 to {width}, such as {'2,1'[: 2 * count - 1]}; not '{','.join(wanted)}'."
        )
    return columns


def usual_width(rows: list[Row], header: list[str]) -> int:
    # Two columns with a comma in most sentences must not pass for three, so the narrowest counts.
    return len(header) or min((len(row.cells) for row in rows if len(row.cells) > 1), default=2)


def refuse_overlong(row: Row, width: int | None, path: Path) -> None:
    """A separator inside a sentence would shift the rest of it into the next column."""
    if width and len(row.cells) > width and any(row.cells[width:]):
        raise ZhuyiError(
            f"{path}, line {row.line}: {len(row.cells)} cells where {width} were expected. "
            "If a sentence holds the separator, put it in quotes. If these are extra columns, "
            "give the table a header, or name the columns to read, as in --columns 1,2."
        )


def _holds_language_codes(rows: list[Row], column: int) -> bool:
    values = {row.cell(column) for row in rows[:_HEADER_ROWS]}
    return len(values) == 1 and all(_CODE.fullmatch(value) and header_language(value) for value in values)


def _named_columns(
    header: list[str], rows: list[Row], languages: tuple[str | None, str | None]
) -> tuple[int, int] | None:
    meanings = [_meanings(name, languages) for name in header]
    named = [index for index, meaning in enumerate(meanings) if meaning]
    # "Source language" may head the texts, or only their language's code.
    named = [index for index in named if not ("lang" in header[index].lower() and _holds_language_codes(rows, index))]
    if len(named) < 2:
        return None

    def find(role: str, language: str | None) -> int | None:
        exact = (index for index in named if header[index].lower() == (language or "").lower())
        by_language = (index for index in named if base_language(language or "") in meanings[index])
        by_role = (index for index in named if role in meanings[index])
        return next((index for found in (exact, by_language, by_role) for index in found), None)

    source, target = find("source", languages[0]), find("target", languages[1])
    if source is None or source == target:
        source = next(index for index in named if index != target)
    return source, next(index for index in named if index != source) if target is None else target


def _first_text_columns(rows: list[Row], path: Path) -> tuple[int, int]:
    full = [row.cells for row in rows if len(row.cells) > 1]
    width = max(map(len, full), default=2)
    text = [n for n in range(width) if not all(_NUMBERING.fullmatch(cells[n]) for cells in full if n < len(cells))]
    source, target, *others = text if len(text) > 1 else (0, 1)
    if others:
        log.warning(f"{path}: read columns {source + 1} and {target + 1} of {width}. --columns chooses others.")
    return source, target
