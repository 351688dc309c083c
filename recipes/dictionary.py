"""CC-CEDICT as a word list by category, and as a word aligner for sentence pairs."""

import gzip
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from corpora import ENGLISH_WORD, HAN, Link, Pair

NAME_CATEGORIES = ("person", "place", "name")
MAX_GLOSS_WORDS = 5
MAX_WORD_CHARACTERS = 8

_LINE = re.compile(rf"\S+ ([{HAN}·]+) \[(.*?)\] /(.*)/")
_USABLE_GLOSS = re.compile(
    r"(?!.*\b(?:variant|see|abbr|sb|sth|surname|also|CL|lit|fig|pr|or|etc|used|classifier|oneself|one's)\b)"
    r"[A-Za-z' -]+$"
)
_PERSON = re.compile(r"\(name\)|\((?:c\. )?\d+(?: BC)?-|·")
_PLACE = re.compile(
    r"(?i)\b(?:city|county|capital|province|district|town|township|state|island|islands|region|river|country)\b"
)
_CHINESE_SUBDIVISION = re.compile(r"(?i)\b(?:county|district|township|banner|county-level)\b")
_DETERMINERS = {"the", "a", "an", "this", "that", "my", "your", "his", "her", "its", "our", "their"}
_PREPOSITIONS = {"of", "about", "with", "for", "in", "on", "from"}
_BEFORE_VERBS = {"to", "will", "would", "can", "could", "must", "should", "cannot", "don't", "didn't", "can't"}


class Entry(NamedTuple):
    word: str
    glosses: list[str]
    category: str
    """One of NAME_CATEGORIES, or noun, verb or other; by the first gloss."""
    frequency: int = 0
    """Occurrences of `word` in the training corpora."""


def read_dictionary(path: Path, nouns: set[str]) -> tuple[list[Entry], list[str]]:
    """Return the entries that have a short gloss, and the surnames and given names of people, as `字 zi`."""
    entries = []
    name_parts = []
    for line in gzip.decompress(path.read_bytes()).decode().splitlines():
        if not (match := _LINE.match(line)):
            continue
        word, pinyin, definition = match.groups()
        is_proper = pinyin[0].isupper()
        if is_proper and _PERSON.search(definition) and len(word) <= 3:
            syllables = re.sub(r"\d", "", pinyin).replace("u:", "u").split()
            if len(syllables) > 1 and definition.startswith(f"{syllables[0]} {''.join(syllables[1:])} "):
                name_parts += [f"{character} {syllable}" for character, syllable in zip(word, syllables, strict=True)]
        senses = re.split("[/;]", re.sub(r"\s*\([^)]*\)\s*", " ", definition))
        glosses = [sense.split(",")[0].strip() for sense in senses]
        glosses = [gloss for gloss in glosses if _USABLE_GLOSS.match(gloss) and len(gloss.split()) <= MAX_GLOSS_WORDS]
        if glosses and len(word) > 1 and not (is_proper and _CHINESE_SUBDIVISION.search(definition)):
            entries.append(Entry(word, glosses, _categorize_gloss(glosses[0], is_proper, word + definition, nouns)))
    return entries, name_parts


def _categorize_gloss(gloss: str, is_proper: bool, description: str, nouns: set[str]) -> str:
    if is_proper and gloss[0].isupper():
        return "person" if _PERSON.search(description) else "place" if _PLACE.search(description) else "name"
    if gloss.startswith("to "):
        return "verb"
    words = gloss.split()
    return "noun" if words[-1] in nouns and words[0] not in _DETERMINERS | _PREPOSITIONS else "other"


def count_entries(entries: list[Entry], sentences: Iterable[str]) -> list[Entry]:
    """Return `entries` with their frequencies in `sentences`, which are segmented by forward maximum matching."""
    words = {entry.word for entry in entries}
    counts = Counter(word for sentence in sentences for word in _match_longest_words(sentence, words))
    return [entry._replace(frequency=counts[entry.word]) for entry in entries]


def _match_longest_words(sentence: str, words: set[str]) -> Iterator[str]:
    start = 0
    while start < len(sentence):
        length = 1
        for candidate_length in range(MAX_WORD_CHARACTERS, 1, -1):
            if sentence[start : start + candidate_length] in words:
                length = candidate_length
                yield sentence[start : start + length]
                break
        start += length


class WordAligner:
    """Links a Chinese word to an English phrase where the dictionary has the one as a gloss of the other."""

    def __init__(self, entries: list[Entry], nouns: set[str]) -> None:
        self._nouns = nouns
        self._entries = defaultdict[str, list[Entry]](list)
        for entry in [Entry("汤姆", ["Tom"], "person"), Entry("玛丽", ["Mary"], "person"), *entries]:
            self._entries[entry.word].append(entry)
        self._words = set(self._entries)

    def align_pair(self, pair: Pair) -> Pair:
        links: list[Link] = []
        for word in _match_longest_words(pair.chinese, self._words):
            if pair.chinese.count(word) == 1 and f"·{word}" not in pair.chinese and f"{word}·" not in pair.chinese:
                link = next(self._find_links(word, pair.english), None)
                if link and not any(link.english in old.english or old.english in link.english for old in links):
                    links.append(link)
        return pair._replace(links=tuple(links))

    def _find_links(self, word: str, english: str) -> Iterator[Link]:
        for entry in self._entries[word]:
            for gloss in sorted(entry.glosses, key=len, reverse=True):
                phrase = gloss.removeprefix("to ")
                before, found, after = english.partition(phrase)
                suffix = re.match("[A-Za-z-]*", after)[0] if found else ""
                if not found or phrase in after or re.search("[A-Za-z'-]$", before) or suffix not in ("", "s", "es"):
                    continue
                previous_word = "".join(ENGLISH_WORD.findall(before[-12:])[-1:]).lower()
                if phrase[0].isupper():
                    is_whole_name = not suffix and not re.match(" [A-Z]", after) and previous_word not in _DETERMINERS
                    category = entry.category if is_whole_name and entry.category in NAME_CATEGORIES else "other"
                elif phrase != gloss:
                    category = "verb" if previous_word in _BEFORE_VERBS and not suffix else "other"
                elif phrase.split()[-1] in self._nouns and (suffix or previous_word in _DETERMINERS | _PREPOSITIONS):
                    category = "plural" if suffix else "noun"
                else:
                    category = "other"
                if len(phrase) > 3 or category != "other":
                    yield Link(word, phrase + suffix, category)
