"""The one reader of tables: separated text, JSON Lines and xlsx, as people save them."""

import csv
import json
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from zhuyi.errors import ZhuyiError
from zhuyi.text.reading import LONGEST_LINE, file_lines, format_suffix, refuse_bomb

_RARE_IN_SENTENCES = "\t|"
_QUOTED = re.compile(r'(?:^|(?<=[,;])) *"(?:[^"]|"")*"(?=[,;]|$)', re.MULTILINE)
_SAMPLE_LINES, LINES_TO_JUDGE = 200, 200_000


class Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def read_table(path: Path, encoding: str | None = None) -> list[Row]:
    return list(stream_table(path, encoding))


def stream_table(path: Path, encoding: str | None = None) -> Iterator[Row]:
    """The rows that hold anything, with no white space around cells and no empty cells at the end."""
    for line, raw in raw_rows(path, encoding):
        cells = [cell.strip() for cell in raw]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield Row(line, cells)


def raw_rows(path: Path, encoding: str | None = None) -> Iterable[Row]:
    if (suffix := format_suffix(path)) == ".xlsx":
        return _sheet_rows(path)
    rest = file_lines(path, encoding)
    head = list(islice(rest, LINES_TO_JUDGE))
    if len(head) == 1:
        head = head[0].split("\r")  # Excel's "CSV (Macintosh)".
    if suffix in (".jsonl", ".ndjson"):
        return _json_rows(chain(head, rest), path)
    separator, has_quoting = dialect(head, path)
    return (
        _quoted_rows(chain(head, rest), separator, path) if has_quoting else _literal_rows(chain(head, rest), separator)
    )


def dialect(lines: list[str], path: Path) -> tuple[str, bool]:
    """The separator, and whether quotation marks enclose cells."""
    sample = list(islice((line for line in lines if line.strip()), _SAMPLE_LINES))
    by_name = "," if format_suffix(path) == ".csv" else "\t"
    shares = {each: _share_of_rows_split(sample, each) for each in _RARE_IN_SENTENCES + ";,"}
    # Sentences hold commas and semicolons too, so of those two the one that splits more rows wins.
    candidates = (*_RARE_IN_SENTENCES, max(";,", key=shares.__getitem__))
    # In a short list, or one with many rows of a single cell, none splits most rows.
    likeliest = by_name if shares[by_name] else next((each for each in "\t,;" if shares[each]), by_name)
    separator = next((each for each in candidates if shares[each] > 0.5), likeliest)
    if separator not in _RARE_IN_SENTENCES or not any('"' in line for line in lines):
        return separator, separator not in _RARE_IN_SENTENCES
    try:
        quoted = list(_quoted_rows(lines, separator, path))
    except ZhuyiError:
        return separator, False
    return separator, _quotes_are_syntax(list(_literal_rows(lines, separator)), quoted, separator)


def _literal_rows(lines: Iterable[str], separator: str) -> Iterator[Row]:
    return (Row(number, line.split(separator)) for number, line in enumerate(lines, 1))


def _share_of_rows_split(sample: list[str], separator: str) -> float:
    if separator in _RARE_IN_SENTENCES:
        split = [separator in line for line in sample]
    else:
        # Quoted cells may hold the other separator, or run over several lines.
        split = [separator in line for line in _QUOTED.sub("", "\n".join(sample)).split("\n")]
    return sum(split) / max(1, len(split))


def _quoted_rows(lines: Iterable[str], separator: str, path: Path) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
    reader = csv.reader((line + "\n" for line in lines), delimiter=separator, strict=True, skipinitialspace=True)
    first_line = 1
    try:
        for cells in reader:
            yield Row(first_line, cells)
            first_line = reader.line_num + 1
    except csv.Error as error:
        raise ZhuyiError(
            f"{path}, line {first_line}: cannot be read as CSV ({error}). "
            'A cell that starts with " must end with one, and each " inside it must be doubled.'
        ) from None


def _quotes_are_syntax(literal: list[Row], quoted: list[Row], separator: str) -> bool:
    """Between tabs, a quotation mark is part of a sentence, unless a spreadsheet put it there."""
    cells = [cell for row in quoted for cell in row.cells]
    if any("\n" in cell and separator in cell for cell in cells):
        return False  # An open quotation swallowed the rows after it.
    if any("\n" in cell or separator in cell for cell in cells):
        return True
    raw = [cell for row in literal for cell in row.cells if cell]
    marked = [cell for cell in raw if '"' in cell]
    if not all(cell.startswith('"') for cell in marked):
        return False
    # A spreadsheet quotes every cell, or those with a quotation mark or a comma in them.
    every_cell = len(marked) >= len(raw) - 2 and len(marked) > 2
    has_bare_comma = any("," in cell and '"' not in cell for cell in raw)
    return every_cell or all('""' in cell or ("," in cell and not has_bare_comma) for cell in marked)


def _json_rows(lines: Iterable[str], path: Path) -> Iterator[Row]:
    """Objects give a header of their keys. Hugging Face's sets nest them under "translation"."""
    header: list[str] = []
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
            if isinstance(record, dict):
                record = record["translation"] if isinstance(record.get("translation"), dict) else record
                if not header:
                    yield Row(0, header := list(record))
                record = [record.get(key) for key in header]
            if not isinstance(record, list):
                raise ValueError("it is neither an object nor a list")
            cells = [_as_text(value).encode().decode() for value in record]  # Refuses half a surrogate pair.
        except (ValueError, RecursionError) as error:
            raise ZhuyiError(f"{path}, line {number}: not a row of JSON Lines: {error}") from None
        yield Row(number, cells)


def _sheet_rows(path: Path) -> list[Row]:
    import openpyxl

    try:
        with path.open("rb") as stream, warnings.catch_warnings(action="ignore"):  # About styles, which are not read.
            refuse_bomb(
                str(path), path.stat().st_size, sum(each.file_size for each in zipfile.ZipFile(stream).filelist)
            )
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
            sheets = []
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # Some programs state a size that is too small.
                rows = [
                    Row(n, list(map(_as_text, values)))
                    for n, values in enumerate(sheet.values, 1)
                    if values.count(None) < len(values)
                ]
                sheets += [rows] if rows else []
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise ZhuyiError(f"{path} is not an xlsx workbook: {error}") from None
    if len(sheets) > 1:
        raise ZhuyiError(f"{path} has {len(sheets)} sheets with data. Save the one to read as a file of its own.")
    return sheets[0] if sheets else []


def _as_text(value: object) -> str:
    return "" if value is None else str(value)
