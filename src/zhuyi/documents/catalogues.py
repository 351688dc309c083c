"""gettext catalogues: untranslated messages are filled in, and marked fuzzy for a person to check."""

import re
from collections.abc import Callable

from babel.core import UnknownLocaleError
from babel.messages.plurals import get_plural

from zhuyi.text.exchange import parse_catalogue

_CONVERSION = re.compile(r"%%|%[-+0#']*\d*(?:\.\d+)?(?:hh|ll|[hlzjtL])?[sdiufFeEgGxXocpr]")
_CAN_BE_NUMBERED = {"c-format", "php-format", "objc-format", "java-printf-format"}


def translate_catalogue(source: str, translate: Callable[[list[str]], list[str]], language: str | None) -> str:
    catalogue = parse_catalogue(source, "The document")
    header = catalogue.metadata
    header["Content-Type"] = "text/plain; charset=UTF-8"
    if language and not header.get("Language"):
        header["Language"] = language.replace("-", "_")
    is_open = [
        entry
        for entry in catalogue
        if not entry.obsolete and not (all(entry.msgstr_plural.values()) if entry.msgid_plural else entry.msgstr)
    ]
    if any(entry.msgid_plural for entry in is_open) and not _plural_count(header):
        header["Plural-Forms"] = _plural_forms(header.get("Language") or "en")

    messages = [text for entry in is_open for text in (entry.msgid, entry.msgid_plural)]
    translations = dict(zip(messages, translate(messages), strict=True))
    for entry in is_open:
        singular, plural = (
            _in_order(text, translations[text], entry.flags) for text in (entry.msgid, entry.msgid_plural)
        )
        if entry.msgid_plural:
            forms = [singular, *[plural] * (count - 1)] if (count := _plural_count(header)) > 1 else [plural]
            entry.msgstr_plural = {number: entry.msgstr_plural.get(number) or form for number, form in enumerate(forms)}
        else:
            entry.msgstr = singular
        if "fuzzy" not in entry.flags:
            entry.flags.insert(0, "fuzzy")
    return str(catalogue)


def _plural_count(header: dict[str, str]) -> int:
    return int(match[1]) if (match := re.search(r"nplurals\s*=\s*(\d)\b", header.get("Plural-Forms", ""))) else 0


def _plural_forms(language: str) -> str:
    try:
        return get_plural(language).plural_forms
    except UnknownLocaleError, ValueError:
        return get_plural("en").plural_forms


def _in_order(message: str, translation: str, flags: list[str]) -> str:
    """Arguments fill %s and %d by their order. Where a translation changed it, they are numbered, or else put back."""
    wanted, found = ([each for each in _CONVERSION.findall(text) if each != "%%"] for text in (message, translation))
    if wanted == found or sorted(wanted) != sorted(found):
        return translation
    unused = dict(enumerate(wanted, 1))

    def fixed(match: re.Match[str]) -> str:
        if match[0] == "%%":
            return match[0]
        if _CAN_BE_NUMBERED.isdisjoint(flags):
            return unused.pop(min(unused))
        number = min(number for number, each in unused.items() if each == match[0])
        return f"%{number}${unused.pop(number)[1:]}"

    return _CONVERSION.sub(fixed, translation)
