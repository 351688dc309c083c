"""The training mixtures: how often each corpus and each kind of synthetic pair is sampled."""

import json
import random
import re
from pathlib import Path
from typing import Literal, NamedTuple, Self

from augmentation import Augmenter, select_canonical_entries
from corpora import HAN, NARROW_DOMAINS, WORD_LISTS, Link, Pair, read_corpora, select_consensus_pairs
from dictionary import Entry, WordAligner, count_entries, read_dictionary

from zhuyi.text.languages import fold_width

Mixture = Literal["full", "specialize", "general", "final", "everyday"]
MIXTURES: tuple[Mixture, ...] = ("full", "specialize", "general", "final", "everyday")

# Passes over a corpus in one sample, for each of MIXTURES. The later ones favour general text.
CORPUS_WEIGHTS = {
    "tatoeba": (1.5, 1.5, 1.5, 3.5, 1.0),
    "open-dictionary-examples": (1.0, 1.0, 0.5, 1.0, 0.1),
    "open-dictionary-definitions": (1.0, 0.7, 0.15, 0.2, 0.01),
    "taiwan-md": (1.0, 1.0, 0.3, 0.7, 0.05),
    "taiwan-laws": (0.8, 0.4, 0.05, 0.03, 0.0),
    "cataclysm-dda": (1.0, 0.7, 0.15, 0.15, 0.0),
    "chinese-open-wordnet": (0.5, 0.2, 0.03, 0.03, 0.0),
    "cldr": (1.0, 1.0, 0.3, 0.5, 0.03),
}
HUMAN_TRANSLATED = ("paws-x", "mlqe-pe", "tico-19", "xquad", "ud-pud", "plurality")
CORPUS_WEIGHTS |= dict.fromkeys(HUMAN_TRANSLATED, (1.5, 1.5, 1.5, 2.0, 0.25))
NARROW_DOMAIN_WEIGHTS = (0.8, 0.5, 0.1, 0.08, 0.0)
DEFAULT_WEIGHTS = (1.0, 1.0, 0.7, 0.8, 0.05)
DICTIONARY_WEIGHTS = (0.8, 0.5, 0.1, 0.15, 0.01)
# Further passes over Tatoeba's shortest sentences. Many are set phrases, which cannot be translated word by word.
SET_PHRASE_WEIGHTS = (0, 0, 0, 0, 8)
MAX_SET_PHRASE_CHARACTERS = 4
# Synthetic pairs in one sample, for each of MIXTURES.
SENTINEL_COUNTS = (35_000, 35_000, 16_000, 20_000, 2_500)
NAME_COUNTS = (20_000, 20_000, 7_000, 14_000, 1_500)
NUMBER_COUNTS = (20_000, 20_000, 7_000, 12_000, 1_200)
JOINED_COUNTS = (15_000, 20_000, 8_000, 8_000, 800)

_LATIN_GLOSS = re.compile(f"(?<=[{HAN}》”])（[A-Z][a-z][A-Za-z .'-]*）")
_HAN_LATIN_BOUNDARY = re.compile(f"(?<=[{HAN}])(?=[A-Za-z0-9(])|(?<=[A-Za-z0-9%)])(?=[{HAN}])")


class PreparedData(NamedTuple):
    corpora: dict[str, list[Pair]]
    entries: list[Entry]
    name_parts: list[str]

    @classmethod
    def build(cls, data_directory: Path) -> Self:
        corpora = read_corpora(data_directory)
        words = (pair.english for pair in corpora["chinese-open-wordnet"])
        nouns = {word for word in words if word.islower() and not word.endswith("ly")}
        entries, name_parts = read_dictionary(next(data_directory.glob("broad-zh-en/train/cedict*")), nouns)
        aligner = WordAligner(entries, nouns)
        sentence_corpora = [name for name in corpora if name not in WORD_LISTS]
        entries = count_entries(entries, (pair.chinese for name in sentence_corpora for pair in corpora[name]))
        for name in sentence_corpora:
            if name not in NARROW_DOMAINS:
                corpora[name] = list(map(aligner.align_pair, corpora[name]))
        return cls(corpora, entries, name_parts)

    @classmethod
    def load(cls, path: Path) -> Self:
        corpora, entries, name_parts = json.loads(path.read_bytes())
        for name, rows in corpora.items():
            corpora[name] = [Pair(chinese, english, tuple(map(Link._make, links))) for chinese, english, links in rows]
        return cls(corpora, list(map(Entry._make, entries)), name_parts)

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(self, ensure_ascii=False, separators=(",", ":")), "utf-8")


