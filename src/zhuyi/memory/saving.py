"""Adding an entry to a person's own glossary or memory file, in the form that the file has."""

import codecs
import csv
import io
import json
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polib
import webencodings
from filelock import FileLock
from lxml import etree

from zhuyi.errors import ZhuyiError
from zhuyi.files import write_atomically
from zhuyi.memory.glossary import Glossary
from zhuyi.memory.store import Memory
from zhuyi.text.columns import find_columns
from zhuyi.text.exchange import XML_LANG, catalogue_text, parse_catalogue
from zhuyi.text.language_codes import match_language
from zhuyi.text.reading import file_lines, format_suffix, is_packed, read_text
from zhuyi.text.sheets import is_formula
from zhuyi.text.tables import LINES_TO_JUDGE, Row, dialect, read_table

Reading = tuple[str | None, str | None, str | None]
"""The source language, the target language and the encoding."""
_LOCK_TIMEOUT_SECONDS = 60
_MARKS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
_EMPTY_XML = {
    ".tmx": b'<tmx version="1.4"><header creationtool="zhuyi" creationtoolversion="1" segtype="sentence" o-tmf="zhuyi"'
    b' adminlang="en" srclang="*all*" datatype="plaintext"/><body/></tmx>',
    ".tbx": b'<martif type="TBX" xml:lang="en"><martifHeader><fileDesc><sourceDesc><p>zhuyi</p></sourceDesc></fileDesc>'
    b"</martifHeader><text><body/></text></martif>",
}


def save_entry(kind: type[Glossary] | type[Memory], path: Path, source: str, target: str, reading: Reading) -> None:
    """The file is replaced only by one that reads as it did plus this entry, and only if nobody else changed it."""
    real_path = path.resolve()
    real_path.parent.mkdir(parents=True, exist_ok=True)
    # Two servers may share the file, and each would otherwise replace the other's addition.
    with FileLock(real_path.with_name(f".{real_path.name}.lock"), timeout=_LOCK_TIMEOUT_SECONDS):
        _add_entry(kind, path, source, target, reading)


def _add_entry(kind: type[Glossary] | type[Memory], path: Path, source: str, target: str, reading: Reading) -> None:
    source, target = " ".join(source.split()), " ".join(target.split()) or source.strip()
    if is_packed(path):
        raise ZhuyiError(f"{path.name} is packed, so it cannot be edited. Unpack it first.")
    before = _content(path)
    wanted = kind.read(path, *reading) if before else kind()
    wanted[source] = target
    add = _ADDERS.get(format_suffix(path), _add_line)
    with TemporaryDirectory() as folder:
        # The file may run the other way, and only reading it back tells.
        for is_backwards in (False, True):
            try:
                (trial := Path(folder, path.name)).write_bytes(
                    content := add(path, before, source, target, reading, is_backwards)
                )
                if kind.read(trial, *reading) == wanted:
                    break
            except ZhuyiError, ValueError:
                continue
        else:
            raise ZhuyiError(
                f"This entry cannot be written in the form or the encoding of {path.name}, which is unchanged."
            )
    if _content(path) != before:
        raise ZhuyiError(f"{path.name} was just changed by another program, and that change stands. Try again.")
    write_atomically(path, content)


