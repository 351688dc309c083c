"""What `zhuyi.load` gives for a translation model."""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import batched, tee
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack, overload

from zhuyi.alignment.links import Link, alignments
from zhuyi.decoding.engine import Engine
from zhuyi.documents.formats import LONGEST_DOCUMENT, Format
from zhuyi.errors import MissingLanguageError, ZhuyiError
from zhuyi.explaining.explanation import Explanation
from zhuyi.explaining.trace import LayerChoice
from zhuyi.explaining.translators import trace_translation
from zhuyi.memory.glossary import Glossary
from zhuyi.memory.store import Memory
from zhuyi.models.config import SearchOptions, parse
from zhuyi.models.model import Model, TranslationNetwork
from zhuyi.text.following import current
from zhuyi.text.pairs import Data, FilePath, read_pairs
from zhuyi.text.reading import checked_texts
from zhuyi.text.scoring import Scores, score_translations
from zhuyi.text.vocabulary import Direction, Vocabulary
from zhuyi.translating.job import Job
from zhuyi.translating.results import Translation

Language = str | None
_TEXTS_IN_A_JOB = 10_000


class Options(TypedDict, total=False):
    """The keywords of every method that translates."""

    source: Language
    """Overrides the language given at loading. A model with a single one only checks it."""
    target: Language
    glossary: FilePath | Mapping[str, str | None] | None
    """For this call, in place of `Translator.glossary`. A file is read again whenever it has changed."""
    memory: FilePath | Mapping[str, str] | Iterable[tuple[str, str]] | None
    """For this call, in place of `Translator.memory`."""
    encoding: str | None
    """Of the files that are not in UTF-8."""
    beam: int
    length_penalty: float | None
    protect: bool


