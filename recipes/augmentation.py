"""Synthetic pairs, made by substituting words, names, numbers and sentinels in real ones."""

import calendar
import random
import re
from collections import Counter, defaultdict
from decimal import Decimal
from itertools import count

from corpora import HAN, Link, Pair
from dictionary import Entry

MAX_TEMPLATE_CHARACTERS = 130
_COPIED_TOKEN = re.compile(
    r"(?<![A-Za-z0-9.,:_'-])(?:[A-Za-z][A-Za-z_]+(?: [A-Z][a-z]+)*|\d+)(?![A-Za-z0-9_-]|[.,:]\d)"
)
_QUANTITY = re.compile(r"(?<![\w.,:/~-])(\d[\d,]*\d|[2-9])(?= (?:[a-z]+s|people|yuan|km|kg)\b)", re.ASCII)
_AMOUNT = re.compile(r"(?<![\d.,-])\d+(?:\.\d+)?(?:万|亿)")
_ENGLISH_AMOUNT = re.compile(r"(?<![\d.,-])(?:\d+(?:\.\d+)? [mb]illion|\d+(?:,\d{3})+)")
_CHINESE_DATE = re.compile(r"(?<!\d)(\d\d?)月(\d\d?)日")
_PLACEHOLDERS = ("%s", "%d", "%1$s", "%2$s", "%2$d", "{0}", "{1}", "{}", "{name}", "{user}", "{count}", "%(name)s")
_DIGITS = dict(zip("123456789", "一二三四五六七八九", strict=True))


def substitute_link(pair: Pair, old: Link, chinese: str, english: str) -> Pair:
    """Replace both sides of `old`, and make a preceding indefinite article agree."""
    before, _, after = pair.english.partition(old.english)
    if before.endswith((" a ", " an ")) and not english.startswith("X"):
        before = before.rpartition(" a")[0] + (" an " if english[0].lower() in "aeiou" else " a ")
    if not before:
        english = english[0].upper() + english[1:]
    return Pair(pair.chinese.replace(old.chinese, chinese, 1), before + english + after)


def pluralize_noun(noun: str) -> str:
    if re.search("[^aeiou]y$", noun):
        return noun[:-1] + "ies"
    return noun + ("" if noun.endswith("s") else "es" if noun.endswith(("x", "ch", "sh")) else "s")


def select_canonical_entries(entries: list[Entry]) -> list[Entry]:
    """Keep the most frequent Chinese word for each first gloss: a model should read rare synonyms, not write them."""
    best = {entry.glosses[0]: entry for entry in sorted(entries, key=lambda entry: entry.frequency)}
    common = {gloss for entry in entries if entry.frequency >= 20 for gloss in entry.glosses}
    return [entry for gloss, entry in best.items() if entry.frequency >= 20 or gloss not in common]


