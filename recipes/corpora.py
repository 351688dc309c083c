"""Reading, cleaning and selecting the parallel corpora of the bundled models."""

import gzip
import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import opencc

from zhuyi.text.languages import fold_width
from zhuyi.text.punctuation import normalize_chinese_punctuation

HAN = "\u3400-\u9fff"
HAS_HAN = re.compile(f"[{HAN}]")
ENGLISH_WORD = re.compile(r"[A-Za-z]+(?:['-][A-Za-z]+)*")

WORD_LISTS = ("chinese-open-wordnet", "cldr")
NARROW_DOMAINS = {
    "cataclysm-dda": 15,
    "taiwan-laws": 18,
    "python-docs": 10,
    "libreoffice-help": 6,
    "libreoffice-ui": 10,
    "multiwoz": 6,
    "crosswoz": 3,
}
"""A pair from these corpora is kept only if one of its English words has occurred fewer times than this."""
EXCLUDED = ("bible",)  # Its Chinese is archaic.

_TO_SIMPLIFIED = opencc.OpenCC("t2s")
_STRAIGHT_QUOTES = str.maketrans("‘’“”", "''\"\"")
_CURLY_QUOTES = str.maketrans("「」『』‧•・", "“”‘’···")
_MARKUP = re.compile(r"`|\*\*|\bX\d|https?:")
_UNSPACED_NAME = re.compile(r"[A-Z][a-z]+(?:[A-Z][a-z]+)+")


class Link(NamedTuple):
    """A Chinese word and its English translation, each of which occurs once in a pair."""

    chinese: str
    english: str
    category: str


class Pair(NamedTuple):
    chinese: str
    english: str
    links: tuple[Link, ...] = ()


def read_tsv(path: Path) -> list[Pair]:
    content = path.read_bytes()
    text = (gzip.decompress(content) if path.suffix == ".gz" else content).decode()
    return [Pair(*line.split("\t")) for line in text.split("\n") if line.count("\t") == 1]


def read_corpora(data_directory: Path) -> dict[str, list[Pair]]:
    """Return each corpus by name, cleaned, without duplicates and without the sentences of a dev or test set."""
    paths = {"tatoeba": data_directory / "tatoeba-zh-en/train.tsv"}
    paths |= {path.name.split(".")[0]: path for path in sorted(data_directory.glob("broad-zh-en/train/*.tsv.gz"))}
    held_out_files = ("tatoeba-zh-en/dev.tsv", "tatoeba-zh-en/test.tsv", "broad-zh-en/dev.tsv")
    held_out = {clean_pair(pair).chinese for name in held_out_files for pair in read_tsv(data_directory / name)}
    corpora = {}
    for name, path in paths.items():
        if name not in EXCLUDED:
            pairs = [
                pair for pair in map(clean_pair, read_tsv(path)) if is_sound(pair) and pair.chinese not in held_out
            ]
            corpora[name] = pairs if name == "tatoeba" else list(dict.fromkeys(pairs))
    return select_informative_pairs(corpora)


def clean_pair(pair: Pair) -> Pair:
    """Return `pair` in the one style that the models write."""
    english = " ".join(pair.english.translate(_STRAIGHT_QUOTES).split())
    chinese = _TO_SIMPLIFIED.convert(pair.chinese).translate(_CURLY_QUOTES)
    chinese = re.sub("[^，！？：；（）]+", lambda match: fold_width(match[0]), chinese)
    for name in _UNSPACED_NAME.findall(chinese):  # One corpus lost the spaces inside Latin names.
        spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", name)
        if spaced in english:
            chinese = chinese.replace(name, spaced)
    chinese = normalize_chinese_punctuation(" ".join(chinese.split()))
    return Pair(re.sub(f"(?<=[{HAN}·]) | (?=[{HAN}·])", "", chinese), english)


def is_sound(pair: Pair) -> bool:
    """Return False for a pair in the wrong language, with markup, or whose sides differ too much to be parallel."""
    chinese, english, _ = pair
    if not HAS_HAN.search(chinese) or HAS_HAN.search(english) or _MARKUP.search(chinese) or _MARKUP.search(english):
        return False
    if chinese.count("《") != chinese.count("》") or chinese.count("（") != chinese.count("）"):
        return False
    if set(re.findall(r"(?<!\d)(?:19|20)\d\d(?=年)", chinese)) - set(re.findall(r"\d{4}", english)):
        return False
    chinese_length = len(re.findall(f"[{HAN}]|[A-Za-z0-9]+", chinese))
    english_length = len(re.findall("[A-Za-z0-9']+", english))
    return 0.85 * english_length - 3 <= chinese_length <= 2.8 * english_length + 5


def select_informative_pairs(corpora: dict[str, list[Pair]]) -> dict[str, list[Pair]]:
    """Thin out NARROW_DOMAINS with a vocabulary saturation filter (Lewis and Eetemadi, 2013)."""
    selected = dict(corpora)
    for name, max_count in NARROW_DOMAINS.items():
        counts = Counter[str]()
        selected[name] = []
        for pair in random.Random(1).sample(corpora[name], len(corpora[name])):
            words = ENGLISH_WORD.findall(pair.english.lower())
            if any(counts[word] < max_count for word in words):
                selected[name].append(pair)
                counts.update(words)
    return selected


def select_consensus_pairs(pairs: Iterable[Pair], source_side: str, target_side: str) -> list[Pair]:
    """Keep one pair for each source: that whose target overlaps most with the source's other targets."""
    by_source = defaultdict(list)
    for pair in pairs:
        by_source[getattr(pair, source_side)].append(pair)

    def select_medoid(group: list[Pair]) -> Pair:
        units = [set(re.findall(r"[A-Za-z']+|\S", getattr(pair, target_side))) for pair in group]
        overlaps = [sum(len(unit_set & other) / len(unit_set | other) for other in units) for unit_set in units]
        return group[overlaps.index(max(overlaps))]

    return [select_medoid(group) if len(group) > 2 else group[0] for group in by_source.values()]
