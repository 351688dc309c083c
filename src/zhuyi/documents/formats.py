"""Which files are documents."""

from pathlib import Path
from typing import Literal

from zhuyi.text.reading import format_suffix, read_text

Format = Literal["html", "markdown", "srt", "vtt", "po"]
LONGEST_DOCUMENT = 20_000_000

_BY_SUFFIX: dict[str, Format] = {
    **dict.fromkeys((".html", ".htm", ".xhtml"), "html"),
    **dict.fromkeys((".md", ".markdown"), "markdown"),
    **dict.fromkeys((".po", ".pot"), "po"),
    ".srt": "srt",
    ".vtt": "vtt",
}


def document_format(path: Path) -> Format | None:
    return _BY_SUFFIX.get(format_suffix(path))


def read_document(path: Path, encoding: str | None) -> str:
    from zhuyi.text.exchange import catalogue_text

    return (catalogue_text if document_format(path) == "po" else read_text)(path, encoding)
