"""`zhuyi translate`."""

import json
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from zhuyi.cli.options import (
    Encoding,
    Input,
    Json,
    Loading,
    Model,
    OptionalOutput,
    Revision,
    Searching,
    Steering,
    check_output_path,
    keywords,
    reading_lines,
    writing,
)
from zhuyi.documents.formats import document_format, read_document
from zhuyi.errors import ZhuyiError

if TYPE_CHECKING:
    from zhuyi.translating.results import Translation


def translate(
    *text: str,
    model: Model = None,
    revision: Revision = None,
    input: Input = None,
    output: OptionalOutput = None,
    source: str | None = None,
    target: str | None = None,
    encoding: Encoding = None,
    n_best: int = 1,
    scores: Annotated[bool, Parameter(negative="")] = False,
    as_json: Json = False,
    steering: Steering = None,
    search: Searching = None,
    loading: Loading = None,
) -> None:
    """Translate arguments, a file or standard input.

    Args:
        text: Texts to translate. With none and no --input, standard input is read.
        input: A text file, translated line for line; or a document: .html, .md, .srt, .vtt or .po.
        output: The file to write, in UTF-8. It appears only when it is whole.
        source: Language of the input. With no --model and no language, the text chooses between zh and en.
        target: Language of the output. zh-Hant, zh-TW and zh-HK give traditional characters.
        n_best: Print this many translations of each line, as line number, score and text between tabs.
        scores: Print the score and a tab before each translation.
        as_json: Print one JSON object for each line, with the glossary and memory entries that were used.
    """
    check_output_path(output, steering)
    kind = document_format(input) if input else None
    if kind and (n_best > 1 or scores or as_json):
        raise ZhuyiError("--n-best, --scores and --json are for plain text, not for documents.")
    options = {"encoding": encoding, **keywords(steering, search)}
    with writing(output) as writer, reading_lines(text, input, encoding) as groups:
        from zhuyi.api import load_translator
        from zhuyi.text.languages import detect_chinese_or_english

        translator = load_translator(model, source=source, target=target, revision=revision, **keywords(loading))
        translator.n_best([], n_best, **options)  # Refuses a wrong option before any input is awaited.
        if input and kind:
            writer.write(translator.translate_document(read_document(input, encoding), kind, **options).encode())
            return
        number = 0
        # A file or pipe has one direction, whatever its later lines hold. Each typed line chooses its own.
        detects_source = not (model or source or target or (input is None and sys.stdin.isatty()))
        for lines in groups:
            if detects_source and not options.get("source"):
                options["source"] = detect_chinese_or_english(lines)
            for line, found in zip(lines, translator.n_best(lines, n_best, entries=as_json, **options), strict=True):
                number += 1
                writer.writelines(f"{row}\n".encode() for row in _rows(number, line, found, n_best, scores, as_json))
            writer.flush()


def _rows(number: int, line: str, found: list[Translation], n_best: int, scores: bool, as_json: bool) -> Iterator[str]:
    if as_json:
        described = [each.as_json() for each in found]
        yield json.dumps(
            {"source": line, **described[0], **({"n_best": described} if n_best > 1 else {})}, ensure_ascii=False
        )
        return
    for text, score, _ in found:
        # A memory's entry may hold a line break, and line i must answer line i.
        text = text if "\n" in line else text.replace("\n", " ")
        yield f"{number}\t{score:.4f}\t{text}" if n_best > 1 else f"{score:.4f}\t{text}" if scores else text
