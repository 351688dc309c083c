"""HTML. Only text and a few attributes are rewritten; every other byte stays."""

import html
import re
from collections.abc import Iterator
from functools import partial
from html.parser import HTMLParser
from itertools import accumulate

from zhuyi.documents.runs import Event, Part, Run, parts_of

_INLINE = re.compile(
    "a|abbr|b|bdi|bdo|big|cite|data|del|dfn|em|font|i|ins|mark|q|ruby|s|small|span|strike|strong|sub|sup|time|u"
)
_POINTS = {"img", "wbr"}
# Elements whose content is kept, by what they are to the sentence around them.
_KEPT = dict.fromkeys(("code", "kbd", "samp", "var", "tt", "math"), "atom") | dict.fromkeys(
    ("svg", "rt", "rp"), "point"
)
_KEPT |= dict.fromkeys(("script", "style", "pre", "textarea"), "block")
_VOID = re.compile("area|base|br|col|embed|hr|img|input|link|meta|source|track|wbr")
_ATTRIBUTE = re.compile(r"""(\s+([^\s=/>]+)\s*=\s*)("[^"]*"|'[^']*'|[^\s>]+)""")
_TRANSLATED_ATTRIBUTES = {"alt", "title", "placeholder", "aria-label"}
_CHARSET = re.compile(r"""(charset\s*=\s*["']?|encoding=["'])[\w-]+""", re.IGNORECASE)
escape_text = partial(html.escape, quote=False)


class _Scanner(HTMLParser):
    """Notes where each token starts, so that the source can be cut there."""

    def __init__(self, source: str) -> None:
        super().__init__()
        self._line_starts = list(accumulate((len(line) + 1 for line in source.split("\n")), initial=0))
        self.tokens: list[tuple[int, str, str, dict[str, str | None]]] = []
        self.feed(source)
        self.close()

    def _note(self, kind: str, name: str = "", attributes: list[tuple[str, str | None]] | None = None) -> None:
        line, column = self.getpos()
        self.tokens.append((self._line_starts[line - 1] + column, kind, name, dict(attributes or ())))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._note("void" if _VOID.fullmatch(tag) else "open", tag, attrs)

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._note("void", tag, attrs)

    def handle_endtag(self, tag: str) -> None:
        self._note("close", tag)

    def handle_data(self, data: str) -> None:
        self._note("text", data)

    def handle_comment(self, data: str) -> None:
        self._note("comment")

    def handle_decl(self, decl: str) -> None:
        self._note("void")

    handle_pi = unknown_decl = handle_decl  # type: ignore[assignment]


def read_html(source: str, language: str | None) -> list[Part]:
    return list(parts_of(html_events(source, language), escape_text))


def html_events(source: str, language: str | None = None) -> Iterator[Event]:
    tokens = _Scanner(source).tokens
    starts = [0, *(start for start, *_ in tokens[1:]), len(source)]
    kept_from, kept_name, kept_kind, depth = 0, "", "", 0
    for (_, kind, name, attributes), start, end in zip(tokens, starts, starts[1:], strict=False):
        raw = source[start:end]
        is_marked = attributes.get("translate") == "no" or "notranslate" in (attributes.get("class") or "").split()
        if depth:
            depth += {"open": 1, "close": -1}.get(kind, 0) * (name == kept_name)
            if not depth:
                yield Event(kept_kind, source[kept_from:end])  # type: ignore[arg-type]
        elif kind == "open" and (name in _KEPT or (is_marked and name != "html")):
            kept_from, kept_name, depth = start, name, 1
            kept_kind = _KEPT.get(name) or ("atom" if _INLINE.fullmatch(name) else "block")
        elif kind == "text":
            yield Event("text", raw, name)
        elif kind == "comment":
            yield Event("point", raw)
        else:
            parts = raw if kind == "close" or is_marked else _tag_parts(raw, name, language)
            is_inline = kind != "void" and _INLINE.fullmatch(name)
            yield Event(kind if is_inline else "point" if name in _POINTS else "block", parts, name)  # type: ignore[arg-type]
    if depth or not tokens:
        yield Event("block", source[kept_from:])


def _tag_parts(raw: str, name: str, language: str | None) -> list[Part]:
    if name in ("meta", ""):
        return [_CHARSET.sub(r"\1utf-8", raw)]
    parts: list[Part] = []
    place = 0
    for match in _ATTRIBUTE.finditer(raw):
        attribute, value = match[2].lower(), html.unescape(match[3][1:-1] if match[3][0] in "\"'" else match[3])
        if attribute in _TRANSLATED_ATTRIBUTES and any(map(str.isalpha, value)):
            new: Part = Run([Event("text", match[3], value)], html.escape)
        elif name == "html" and attribute in ("lang", "xml:lang") and language:
            new = html.escape(language)
        else:
            continue
        parts += [raw[place : match.end(1)], '"', new, '"']
        place = match.end()
    return [*parts, raw[place:]]
