"""Reading and writing numbers as each language does, to see that a translation kept their value."""

import re
import unicodedata
from decimal import Decimal
from functools import cache

from babel import Locale, UnknownLocaleError

from zhuyi.text.language_codes import short_code

_CHINESE_UNITS = {"十": 10, "百": 100, "千": 1000, "万": 10**4, "萬": 10**4, "亿": 10**8, "億": 10**8}
_CHINESE_DIGITS = {**dict(zip("〇一二三四五六七八九", range(10), strict=True)), "零": 0, "两": 2, "兩": 2}
_CHINESE_NUMERALS = "".join(_CHINESE_UNITS | _CHINESE_DIGITS)
_CHINESE_NUMBER = re.compile(rf"[\d.,]*(?:(?<=\d) (?=[百千万萬亿億]))?[{_CHINESE_NUMERALS}][\d{_CHINESE_NUMERALS}]*")
ENGLISH_SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_SCALES = ENGLISH_SCALES | {"mio": 10**6, "milliard": 10**9, "mrd": 10**9}
_FIGURE = re.compile(rf"(\d+(?:[.,]\d+|[ \u00a0\u202f'’]\d{{3}}(?!\d))*)\s?({'|'.join(_SCALES)})?", re.IGNORECASE)
# Translations often spell small numbers out. Each line counts up from zero; a / joins forms of one.
# Articles are left out: "a" is in too many sentences to show that a 1 was kept.
_NUMBER_WORDS = {
    "en": """zero one/first/once two/second/twice/both three/third four/fourth five/fifth six/sixth seven/seventh
        eight/eighth nine/ninth ten/tenth eleven/eleventh twelve/twelfth/dozen/noon/midnight thirteen fourteen fifteen
        sixteen seventeen eighteen nineteen""",
    "de": """null eins/erste/ersten zwei/zweite/zweiten drei/dritte/dritten vier fünf sechs
        sieben acht neun zehn elf zwölf""",
    "fr": "zéro premier/première deux/deuxième trois/troisième quatre cinq six sept huit neuf dix onze douze",
    "es": "cero uno/primero dos/segundo tres/tercero cuatro cinco seis siete ocho nueve diez once doce",
}
_ENGLISH_TENS = dict(
    zip(["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"], range(20, 100, 10), strict=True)
)
_ENGLISH_UNITS = {"hundred": 100, **_SCALES}


@cache
def _locale(language: str | None) -> Locale:
    try:
        return Locale.parse(short_code(language or "en"))
    except UnknownLocaleError, ValueError:
        return Locale("en")


@cache
def _separators(language: str | None) -> tuple[str, str]:
    """The decimal mark and the mark between thousands."""
    symbols = _locale(language).number_symbols["latn"]
    return symbols["decimal"], symbols["group"]


def read_number(figure: str, language: str | None) -> Decimal | None:
    """The value of 1,400.5 in English or 1.400,5 in German; None if the language would not write it."""
    decimal, _ = _separators(language)
    whole, _, fraction = unicodedata.normalize("NFKC", figure).partition(decimal)
    if not re.fullmatch(r"\d+|[1-9]\d{0,2}(?:[., '’]\d{3})+", whole) or not re.fullmatch(r"\d*", fraction):
        return None
    return Decimal(re.sub(r"\D", "", whole) + (f".{fraction}" if fraction else ""))


def write_number(value: Decimal, language: str | None, grouped: bool) -> str:
    decimal, group = _separators(language)
    return format(value, ",f" if grouped else "f").translate({ord("."): decimal, ord(","): group})


def write_myriads(value: Decimal) -> str:
    """Return `value` with the largest Chinese unit that it reaches: 1.5亿 for 150,000,000."""
    unit = next((unit for unit in ("万亿", "亿", "万") if value >= read_chinese_number(unit)), "")
    return f"{(value / (read_chinese_number(unit) or 1)).normalize():f}{unit}"


def read_chinese_number(text: str) -> Decimal:
    """The value of 3万5千, 1.5亿 or 二十三. A last bare digit counts one unit down: 3万5 is 35,000."""
    total, pending, unit = [Decimal(0)], None, 1
    parts = re.findall(r"\d+(?:\.\d+)?|[^.]", re.sub("[, ]", "", text))
    for part in parts:
        if part in _CHINESE_UNITS:
            unit, smaller = _CHINESE_UNITS[part], pending or Decimal(0)
            while total and total[-1] < unit:
                smaller += total.pop()
            total.append((smaller or Decimal(1)) * unit)
            pending = None
        else:
            pending = 10 * (pending or Decimal(0)) + Decimal(_CHINESE_DIGITS.get(part, part))
    if pending and len(parts[-1]) == 1 and len(parts) > 1 and parts[-2] in _CHINESE_UNITS:
        pending *= unit // 10
    value = sum(total, pending or Decimal(0))
    return value.to_integral_value() if value == value.to_integral_value() else value


def values_in(text: str, language: str | None) -> set[Decimal]:
    """Every number that a reader of `language` could find in `text`, in figures or in words."""
    values = {read_chinese_number(number) for number in _CHINESE_NUMBER.findall(text)}
    for figure, scale in _FIGURE.findall(text):
        value = read_number(figure, language)
        if value is not None:
            values |= {value, value * _SCALES.get(scale.lower(), 1)}
        if value is None or " " in figure:  # A time, a date or a list.
            values |= set(map(Decimal, re.findall(r"\d+", figure)))
    words, running = _words(language), 0
    for word in re.findall(r"[^\W\d_]+", text.lower()):
        if word in _ENGLISH_UNITS:
            running = max(1, running) * _ENGLISH_UNITS[word]
        elif word in words:
            running = words[word] + (running if running >= 20 and running % 10 == 0 else 0)
        else:
            running = 0
            continue
        values |= {Decimal(running), Decimal(words.get(word, running))}
    return values


@cache
def _words(language: str | None) -> dict[str, int]:
    locale = _locale(language)
    counted = enumerate(_NUMBER_WORDS.get(locale.language, "").split())
    months = {name.lower(): number for number, name in locale.months["format"]["wide"].items()}
    words = {form: number for number, forms in counted for form in forms.split("/")}
    return months | words | (_ENGLISH_TENS if locale.language == "en" else {})