def _content(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""


def _cells(path: Path, table: list[Row], pair: tuple[str, str], reading: Reading, is_backwards: bool) -> list[str]:
    columns = find_columns(table, path, None, reading[:2])
    cells = [""] * max(columns.width or 0, columns.source + 1, columns.target + 1)
    cells[columns.source], cells[columns.target] = pair[::-1] if is_backwards else pair
    return cells


def _add_line(path: Path, before: bytes, source: str, target: str, reading: Reading, is_backwards: bool) -> bytes:
    text, table = (read_text(path, reading[2]), read_table(path, reading[2])) if before else ("", [])
    cells, line = _cells(path, table, (source, target), reading, is_backwards), io.StringIO()
    if format_suffix(path) in (".jsonl", ".ndjson"):
        record = dict(zip(table[0].cells, cells, strict=True)) if table and not table[0].line else cells
        line.write(json.dumps(record, ensure_ascii=False))
    else:
        # After a space a spreadsheet sees no formula, and the reader drops the space again.
        cells = [f" {cell}" if is_formula(cell) else cell for cell in cells]
        separator, has_quoting = dialect(
            list(islice(file_lines(path, reading[2]), LINES_TO_JUDGE)) if before else [], path
        )
        if has_quoting:
            csv.writer(line, delimiter=separator, lineterminator="").writerow(cells)
        else:
            line.write(separator.join(cells))
    newline = "\r\n" if "\r\n" in text else "\n"
    added = newline * (bool(text) and not text.endswith("\n")) + line.getvalue() + newline
    marked = next((encoding for mark, encoding in _MARKS.items() if before.startswith(mark)), None)
    is_utf8 = not reading[2] or before == text.encode()
    return before + added.encode(marked or ("utf-8" if is_utf8 else webencodings.lookup(reading[2]).codec_info.name))


def _add_row(path: Path, before: bytes, source: str, target: str, reading: Reading, is_backwards: bool) -> bytes:
    import openpyxl

    table, book = (
        (read_table(path), openpyxl.load_workbook(io.BytesIO(before), rich_text=True))
        if before
        else ([], openpyxl.Workbook())
    )
    sheet = next((each for each in book.worksheets if any(map(any, each.values))), book.worksheets[0])
    for column, text in enumerate(_cells(path, table, (source, target), reading, is_backwards), 1):
        if text:
            sheet.cell(table[-1].line + 1 if table else 1, column, text).data_type = "s"
    book.save(content := io.BytesIO())
    return content.getvalue()


def _add_message(path: Path, before: bytes, source: str, target: str, reading: Reading, is_backwards: bool) -> bytes:
    catalogue = parse_catalogue(catalogue_text(path, reading[2]) if before else "", str(path))
    catalogue.metadata["Content-Type"] = "text/plain; charset=UTF-8"
    message, translation = (target, source) if is_backwards else (source, target)
    if not (
        same := [entry for entry in catalogue if entry.msgid == message and not (entry.obsolete or entry.msgid_plural)]
    ):
        catalogue.append(polib.POEntry(msgid=message, msgstr=translation))
    for entry in same:
        entry.msgstr, entry.flags = translation, [flag for flag in entry.flags if flag != "fuzzy"]
    return str(catalogue).encode()


def _add_element(path: Path, before: bytes, source: str, target: str, reading: Reading, _: bool) -> bytes:
    parser = etree.XMLParser(resolve_entities=False, no_network=True)
    tree: Any = etree.parse(io.BytesIO(before or _EMPTY_XML[format_suffix(path)]), parser)
    if (body := tree.find(".//{*}body")) is None or not (reading[0] and reading[1]):
        raise ValueError("there is no body, or no name for the languages")
    codes = {code for element in body.iter("{*}*") if (code := element.get(XML_LANG) or element.get("lang"))}
    root = etree.QName(tree.getroot())
    names = {"tmx": "tu tuv seg", "martif": "termEntry langSet tig term", "tbx": "conceptEntry langSec termSec term"}
    outer, per_language, *inner = (etree.QName(root.namespace, name) for name in names[root.localname].split())
    (entry := etree.SubElement(body, outer)).tail = "\n"
    for language, text in ((reading[0], source), (reading[1], target)):
        element = etree.SubElement(entry, per_language, {XML_LANG: match_language(language, codes) or language})
        for name in inner:
            element = etree.SubElement(element, name)
        element.text = text
    return etree.tostring(tree, encoding=tree.docinfo.encoding, xml_declaration=True)


_ADDERS: dict[str, Callable[[Path, bytes, str, str, Reading, bool], bytes]] = {
    ".xlsx": _add_row,
    ".po": _add_message,
    ".tmx": _add_element,
    ".tbx": _add_element,
}