def sample_mixture(data: PreparedData, mixture: Mixture, direction: str, seed: int) -> list[tuple[str, str]]:
    """Return (source, target) pairs. Each seed gives other synthetic pairs and other parts of the sampled corpora."""
    rng = random.Random(seed)
    mixture_index = MIXTURES.index(mixture)

    def sample_items[Item](items: list[Item], weight: float) -> list[Item]:
        return items * int(weight) + rng.sample(items, round(weight % 1 * len(items)))

    sides = ("chinese", "english") if direction == "zh-en" else ("english", "chinese")
    corpora = data.corpora | {"tatoeba": select_consensus_pairs(data.corpora["tatoeba"], *sides)}
    pairs = []
    for name, corpus in corpora.items():
        weights = CORPUS_WEIGHTS.get(name, NARROW_DOMAIN_WEIGHTS if name in NARROW_DOMAINS else DEFAULT_WEIGHTS)
        if direction == "zh-en" or name != "chinese-open-wordnet":  # Many of its Chinese words are unidiomatic.
            pairs += sample_items(corpus, weights[mixture_index])

    set_phrases = [pair for pair in corpora["tatoeba"] if len(pair.chinese) <= MAX_SET_PHRASE_CHARACTERS]
    pairs += set_phrases * SET_PHRASE_WEIGHTS[mixture_index]

    excluded = (*NARROW_DOMAINS, *WORD_LISTS, "open-dictionary-definitions")
    templates = [pair for name, corpus in corpora.items() if name not in excluded for pair in corpus]
    augmenter = Augmenter(templates, data.entries, data.name_parts, seed)
    # Sentences teach a frequent word better than its first gloss does.
    entries = data.entries if direction == "zh-en" else select_canonical_entries(data.entries)
    rare_entries = [entry for entry in entries if entry.frequency < 30]
    for entry in sample_items(entries, DICTIONARY_WEIGHTS[mixture_index]):
        pairs.append(Pair(entry.word, entry.glosses[0].removeprefix("to ")))
    # An entry that the corpora attest is likelier to be met again than one that they do not.
    attested = [entry for entry in rare_entries if entry.frequency]
    for entry in sample_items(rare_entries + attested, DICTIONARY_WEIGHTS[mixture_index]):
        # A verb seldom fits another's object, so only attested short ones are substituted, and only to be read.
        is_usable_verb = entry.frequency and entry.glosses[0].count(" ") <= 2 and direction == "zh-en"
        if entry.category != "other" and (entry.category != "verb" or is_usable_verb):
            pairs.append(augmenter.build_word_pair(entry))
    pairs += [augmenter.build_sentinel_pair() for _ in range(SENTINEL_COUNTS[mixture_index])]
    pairs += [augmenter.build_name_pair(direction) for _ in range(NAME_COUNTS[mixture_index])]
    pairs += [augmenter.build_number_pair(direction) for _ in range(NUMBER_COUNTS[mixture_index])]
    pairs += [augmenter.build_joined_pair() for _ in range(JOINED_COUNTS[mixture_index])]
    orient_pair = orient_from_chinese if direction == "zh-en" else orient_from_english
    return [orient_pair(pair, rng) for pair in pairs]


def orient_from_chinese(pair: Pair, rng: random.Random) -> tuple[str, str]:
    """Return (source, target), with the source folded as at inference and typed in one of the common ways."""
    source = fold_width(pair.chinese)
    if rng.random() < 0.4:
        source = _HAN_LATIN_BOUNDARY.sub(" ", source)
    if "“" in source and rng.random() < 0.25:
        source = source.translate(str.maketrans("“”", rng.choice(("「」", '""'))))
    if rng.random() < 0.04:
        source = source.rstrip("。?!")
    return source, pair.english


def orient_from_english(pair: Pair, rng: random.Random) -> tuple[str, str]:
    """Return (source, target), with the source's case, quotes and final mark varied as people vary them."""
    source = pair.english
    draw = rng.random()
    if draw < 0.15:
        source = re.sub('"([^"]*)"', r"“\1”", source).replace("'", "’")
    elif draw < 0.19:
        source = source.rstrip(".?!") or source
    elif draw < 0.27 and len(source) < 70 and not re.search("[A-Za-z]", pair.chinese):
        source = rng.choice((str.lower, str.lower, str.capitalize, str.title, str.upper))(source)
    # A model that learns to repeat a name in parentheses after its transliteration garbles both.
    return source, pair.chinese if "(" in source else _LATIN_GLOSS.sub("", pair.chinese)
