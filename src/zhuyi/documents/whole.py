"""Translating documents of any format, given as text."""

from collections.abc import Callable, Iterator, Sequence

from zhuyi.documents.catalogues import translate_catalogue
from zhuyi.documents.hypertext import read_html
from zhuyi.documents.markdown import read_markdown
from zhuyi.documents.rendering import extract_run_texts, render
from zhuyi.documents.runs import Part
from zhuyi.documents.subtitles import read_subtitles
from zhuyi.errors import ZhuyiError
from zhuyi.text.exchange import parse_catalogue
from zhuyi.translating.job import Job

_READERS: dict[str, Callable[[str, str | None], list[Part]]] = {
    "html": read_html,
    "markdown": read_markdown,
    "srt": lambda source, _: read_subtitles(source, has_entities=False),
    "vtt": lambda source, _: read_subtitles(source, has_entities=True),
}


def extract_texts(documents: Sequence[str], kind: str) -> Iterator[str]:
    """Yield the documents' prose without markup and code. A document is parsed only once its prose is needed."""
    for source in _prepare_sources(documents, kind):
        if kind == "po":
            yield from (entry.msgid for entry in parse_catalogue(source, "The document"))
        else:
            yield from extract_run_texts(_READERS[kind](source, None))


def translate_documents(job: Job, documents: Sequence[str], kind: str) -> list[str]:
    sources = _prepare_sources(documents, kind)
    language = job.direction.target
    if kind == "po":
        found = [
            translate_catalogue(source, lambda texts: [best.text for (best,) in job.translate(texts)], language)
            for source in sources
        ]
    else:
        found = render([_READERS[kind](source, language) for source in sources], job)
    return [
        text.replace("\n", "\r\n") if "\r\n" in document else text
        for text, document in zip(found, documents, strict=True)
    ]


def _prepare_sources(documents: Sequence[str], kind: str) -> list[str]:
    if kind not in (*_READERS, "po"):
        raise ZhuyiError(f"The formats of documents are {', '.join(_READERS)} and po; not '{kind}'.")
    return [document.replace("\r\n", "\n") for document in documents]
