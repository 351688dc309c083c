"""Tables of texts: with labels to learn from, or with other columns to keep."""

import logging
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, cast

from zhuyi.errors import ZhuyiError
from zhuyi.text.columns import chosen_columns, chosen_names, refuse_overlong, usual_width
from zhuyi.text.languages import fold_width
from zhuyi.text.pairs import Data, as_paths, describe_lines, read_pairs
from zhuyi.text.tables import Row, raw_rows, read_table

log = logging.getLogger(__name__)

_TEXT_NAMES = re.compile(
    r"(?:\w+[ _])?(?:text|review|sentence|comment|content|body|message|tweet|feedback)s?(?:[ _](?:text|body|content))?"
    r"|文本|正文|句子|(?:评论|評論|评价|評價)?(?:内容|內容)|评论|評論|评价|評價"
)
_LABEL_NAMES = re.compile(
    r"labels?|sentiment|polarity|class|category|target|rating|stars|标签|標籤|类别|類別|分类|分類|情感|评分|評分"
)
_HEADER_ROWS, _ROWS_TO_JUDGE = 10, 1000


class Labelled(NamedTuple):
    texts: list[str]
    labels: list[str]


def read_labelled(data: Data, columns: str | None = None, encoding: str | None = None) -> Labelled:
    """From one table, a file of texts and one of labels, or (text, label) pairs. Rows left out are reported."""
    match as_paths(data):
        case [path]:
            rows = _labelled_rows(path, columns, encoding)
        case paths:
            given = data if paths else ((text, str(label)) for text, label in cast(Iterable[tuple[str, object]], data))
            pairs = read_pairs(given, encoding=encoding)
            rows = list(zip(pairs.sources, pairs.targets, strict=True))
    # Positive and positive are one label, spelled as it most often is.
    counts = Counter(label for _, label in rows).most_common()
    usual = {_plain(label): label for label, _ in reversed(counts)}
    spellings = {label: usual[_plain(label)] for label, _ in counts}
    return Labelled([text for text, _ in rows], [spellings[label] for _, label in rows])


def _plain(label: str) -> str:
    return fold_width(label).casefold().rstrip(".。")


def _labelled_rows(path: Path, columns: str | None, encoding: str | None) -> list[tuple[str, str]]:
    table, wanted = read_table(path, encoding), chosen_names(columns)
    if not any(len(row.cells) > 1 for row in table):
        raise ZhuyiError(f"{path} has no labels. Give a table with a column of texts and a column of labels.")
    start = _header_end(table, wanted, path)
    header, rows = table[start - 1].cells if start else [], table[start:]
    if wanted:
        text, label = chosen_columns(wanted, header, table, path, 2)
    else:
        width = usual_width(rows, header)
        for row in rows:
            refuse_overlong(row, width, path)
        text = _text_column(header, rows)
        label = _label_column(header, rows, text, width, path)
    # A header of unknown names shows by a label that no other row has.
    if (
        not header
        and len(rows) > _HEADER_ROWS
        and len(set(labels := [row.cell(label) for row in rows])) < len(rows) / 4
    ):
        first = next(index for index, each in enumerate(labels) if each)
        if labels.count(labels[first]) == 1:
            log.warning(f"{path}: read line {rows[first].line} as the header.")
            rows = rows[first + 1 :]
    if halves := [row.line for row in rows if bool(row.cell(text)) != bool(row.cell(label))]:
        log.warning(f"Left out for lack of a text or a label: {len(halves):,} of {path}, {describe_lines(halves)}.")
    if not (whole := [(row.cell(text), row.cell(label)) for row in rows if row.cell(text) and row.cell(label)]):
        raise ZhuyiError(f"Found no row with both a text and a label in {path}.")
    return whole


class TextTable(NamedTuple):
    header: list[str]
    rows: list[list[str]]
    """Every row below the header, empty ones too, all of one width."""
    column: int

    @property
    def texts(self) -> list[str]:
        return [row[self.column] for row in self.rows]


def read_text_table(path: Path, column: str | None, encoding: str | None) -> TextTable:
    every, wanted = list(raw_rows(path, encoding)), chosen_names(column)
    filled = [row for row in every if "".join(row.cells).strip()]
    start = _header_end(filled, wanted, path)
    header = filled[start - 1].cells if start else []
    rows = [row for row in every if row.line > filled[start - 1].line] if start else every
    if wanted:
        (chosen,) = chosen_columns(wanted, header, filled, path, 1)
    else:
        chosen, usual = (
            _text_column(header, filled[start:]),
            len(header) or min((len(row.cells) for row in filled), default=1),
        )
        for row in rows:
            refuse_overlong(row, usual, path)
    width = max([1, len(header), *(len(row.cells) for row in rows)])
    padded = [[*cells, *[""] * (width - len(cells))] for cells in (header, *(row.cells for row in rows))]
    return TextTable(padded[0] if header else [], padded[1:], chosen)


def _header_end(table: list[Row], wanted: list[str], path: Path) -> int:
    """How many rows the title and the header take; 0 if there is no header."""
    names = {name for name in wanted if not name.isdecimal()}
    for index, row in enumerate(table[:_HEADER_ROWS]):
        cells = {cell.strip().lower() for cell in row.cells} - {""}
        is_title = len(cells) == 1 and any(len(later.cells) > 1 for later in table[index + 1 : _HEADER_ROWS])
        known = [cell for cell in cells if _TEXT_NAMES.fullmatch(cell) or _LABEL_NAMES.fullmatch(cell)]
        is_header = known and not is_title and all(len(cell) < 40 and cell[-1] not in ".!。！" for cell in cells)
        if row.line == 0 or (names <= cells if names else is_header):
            if index:
                log.warning(f"{path}: read what is above the header on line {row.line} as a title.")
            return index + 1
        if len(cells) > 1 and not names:
            break
    return 0


def _text_column(header: list[str], rows: list[Row]) -> int:
    """The longest of the columns that are named as text, or of all."""
    named = [index for index, name in enumerate(header) if _TEXT_NAMES.fullmatch(name.strip().lower())]
    sample = rows[:_ROWS_TO_JUDGE]
    every = range(max((len(row.cells) for row in sample), default=1) or 1)
    if len(named) == 1:
        return named[0]

    def variety(column: int) -> int:
        return sum(sum(map(str.isalpha, cell)) for cell in {row.cell(column) for row in sample})

    return max(named or every, key=variety)


def _label_column(header: list[str], rows: list[Row], text: int, width: int, path: Path) -> int:
    others = [column for column in range(width) if column != text]
    names = [name.lower() for name in header]
    named = [column for column in others if header and _LABEL_NAMES.fullmatch(names[column])]
    repeating = [column for column in others if len({row.cell(column) for row in rows}) <= len(rows) / 2]
    for found in ([column for column in named if names[column].startswith("label")], named or repeating or others):
        if len(found) == 1:
            return found[0]
    raise ZhuyiError(f"Cannot tell which column of {path} has the labels. Name text and label, as in --columns 2,1.")
