"""Markdown. The words of each paragraph, heading and table cell are replaced where they stand."""

import re
from collections.abc import Iterator
from functools import partial
from itertools import accumulate

from markdown_it import MarkdownIt
from markdown_it.token import Token

from zhuyi.documents.hypertext import html_events, read_html
from zhuyi.documents.runs import DEEPEST, Event, Group, Part, parts_of
from zhuyi.errors import ZhuyiError

_FRONT_MATTER = re.compile(r"\A(---|\+\+\+)[ \t]*\n(?=[\w#]+[^\n]*[:=]).*?\n\1[ \t]*$", re.DOTALL | re.MULTILINE)
# Common extensions, which the parser takes for text: task boxes, alerts, footnotes and heading anchors; and formulas.
_EXTENSION = re.compile(
    r"(^\[[ xX]\]|^\[![A-Z]+\]|\[\^[^\]\s]{1,99}\]:?|\{#[\w-]+\}$|\$\$[^$]+\$\$|\$[^\s$\d][^$]{0,200}(?<!\s)\$)"
)
_SPECIAL = set("\\`*_[]<&|~")
_STARTS_A_BLOCK = re.compile(r"^(\d{1,9}(?=[.)] )|(?=[-+] |#{1,6} |>))")
_BROKEN_AFTER_HAN = re.compile(r"[\u3000-\u9fff\uff00-\uffef]$")


class _Parser(MarkdownIt):
    """Leaves addresses as they are written."""

    def normalizeLink(self, url: str) -> str:  # noqa: N802
        return url

    def normalizeLinkText(self, link: str) -> str:  # noqa: N802
        return link

    def validateLink(self, url: str) -> bool:  # noqa: N802
        return True


def read_markdown(source: str, language: str | None) -> list[Part]:
    parser = _Parser("commonmark", {"store_labels": True, "maxNesting": DEEPEST + 2})
    parser.enable(["table", "strikethrough"]).disable("text_join")
    place = front.end() if (front := _FRONT_MATTER.match(source)) else 0
    parts: list[Part] = [source[:place]]
    line_starts = list(accumulate((len(line) + 1 for line in source[place:].split("\n")), initial=place))
    previous = None
    for token in parser.parse(source[place:].replace("\r", " ")):
        if token.level > DEEPEST:
            raise ZhuyiError(f"Lists and quotations are nested deeper than the limit of {DEEPEST}.")
        is_cell, previous = previous in ("th_open", "td_open"), token.type
        if token.type not in ("inline", "html_block") or not token.map or not token.content.strip():
            continue
        first, last = token.map
        lines = [line.strip() for line in token.content.replace("|", "\\|" if is_cell else "|").strip().split("\n")]
        # A heading's or a list item's own words may also occur in the marks before them.
        start = (
            source.find(lines[0], max(place, line_starts[first]))
            if is_cell
            else source.rfind(lines[0], line_starts[first], line_starts[first + 1])
        )
        end = (
            start + len(lines[0])
            if len(lines) == 1
            else source.rfind(lines[-1], start, line_starts[last]) + len(lines[-1])
        )
        if not place <= start < end:
            raise ZhuyiError(
                f"Line {source.count(chr(10), 0, line_starts[first]) + 1} of the Markdown could not be placed."
            )
        margin = (
            ""
            if len(lines) == 1
            else source[line_starts[first + 1] : line_starts[first + 2]].partition(lines[1] or "\n")[0]
        )
        parts += [source[place:start], _block(token, source[start:end], margin, is_cell, language)]
        place = end
    return [*parts, source[place:]]


