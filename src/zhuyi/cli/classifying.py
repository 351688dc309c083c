"""`zhuyi classify`."""

import json
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from zhuyi.cli.options import Encoding, Input, Json, Lexicon, OptionalOutput, check_output_path, reading_lines, writing
from zhuyi.text.labelled import TextTable, read_text_table
from zhuyi.text.reading import format_suffix
from zhuyi.text.sheets import TABLE_FORMATS, Cell, write_table

if TYPE_CHECKING:
    from zhuyi.classifying.verdicts import Classification

_ADDED = ("label", "confidence", "deciding_words")


def classify(
    *text: str,
    model: Annotated[str | None, Parameter(alias="-m")] = None,
    lexicon: Lexicon = None,
    input: Input = None,
    output: OptionalOutput = None,
    columns: str | None = None,
    encoding: Encoding = None,
    as_json: Json = False,
    device: str = "auto",
) -> None:
    """Label texts, and say which words decided. Needs -m, --lexicon or both.

    Args:
        text: Texts to label. With none and no --input, standard input is read, a text on each line.
        model: The folder of a trained classifier.
        input: A table (.csv, .tsv, .xlsx, .jsonl), or a file with a text on each line.
        output: The file to write. A table keeps its columns, and gains label, confidence and deciding_words.
        columns: The table's column of texts, by name or by number from 1.
        as_json: Print one JSON object for each text.
        device: auto, cpu, cuda, cuda:N or mps.
    """
    check_output_path(output, None, lexicon)
    with writing(output) as writer, reading_lines(text, input, encoding) as groups:
        from zhuyi.api import load_classifier

        classifier = load_classifier(model, lexicon=lexicon, encoding=encoding, device=device)
        suffix = next((each for path in (output, input) if (each := _table_format(path))), None)
        table = None
        if input and _table_format(input):
            table = read_text_table(input, columns, encoding)
        elif suffix and not as_json:
            table = TextTable(["text"], [[line] for line in chain.from_iterable(groups)], 0)
        if table and suffix and not as_json:
            taken = {name.lower() for name in table.header}
            added = [f"predicted_{name}" if name in taken else name for name in _ADDED]
            results = map(_cells, classifier.classify(table.texts))
            rows: Iterator[list[Cell]] = ([*row, *result] for row, result in zip(table.rows, results, strict=True))
            write_table(
                writer, suffix if output else suffix.replace("xlsx", "csv"), table.header and table.header + added, rows
            )
            return
        for lines in [table.texts] if table else groups:
            writer.writelines(f"{row}\n".encode() for row in _rows(lines, classifier.classify(lines), as_json))
            writer.flush()


def _table_format(path: Path | None) -> str | None:
    return suffix if path and (suffix := format_suffix(path)) in TABLE_FORMATS else None


def _cells(result: Classification) -> tuple[str, float, str]:
    return result.label, round(result.confidence, 4), "; ".join(" ".join(word.text.split()) for word in result.words)


def _rows(texts: list[str], results: list[Classification], as_json: bool) -> Iterator[str]:
    for text, result in zip(texts, results, strict=True):
        if as_json:
            yield json.dumps({"text": text, **result.as_json()}, ensure_ascii=False)
        else:
            yield "{}\t{:.4f}\t{}".format(*_cells(result)) if result.label else ""
