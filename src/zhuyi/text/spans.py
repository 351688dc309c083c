"""Finding the stretches of a text that a translation must carry over."""

from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Literal, NamedTuple

import regex

from zhuyi.text.languages import base_language, fold_width
from zhuyi.text.numbers import ENGLISH_SCALES, read_chinese_number, read_number, write_myriads, write_number
from zhuyi.text.units import LETTER

_ADDRESS_CHARACTER = r"[^\s<>\"`“”«»‘’\u3000-\u303f\uff00-\uffef\p{Extended_Pictographic}]"
PLACEHOLDER = r"""
    %(?:\d+\$|\(\w+\))?[-+0\#]*(?:\d+|\*)?(?:\.(?:\d+|\*))?(?:hh|ll|[hlzjtL])?[sdiufFeEgGxXocpmr@] | %% | %\d
    | \$?\{\{[^{}\t]{0,200}\}\} | [$%]?\{[^{}\s]{0,200}\} | \{%[^{}\t]{0,200}%\} | \$[A-Za-z_][A-Za-z0-9_]*
"""
_PATTERN = regex.compile(
    rf"""
    (?P<opaque> ``[^\t]{{1,2000}}?`` | `[^`\t]{{1,2000}}`
        | (?:(?<![A-Za-z])[A-Za-z]{{2,10}}://|\bwww\.)
          (?: [{_ADDRESS_CHARACTER}--[()\p{{Han}}]] | (?<=[/=\#])\p{{Han}}++
            | \([{_ADDRESS_CHARACTER}--[()]]{{0,200}}\) )+ (?<![.,;:!?'\]])
        | (?<![{LETTER}.+\-])[{LETTER}.+\-]{{1,64}}@{LETTER}[{LETTER}\-]*+(?:\.{LETTER}[{LETTER}\-]*+)+
        | </?[A-Za-z][^<>\t]{{0,500}}> | &(?:[a-z]{{2,8}}|\#x?[0-9A-Fa-f]{{1,6}}); )
    | (?P<emoji> (?: (?=\p{{Emoji_Presentation}}|.\ufe0f|\p{{Extended_Pictographic}}(?<![©®™])) \X )+ )
    | (?P<placeholder> (?<!\d(?=%[A-Za-z]{{2}}))(?:{PLACEHOLDER}) | (?<![\w\-])--[A-Za-z][A-Za-z0-9\-]*+ )
    | (?P<decade> (?P<century>[12]\d)[ ]?世[纪紀][ ]?(?P<tens>\d0)[ ]?年代 )
    | (?P<myriads> \d{{1,15}}(?:,\d{{3}}){{0,4}}(?:\.\d{{1,9}})?[ ]?(?!千[克米瓦卡]|百分)[百千万萬亿億]{{1,3}}
          (?:零?\d{{1,4}}[十百千万萬]{{1,2}}){{0,6}}(?:零?\d{{1,4}}(?!\d))? )
    | (?P<number> (?P<figure>\d++(?:[.,:]\d++|[\u00a0\u202f]\d{{3}}(?!\d))*+) {LETTER}*+ )
    | (?P<word> {LETTER}++(?:(?<=\d)\.\d{LETTER}*+)*+ )
    | (?P<other> \S\p{{M}}*+ )
    """,
    regex.VERBOSE | regex.V1,
)
# Most sentences have none of this, and need no closer look.
_SIGN_OF_A_SPAN = regex.compile(r"""[^\p{L} ,.!?;:'"()\-，。！？、；：“”‘’]|--|www\.|\p{Extended_Pictographic}""")
_SPACED_LETTER = regex.compile(LETTER, regex.V1)
_IDENTIFIER = regex.compile(r"^\P{L}*+\p{L}\D*+\d|[^_]_|_[^_]")
_BEFORE_A_VERSION = regex.compile(r"(?:(?i:version|section|chapter|figure|table)|\w \p{Lu}\p{Ll}\w*|版本) ?\Z")
_TIME_FOLLOWS = regex.compile(r" ?(?:[ap]\.?m\b|o'clock|Uhr|h\b|[点點时時])", regex.IGNORECASE)
_SCALE = regex.compile(rf"[ -]({'|'.join(ENGLISH_SCALES)})\b", regex.IGNORECASE)
_HEADING = regex.compile(r"\d\d?\.\d\d?\.?(?:\s+\p{Lu}\p{Ll}|\s*\Z)")
_IP_ADDRESS = regex.compile(r"(?:(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)(?:\.|\Z)){4}")
_SWAPPED_MARKS = str.maketrans(".,", ",.")
_LONGEST_SHOWN = 24
_LONGEST_AMOUNT = 24


class Span(NamedTuple):
    start: int
    end: int
    kind: Literal["verbatim", "emoji", "number", "term"]
    written: str
    """How it stands in the translation."""
    shown: str | None
    """How the model may read it, or None if the model would only garble it."""
    values: frozenset[Decimal] = frozenset()
    """For a number that a translation may respell: any of these will do."""
    variant: str | None = None
    """Another spelling that will do."""
    term: str | None = None
    """The glossary's entry that this is."""