class Augmenter:
    """Each `build_*` method returns one new random pair."""

    def __init__(self, pairs: list[Pair], entries: list[Entry], name_parts: list[str], seed: int) -> None:
        self._rng = random.Random(seed)
        self._pairs = pairs
        self._sentences = [pair for pair in pairs if pair.english.endswith(".") and pair.chinese.endswith("。")]
        self._templates = defaultdict[str, list[tuple[Pair, Link]]](list)
        for pair in pairs:
            if len(pair.english) <= MAX_TEMPLATE_CHARACTERS:
                for link in (*pair.links, *_find_number_links(pair)):
                    self._templates[link.category].append((pair, link))
        phonetic_characters = set("".join(entry.word for entry in entries if "·" in entry.word))
        names = (entry for entry in entries if entry.category in ("person", "place"))
        self._foreign_names = [entry for entry in names if phonetic_characters.issuperset(entry.word)]
        capitalized = Counter(re.findall(r"(?<=[a-z] )[A-Z][a-zà-ÿ]{2,}\b", "\n".join(pair.english for pair in pairs)))
        self._latin_names = [name for name, frequency in capitalized.items() if frequency < 20]
        parts = [part.split() for part in name_parts]
        self._surnames = [part for part in parts if part[1][0].isupper()]
        self._given_names = [(character, syllable.lower()) for character, syllable in parts]

    def build_word_pair(self, entry: Entry) -> Pair:
        """The entry in a sentence, in place of a word of its category."""
        gloss = entry.glosses[0].removeprefix("to ")
        category = "plural" if entry.category == "noun" and self._rng.random() < 0.25 else entry.category
        pair, link = self._rng.choice(self._templates[category])
        return substitute_link(pair, link, entry.word, pluralize_noun(gloss) if category == "plural" else gloss)

    def build_sentinel_pair(self) -> Pair:
        """A sentence with up to five linked or copied words replaced by X1, X2, ..., or at times by a placeholder."""
        rng = self._rng
        links: list[Link] = []
        while not links:
            pair = rng.choice(self._pairs)
            links = [link for link in pair.links if link.category != "other" or rng.random() < 0.3]
            links += [Link(token, token, "copy") for token in _find_copied_tokens(pair)]
        links = rng.sample(links, min(len(links), rng.choice((1, 1, 2, 2, 3, 4, 5))))
        # Sentinels are numbered in the source's order, which may be either side's.
        side = rng.randrange(2)
        links.sort(key=lambda link: pair[side].find(link[side]))
        numbers = count(1) if rng.random() < 0.7 else iter(rng.sample(range(1, 13), 5))
        placeholders = iter(rng.sample(_PLACEHOLDERS, 5)) if rng.random() < 0.08 else None
        for link in links:
            if pair.chinese.count(link.chinese) == 1 == pair.english.count(link.english):
                sentinel = next(placeholders) if placeholders else f"X{next(numbers)}"
                pair = substitute_link(pair, link, sentinel, sentinel)
        return pair

    def build_name_pair(self, direction: str) -> Pair:
        """A sentence with a name that is transliterated, copied or, from Chinese, given in both scripts."""
        rng = self._rng
        pair, link = rng.choice(self._templates[rng.choice(("person", "person", "place"))])
        name = " ".join(rng.choices(self._latin_names, k=rng.choice((1, 2, 2))))
        draw = rng.random()
        if draw < 0.2 and link.category == "person" and direction == "zh-en":
            characters, syllables = zip(*rng.choices(self._given_names, k=rng.choice((1, 2, 2))), strict=True)
            surname = rng.choice(self._surnames)
            given_name = "".join(syllables).capitalize()
            return substitute_link(pair, link, surname[0] + "".join(characters), f"{surname[1]} {given_name}")
        if draw < 0.55 and direction == "zh-en":
            # The Latin spelling in parentheses is the one to write, whatever the transliteration before it.
            transliteration = "·".join(rng.choice(self._foreign_names).word for _ in name.split())
            return substitute_link(pair, link, f"{transliteration}（{name}）", name)
        if draw < 0.75:
            return substitute_link(pair, link, name, name)
        entry = rng.choice(self._foreign_names)
        return substitute_link(pair, link, entry.word, entry.glosses[0])

    def build_number_pair(self, direction: str) -> Pair:
        """A sentence with another date, or another number in each language's notation."""
        rng = self._rng
        pair, link = rng.choice(self._templates[rng.choice(("quantity", "quantity", "amount", "digits", "date"))])
        if link.category == "date":
            month = rng.randint(1, 12)
            day = rng.randint(1, 31)
            return substitute_link(pair, link, f"{month}月{day}日", f"{calendar.month_name[month]} {day}")
        if link.category == "digits":
            digits = str(rng.randrange(max(2, 10 ** (len(link.english) - 1)), 10 ** len(link.english)))
            return substitute_link(pair, link, digits, digits)
        if link.category == "amount" or rng.random() < 0.4:
            return substitute_link(pair, link, *self._format_amount(direction))
        value = rng.randrange(2, 10 ** rng.randint(1, 4))
        if direction == "zh-en" and rng.random() < 0.3:
            return substitute_link(pair, link, _spell_chinese_number(value), f"{value:,}")
        forms = (f"{value:,}", f"{value / 10:.1f}", f"{value / 100:.2f}", f"-{value % 100 + 2}", f"{value}-{value * 2}")
        number = rng.choice(forms)
        return substitute_link(pair, link, number, number)

    def build_joined_pair(self) -> Pair:
        """Two sentences as one, since few general-domain pairs are as long as real news sentences."""
        first, second = self._rng.sample(self._sentences, 2)
        if re.match("(?:The|He|She|They|It|This|We|A|In) ", second.english) and self._rng.random() < 0.6:
            chinese, english = self._rng.choice((("，", ", and "), ("，", ", and "), ("，但", ", but "), ("；", "; ")))
            clause = second.english[0].lower() + second.english[1:]
            return Pair(first.chinese[:-1] + chinese + second.chinese, first.english[:-1] + english + clause)
        return Pair(first.chinese + second.chinese, f"{first.english} {second.english}")

    def _format_amount(self, direction: str) -> tuple[str, str]:
        """Return an amount of 10,000 or more, with 万 or 亿 in Chinese and million or billion in English."""
        rng = self._rng
        digit_count = rng.choice((1, 2, 2, 3))
        value = rng.randrange(10 ** (digit_count - 1), 10**digit_count) * 10 ** (rng.randint(5, 11) - digit_count)
        english = _scale_number(value, {10**9: " billion", 10**6: " million"})
        if direction == "zh-en" and rng.random() < 0.3:  # Span protection shows the model an amount in this form.
            return f"{value:,}", english
        return _scale_number(value, {10**8: "亿", 10**4: "万"}), english


