"""Writing a table that a spreadsheet will open. Text stays text: no cell becomes a formula."""

import csv
import io
import json
import re
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import BinaryIO

TABLE_FORMATS = (".csv", ".tsv", ".xlsx", ".jsonl")
# A number or "- a dash" is harmless, and is left as it is.
_FORMULA = re.compile(r"\s*(?:[=@]|[-+](?![\d.,]*$)(?:.*(?:\w\(|\||\w!\w)|[-+*/^\d\s().]*\d\)*$))", re.DOTALL)
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f]")
Cell = str | float


def is_formula(cell: Cell) -> bool:
    return isinstance(cell, str) and bool(_FORMULA.match(cell))


def write_table(stream: BinaryIO, suffix: str, header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    """In UTF-8. `suffix` is one of `TABLE_FORMATS`, and `header` may be empty for all but JSON Lines."""
    every_row = chain([header] if header else [], rows)
    if suffix == ".xlsx":
        return _write_workbook(stream, every_row)
    text = io.TextIOWrapper(stream, "utf-8", newline="")
    if suffix == ".jsonl":
        records = (dict(zip(header, row, strict=True)) if header else row for row in rows)
        text.writelines(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
    else:
        writer = csv.writer(text, delimiter="," if suffix == ".csv" else "\t")
        writer.writerows([f"'{cell}" if is_formula(cell) else cell for cell in row] for row in every_row)
    text.detach()
    return None


def _write_workbook(stream: BinaryIO, rows: Iterable[Sequence[Cell]]) -> None:
    import openpyxl
    from openpyxl.cell import WriteOnlyCell

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in rows:
        cells = [WriteOnlyCell(sheet, _NOT_IN_XML.sub(" ", each) if isinstance(each, str) else each) for each in row]
        for cell in cells:
            cell.data_type = "s" if isinstance(cell.value, str) else "n"
        sheet.append(cells)
    book.save(stream)