@dataclass
class SpanFinder:
    """`lacks` says whether the model's vocabulary is without a character."""

    source: str | None
    target: str | None
    lacks: Callable[[str], bool]
    _harmless: set[str] = field(default_factory=set)  # The characters of texts that needed no closer look.

    def __call__(self, text: str) -> list[Span]:
        if self._harmless.issuperset(text) and "--" not in text and "www." not in text:
            return []
        has_foreign_word = self._is_unspaced and _SPACED_LETTER.search(text)
        if not (has_foreign_word or _SIGN_OF_A_SPAN.search(text) or any(map(self.lacks, text))):
            self._harmless.update(text)
            return []
        return [span for match in _PATTERN.finditer(text) if (span := self._span(match))]

    def _span(self, match: regex.Match[str]) -> Span | None:
        text, kind = match[0], match.lastgroup
        readable = len(text) <= _LONGEST_SHOWN and not any(map(self.lacks, text))
        if match["number"]:
            return self._number(match, readable)
        if kind == "myriads":
            return self._myriads(match)
        if kind == "decade":
            return self._convert_decade(match)
        if kind == "emoji":
            return Span(*match.span(), "emoji", text, None)
        if kind in ("word", "other") and not any(map(self.lacks, text)) and not self._is_copied(text):
            return None
        return Span(*match.span(), "verbatim", text, text if readable and kind != "opaque" else None)

    def _is_copied(self, word: str) -> bool:
        """Identifiers are, and so is a word in another script amid Chinese or Japanese."""
        return bool(_IDENTIFIER.search(word)) or (len(word) > 2 and self._is_unspaced)

    @property
    def _is_unspaced(self) -> bool:
        return base_language(self.source or "") in ("zh", "ja")

    def _convert_decade(self, match: regex.Match[str]) -> Span:
        """20世纪70年代, the 70s of the 20th century, is the 1970s."""
        tens = Decimal(match["tens"])
        year = 100 * (int(match["century"]) - 1) + tens
        forms = {"zh": match[0], "ja": f"{year}年代", "en": f"{year}s"}
        written = forms.get(base_language(self.target or ""), str(year))
        return Span(*match.span(), "number", written, match[0], frozenset({year}))

    def _convert_to_chinese(self, match: regex.Match[str], value: Decimal | None) -> Span | None:
        """Return a span for a number whose digits change in Chinese, or None for any other."""
        if value and (scale := _SCALE.match(match.string, match.end())):
            value *= ENGLISH_SCALES[scale[1].lower()]
            shown = match[0] + scale[0]
            return Span(match.start(), scale.end(), "number", write_myriads(value), shown, frozenset({value}))
        if value and (decade := regex.fullmatch(r"(1\d|20)(\d0)s", match[0])):
            written = f"{int(decade[1]) + 1}世纪{decade[2]}年代"
            return Span(*match.span(), "number", written, match[0], frozenset({value}))
        return None

    def _myriads(self, match: regex.Match[str]) -> Span:
        value = read_chinese_number(fold_width(match[0]))
        if base_language(self.target or "") in ("zh", "ja"):
            return Span(*match.span(), "number", match[0], match[0], frozenset({value}))
        # Turning ten thousands into thousands is arithmetic, which models get wrong.
        shown = write_number(value, self.source, grouped=True)
        return Span(*match.span(), "number", write_number(value, self.target, grouped=True), shown, frozenset({value}))

    def _number(self, match: regex.Match[str], readable: bool) -> Span:
        text, figure = fold_width(match[0]), fold_width(match["figure"])
        suffix = text[len(figure) :]
        span = Span(*match.span(), "number", text, match[0] if readable else None)
        value = read_number(figure, self.source) if len(figure) <= _LONGEST_AMOUNT else None
        if regex.search(r"[\d_]", suffix):
            return span
        is_into_chinese = base_language(self.target or "") == "zh"
        if is_into_chinese and (converted := self._convert_to_chinese(match, value)):
            return converted
        if time := regex.fullmatch(r"(\d\d?):(\d\d)", figure):
            variant = text.replace(":", "点" if is_into_chinese else ".")
            return span._replace(values=frozenset([Decimal(time[1])] * (time[2] == "00")), variant=variant)
        if figure.isdecimal():
            # A long run of digits, or one with a zero in front, names something and is no amount.
            if value is None or str(value) != figure or (len(figure) > 4 and not figure.endswith("000")):
                return span
            is_hour = value <= 24 and _TIME_FOLLOWS.match(match.string, match.end("figure"))
            return span._replace(values=frozenset({value, value % 12, value % 12 + 12} if is_hour else {value}))
        if not (self.source and self.target):
            # Only the model knows how its languages write numbers.
            return span._replace(variant=text.translate(_SWAPPED_MARKS))
        if value is None or _names_something(match):
            return span
        grouped = value >= 1000 and not figure[:4].isdecimal()
        return span._replace(written=write_number(value, self.target, grouped) + suffix, values=frozenset({value}))


def _names_something(number: regex.Match[str]) -> bool:
    """Whether a figure with points in it is a version, a heading's number or an IP address."""
    start, text = number.start(), number.string
    return "," not in number["figure"] and bool(
        _BEFORE_A_VERSION.search(text[max(0, start - 40) : start])
        or (start == 0 and _HEADING.match(text))
        or _IP_ADDRESS.fullmatch(number["figure"])
    )