class Translator:
    """`glossary` and `memory` start empty. They are edited like dictionaries, and an edit counts at once."""

    def __init__(
        self,
        model: Model,
        name: str = "model",
        *,
        approximate: bool = False,
        source: Language = None,
        target: Language = None,
    ) -> None:
        if source or target:
            with suppress(MissingLanguageError):  # Each call may still name the other side.
                model.direction(source, target)
        self.source = source or model.config.source
        self.target = target or model.config.target
        self.model = model
        self.name = name
        self.engine = Engine(model, approximate)
        self.glossary = Glossary()
        self.memory = Memory()

    @property
    def network(self) -> TranslationNetwork:
        """The PyTorch module, for `zhuyi.record`."""
        return self.model.network

    @property
    def tokenizer(self) -> Vocabulary:
        return self.model.tokenizer

    def __repr__(self) -> str:
        config = self.model.config
        languages = f"{self.source or '?'} to {self.target or '?'}"
        return f"<Translator {languages}, {config.family or config.network.arch}, on {self.model.device}>"

    @overload
    def translate(self, text: str, **options: Unpack[Options]) -> str: ...  # type: ignore[overload-overlap]
    @overload
    def translate(self, text: Iterable[str], **options: Unpack[Options]) -> list[str]: ...
    def translate(self, text: str | Iterable[str], **options: Unpack[Options]) -> str | list[str]:
        """The translation of a text, or of each of several, in order."""
        found = self._find(text, 1, options, reports=False)
        return found[0][0].text if isinstance(text, str) else [best.text for (best,) in found]

    @overload
    def n_best(self, text: str, n: int, *, entries: bool = True, **options: Unpack[Options]) -> list[Translation]: ...  # type: ignore[overload-overlap]
    @overload
    def n_best(
        self, text: Iterable[str], n: int, *, entries: bool = True, **options: Unpack[Options]
    ) -> list[list[Translation]]: ...
    def n_best(
        self, text: str | Iterable[str], n: int, *, entries: bool = True, **options: Unpack[Options]
    ) -> list[Translation] | list[list[Translation]]:
        """Up to `n` different translations with their scores, best first. The beam widens to `n`.

        Each has the `entries` of the glossary and the memory that shaped it. Without them it is a little faster.
        """
        found = self._find(text, n, options, reports=entries)
        return found[0] if isinstance(text, str) else found

    @overload
    def translate_document(self, content: str, format: Format, **options: Unpack[Options]) -> str: ...  # type: ignore[overload-overlap]
    @overload
    def translate_document(self, content: Iterable[str], format: Format, **options: Unpack[Options]) -> list[str]: ...
    def translate_document(
        self, content: str | Iterable[str], format: Format, **options: Unpack[Options]
    ) -> str | list[str]:
        """A document's text with its words translated, and its markup, timing or comments kept."""
        from zhuyi.documents.whole import extract_texts, translate_documents

        documents = list(checked_texts(content, LONGEST_DOCUMENT))
        job = self._job(1, options | {"protect": True}, False, extract_texts(documents, format))
        found = translate_documents(job, documents, format)
        return found[0] if isinstance(content, str) else found

    def evaluate(self, data: Data, *, columns: str | None = None, **options: Unpack[Options]) -> Scores:
        """sacreBLEU's cased BLEU and chrF on a table, two line-aligned files or a list of pairs."""
        translator = self._select_translator(options.get("source"), options.get("target"))
        source = options.get("source") or translator.source
        target = options.get("target") or translator.target
        pairs = read_pairs(data, source, target, columns, options.get("encoding"))
        options |= {"source": pairs.source_language, "target": pairs.target_language}
        return score_translations(self.translate(pairs.sources, **options), pairs.targets, pairs.target_language)

    @overload
    def align(self, text: str, translation: str, *, source: Language = None, target: Language = None) -> list[Link]: ...  # type: ignore[overload-overlap]
    @overload
    def align(
        self, text: Iterable[str], translation: Iterable[str], *, source: Language = None, target: Language = None
    ) -> list[list[Link]]: ...
    def align(
        self,
        text: str | Iterable[str],
        translation: str | Iterable[str],
        *,
        source: Language = None,
        target: Language = None,
    ) -> list[Link] | list[list[Link]]:
        """(i, j) where word i of a text and word j of its translation answer each other, from 0.

        Words are counted between spaces, and Chinese without spaces by character.
        """
        texts, translations = (list(checked_texts(side)) for side in (text, translation))
        if len(texts) != len(translations):
            raise ZhuyiError(f"There are {len(texts)} texts and {len(translations)} translations.")
        translator = self._select_translator(source, target, texts)
        translator.engine.note_call()
        found = alignments(translator.engine, translator._resolve_direction(source, target), texts, translations)
        links = [alignment.links for alignment in found]
        return links[0] if isinstance(text, str) else links

    def explain(
        self, text: str, *, layers: LayerChoice = None, lang: str = "en", **options: Unpack[Options]
    ) -> Explanation:
        """The attention behind the translation of `text`. `lang`, en or zh, is that of the page."""
        text = next(checked_texts(text))
        name = self._select_translator(options.get("source"), options.get("target"), [text]).name
        return Explanation(trace_translation(self._job(1, options, True, [text]), text, name, layers), lang)

    def export(self, folder: FilePath, *, to: Literal["ctranslate2", "huggingface"]) -> None:
        """Write the model into a new folder in another library's format."""
        from zhuyi.export.writing import export_model

        export_model(self.model, Path(folder), to)

    def _select_translator(self, source: Language, target: Language, texts: Iterable[str] = ()) -> Translator:
        """Return the translator whose model serves a call with these languages and texts."""
        return self

    def _resolve_direction(self, source: Language, target: Language) -> Direction:
        return self.model.direction(source or self.source, target or self.target)

    def _find(self, text: str | Iterable[str], n: int, options: Options, reports: bool) -> list[list[Translation]]:
        texts, sample = tee(checked_texts(text))
        job = self._job(n, options, reports, sample)
        del sample  # It would hold on to every text that `texts` has yielded.
        found = []
        for batch in batched(texts, _TEXTS_IN_A_JOB, strict=False):
            found += job.translate(batch)
            job.forget()
        return found

    def _job(self, n: int, options: Options, reports: bool, texts: Iterable[str]) -> Job:
        search: dict[str, Any] = dict(options)
        languages = (search.pop("source", None), search.pop("target", None))
        translator = self._select_translator(*languages, texts)
        translator.engine.note_call()
        direction = translator._resolve_direction(*languages)
        reading = (direction.source, direction.target, search.pop("encoding", None))
        glossary = _opened(Glossary, search.pop("glossary", None), self.glossary, reading)
        memory = _opened(Memory, search.pop("memory", None), self.memory, reading)
        return Job(translator.engine, direction, parse(SearchOptions, search).for_best(n), n, glossary, memory, reports)


def _opened(kind: Any, given: Any, own: object, reading: tuple[Language, Language, str | None]) -> Any:
    given = own if given is None else given
    if isinstance(given, str | os.PathLike):
        return current(kind.read, given, *reading)
    if isinstance(given, kind):
        return given
    try:
        return kind(dict(given))
    except TypeError, ValueError:
        raise ZhuyiError(f"A {kind.__name__.lower()} is a path, a mapping or a list of pairs.") from None