def _block(token: Token, raw: str, margin: str, is_cell: bool, language: str | None) -> Part:
    """`margin` is what its second line starts with, such as a quotation's marks."""
    if token.type == "html_block":
        return Group(
            read_html(token.content.strip(), language),
            lambda text: text.replace("\n", "\n" + margin * (token.level > 0)),
        )
    children = token.children or []
    if raw.startswith("$$") or not any(
        child.type == "text" and any(map(str.isalpha, child.content)) for child in _with_descendants(children)
    ):
        return raw
    # A character that stood unescaped in the source was no markup there, and is taken for none in the translation.
    bare = set().union(*(child.content for child in children if child.type == "text"))
    escaped = _SPECIAL - bare | {child.content for child in children if child.type == "text_special"} & _SPECIAL
    escape = partial(_escape, {ord(each): f"\\{each}" for each in escaped - {"|", "&"}})

    def finish(text: str) -> str:
        text = text if _STARTS_A_BLOCK.match(raw) else _STARTS_A_BLOCK.sub(r"\1\\", text)
        return text.replace("|", "\\|") if is_cell else text.replace("\n", f"\n{margin}")

    return Group(list(parts_of(_events(children, escape), escape)), finish)


def _escape(table: dict[int, str], text: str) -> str:
    return text.translate(table)


def _with_descendants(tokens: list[Token]) -> Iterator[Token]:
    for token in tokens:
        yield from (token, *_with_descendants(token.children or []))


def _events(tokens: list[Token], escape: partial[str]) -> Iterator[Event]:
    links: list[Token] = []
    in_code = None
    for before, token in zip([None, *tokens], tokens, strict=False):
        if token.markup == "autolink":
            yield from [Event("atom", f"<{before.content}>")] if before and token.type == "link_close" else []
        elif before and before.type == "link_open" and before.markup == "autolink":
            continue
        elif token.type == "html_inline" and re.match(r"</?(code|kbd|samp|var|tt)\b", token.content):
            yield from [Event("atom", (in_code or "") + token.content)] if token.content[1] == "/" else []
            in_code = None if token.content[1] == "/" else token.content
        elif in_code is not None:
            in_code += token.markup or token.content
        elif token.type == "text":
            for number, piece in enumerate(_EXTENSION.split(token.content)):
                kind = (
                    "text"
                    if number % 2 == 0
                    else "atom"
                    if piece[0] == "$"
                    else "block"
                    if piece[1] == "!"
                    else "point"
                )
                yield Event(kind, piece, piece)  # type: ignore[arg-type]
        elif token.type == "text_special":
            yield Event("text", token.markup, token.content)
        elif token.type == "softbreak":
            is_alert = before and before.content.startswith("[!")
            yield Event(
                "block" if is_alert else "text",
                "\n",
                "" if before and _BROKEN_AFTER_HAN.search(before.content) else " ",
            )
        elif token.type == "hardbreak":
            yield Event("block", "  \n")
        elif token.type == "code_inline":
            padding = " " * ("`" in token.content[:1] + token.content[-1:])
            yield Event("atom", f"{token.markup}{padding}{token.content}{padding}{token.markup}")
        elif token.type == "html_inline":
            yield from html_events(token.content)
        elif token.type == "image":
            yield Event(
                "point", ["![", *parts_of(_events(token.children or [], escape), escape), _destination(token, "src")]
            )
        elif token.type == "link_open":
            links.append(token)
            yield Event("open", "[", "[")
        elif token.type == "link_close":
            yield Event("close", _destination(links.pop(), "href"), "[")
        else:
            # Underscores mark no emphasis inside a word, and all of a Chinese sentence is one.
            yield Event("open" if token.nesting > 0 else "close", token.markup.replace("_", "*"), token.markup)
    if in_code:
        yield Event("block", in_code)


def _destination(token: Token, attribute: str) -> str:
    if label := token.meta.get("label"):
        return f"][{label.lower()}]"
    address, title = str(token.attrs[attribute]), str(token.attrs.get("title", "")).replace('"', '\\"')
    address = f"<{address}>" if " " in address or address.count("(") != address.count(")") else address
    return f']({address} "{title}")' if title else f"]({address})"