def _scale_number(value: int, units: dict[int, str]) -> str:
    for unit, suffix in units.items():
        if value >= unit:
            return f"{(Decimal(value) / unit).normalize():f}{suffix}"
    return f"{value:,}"


def _spell_chinese_number(value: int) -> str:
    """Return the Chinese numeral of `value`, which is below 10,000."""
    parts = zip(f"{value:04}", ("千", "百", "十", ""), strict=True)
    numeral = "".join(_DIGITS[digit] + unit if digit != "0" else "零" for digit, unit in parts)
    return re.sub("^一十", "十", re.sub("零+", "零", numeral).strip("零")).replace("二千", "两千")


def _find_copied_tokens(pair: Pair) -> list[str]:
    tokens = _COPIED_TOKEN.findall(pair.chinese)
    tokens = [token for token in tokens if pair.chinese.count(token) == 1 == pair.english.count(token)]
    # The 30 of 30万 is only a part of 300,000.
    return [token for token in tokens if not _is_partial_match(token, pair.english)]


def _is_partial_match(token: str, text: str) -> bool:
    before, _, after = text.partition(token)
    return before[-1:].isalnum() or bool(re.match(r"\d|[.,]\d", after))


def _find_number_links(pair: Pair) -> list[Link]:
    if not re.search(r"\d", pair.chinese):
        return []
    amounts = _AMOUNT.findall(pair.chinese)
    english_amounts = _ENGLISH_AMOUNT.findall(pair.english)
    if len(amounts) == 1 == len(english_amounts):
        return [Link(amounts[0], english_amounts[0], "amount")]
    links = []
    for month, day in _CHINESE_DATE.findall(pair.chinese):
        date = f"{calendar.month_name[int(month) % 13]} {day}"
        if re.search(rf"\w{date[1:]}\b", pair.english):
            links.append(Link(f"{month}月{day}日", date, "date"))
    quantities = _QUANTITY.findall(pair.english)
    for token in _find_copied_tokens(pair):
        if token.isdigit() and not re.search(f"{token}(?:[万亿千月点时]|世纪|年代)|第{token}", pair.chinese):
            is_quantity = token in quantities and re.search(f"{token}(?!年)[{HAN}]", pair.chinese)
            links.append(Link(token, token, "quantity" if is_quantity else "digits"))
    return links
