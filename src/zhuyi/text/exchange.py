"""The files that translators' tools exchange: TMX memories, TBX glossaries and gettext catalogues."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import polib
from lxml import etree

from zhuyi.errors import ZhuyiError
from zhuyi.text.language_codes import match_language
from zhuyi.text.reading import format_suffix, open_bytes, read_text, stream_bytes

XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
_NATIVE_CODES = [f"{{*}}{tag}" for tag in ("bpt", "ept", "it", "ph", "ut")]  # Formatting, in another format's terms.
_CHARSET = re.compile(rb"Content-Type:[^\n]*charset=(?!CHARSET)([\w-]+)")
_SHUNNED = ("deprecated", "superseded", "notrecommended", "forbidden")


class Unit(NamedTuple):
    """One message or concept, with its wordings in each language, the preferred one first."""

    line: int
    wordings: dict[str, list[str]]
    shunned: frozenset[str] = frozenset()


def exchanged_pairs(
    path: Path, source: str | None, target: str | None, encoding: str | None
) -> Iterator[tuple[int, str, str]]:
    """Line, source and target of each unit that has both languages. One not named is the file's next."""
    seen: dict[str, None] = {}

    @cache
    def sides(codes: tuple[str, ...]) -> tuple[str | None, str | None]:
        seen.update(dict.fromkeys(codes))
        second = target and match_language(target, codes)
        first = match_language(source, [code for code in codes if code != second]) if source else None
        first = first if source else next((code for code in seen if code != second), None)
        return first, second if target else next((code for code in seen if code != first), None)

    found = False
    from_xml = {".tmx": _tmx_units, ".tbx": _tbx_units}.get(format_suffix(path))
    # A catalogue that names no language is in the one of the two that is not English.
    unnamed = source if target and match_language(target, ["en"]) else target
    for line, wordings, shunned in from_xml(path) if from_xml else _catalogue_units(path, encoding, unnamed):
        first, second = (wordings.get(code, []) if code else [] for code in sides(tuple(wordings)))
        if translation := next((each for each in second if each and each not in shunned), None):
            found = found or any(first)
            yield from ((line, wording, translation) for wording in first if wording)
    if seen and not found:
        raise ZhuyiError(
            f"{path} has no entry from {source or 'one language'} into {target or 'another'}. "
            f"Its languages are: {', '.join(seen)}."
        )


def catalogue_text(path: Path, encoding: str | None) -> str:
    """A catalogue names its own encoding."""
    with open_bytes(path) as stream:
        declared = _CHARSET.search(next(stream_bytes(stream, str(path)), b""))
    return read_text(path, encoding or (declared[1].decode() if declared else None))


def parse_catalogue(text: str, name: str) -> polib.POFile:
    try:
        # polib would split a string at every kind of line break, and take a single line for a path.
        return polib.pofile(_Lines(text + "\n"), encoding="utf-8", wrapwidth=79)
    except (OSError, ValueError) as error:
        raise ZhuyiError(f"{name} is not a gettext catalogue: {error}") from None


class _Lines(str):
    def splitlines(self, keepends: bool = False) -> list[str]:
        return self.split("\n")


def _catalogue_units(path: Path, encoding: str | None, unnamed: str | None) -> Iterator[Unit]:
    catalogue = parse_catalogue(catalogue_text(path, encoding), str(path))
    language = catalogue.metadata.get("Language", "").partition("@")[0] or unnamed or "?"
    for entry in catalogue.translated_entries():
        forms = [text for _, text in sorted(entry.msgstr_plural.items())] or [entry.msgstr]
        for message, translation in ((entry.msgid, forms[0]), (entry.msgid_plural, forms[:2][-1])):
            yield Unit(entry.linenum or 0, {"en": [message.strip()], language: [translation.strip()]})


def _tmx_units(path: Path) -> Iterator[Unit]:
    for unit in _elements(path, "tmx", "tu"):
        wordings = {}
        for variant in unit.iterchildren("{*}tuv"):
            for segment in variant.iterchildren("{*}seg"):
                if len(segment):
                    etree.strip_elements(segment, *_NATIVE_CODES, with_tail=False)
                wordings[variant.get(XML_LANG) or variant.get("lang", "")] = [_text(segment)]
        yield Unit(unit.sourceline, wordings)


def _tbx_units(path: Path) -> Iterator[Unit]:
    for concept in _elements(path, "martif tbx", "termEntry", "conceptEntry"):
        wordings, shunned = {}, set()
        for language in concept.iter("{*}langSet", "{*}langSec"):
            statuses = {
                _text(term): " ".join(map(_text, term.getparent().iter("{*}termNote"))).lower()
                for term in language.iter("{*}term")
            }
            wordings[language.get(XML_LANG, "")] = sorted(statuses, key=lambda term: "preferred" not in statuses[term])
            shunned |= {term for term, status in statuses.items() if any(word in status for word in _SHUNNED)}
        yield Unit(concept.sourceline, wordings, frozenset(shunned))


def _text(element: Any) -> str:
    return ("".join(element.itertext()) if len(element) else element.text or "").strip()


def _elements(path: Path, roots: str, *names: str) -> Iterator[Any]:
    """Each in turn, and then let go, so that a large file takes little memory."""
    safely = {"resolve_entities": False, "no_network": True, "load_dtd": False, "remove_comments": True}
    parser: Any = etree.XMLPullParser(tag=[f"{{*}}{name}" for name in names], **safely)

    def check(tree: Any) -> None:
        if tree.docinfo.internalDTD is not None and tree.docinfo.internalDTD.entities():
            raise ZhuyiError(f"{path} declares XML entities, which are not read.")
        if (root := etree.QName(tree.getroot()).localname) not in roots.split():
            raise ZhuyiError(f"{path} is not {format_suffix(path)[1:].upper()}: it starts with <{root}>.")

    try:
        with open_bytes(path) as stream:
            for chunk in stream_bytes(stream, str(path)):
                parser.feed(chunk)
                for number, (_, element) in enumerate(parser.read_events()):
                    if number == 0:
                        check(element.getroottree())
                    yield element
                    while element.getprevious() is not None:
                        del element.getparent()[0]
        check(parser.close().getroottree())
    except etree.XMLSyntaxError as error:
        raise ZhuyiError(f"{path} is not well-formed XML: {error.msg}") from None
