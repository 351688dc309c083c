"""Lexicons: words that a person has given a score or a label."""

import logging
import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from zhuyi.errors import ZhuyiError
from zhuyi.text.following import current
from zhuyi.text.pairs import FilePath
from zhuyi.text.phrases import Phrase
from zhuyi.text.tables import Row, read_table
from zhuyi.text.units import folded_units

log = logging.getLogger(__name__)

Verdict = float | str
"""A score, above zero for good and below for bad; or a label."""
Lexicon = dict[Phrase, Verdict]
LexiconSource = FilePath | Mapping[str, Verdict]
Lexicons = LexiconSource | Iterable[LexiconSource] | None

LABEL_SCORE = 2.0
"""A label counts as much as this score."""
MOST_LABELS = 1000
_ENDINGS = ("s", "ly", "ness", "ing", "ed")
_LARGEST_SCORE = 1000
_POLARITIES = {
    name: polarity
    for polarity, names in (
        (1, "positive pos good + 正面 正向 积极 積極 好评 好評 褒义 褒義 正 好"),
        (0, "neutral neu mixed 中性 中立 中评 中評"),
        (-1, "negative neg bad - 负面 負面 负向 負向 消极 消極 差评 差評 贬义 貶義 负 負 差"),
    )
    for name in names.split()
}
_HEADINGS = re.compile(
    r"(?:\w+[ _])?(?:score|label|value|valence|sentiment|polarity|weight|rating|class|category)"
    r"|[得评評]?分[数數值]?|标签|標籤|情感|极性|極性|类别|類別"
)
_WORD_HEADINGS = {"word", "words", "term", "phrase", "token", "entry", "词", "詞", "词语", "詞語", "词条"}
_SPACE_BEFORE_A_SCORE = re.compile(r"\s(?=[-+−]?\d+(?:\.\d+)?$)")


def listed(given: Lexicons) -> list[LexiconSource]:
    return [given] if isinstance(given, str | os.PathLike | Mapping) else list(given or [])


def read_lexicons(given: Lexicons, encoding: str | None = None) -> list[Lexicon]:
    """Each is a mapping, a table of words with scores or labels, or `LABEL=FILE` for a list of words."""
    lexicons = []
    for source in listed(given):
        if isinstance(source, Mapping):
            lexicons.append(_lexicon((word, _checked(verdict, f"'{word}'")) for word, verdict in source.items()))
        elif "=" in (name := os.fspath(source)) and not Path(name).exists():
            label, path = name.split("=", 1)
            lexicons.append(current(_read_list, path, label.strip(), encoding))
        else:
            lexicons.append(current(_read_scores, source, encoding))
    return lexicons


def merged(lexicons: Iterable[Lexicon]) -> Lexicon:
    return {phrase: verdict for lexicon in lexicons for phrase, verdict in lexicon.items()}


def with_endings(lexicon: Lexicon) -> Lexicon:
    """A model learns that "gracefully" is like "graceful". A lexicon alone has to be told."""
    stems = [(word, verdict) for (word, *rest), verdict in lexicon.items() if not rest and len(word) > 3]
    return {(word + ending,): verdict for word, verdict in stems for ending in _ENDINGS} | lexicon


def own_labels(lexicon: Lexicon) -> list[str]:
    """For a lexicon that is used alone. The first is the answer when a text has none of its words."""
    named = {verdict.casefold(): verdict for verdict in lexicon.values() if isinstance(verdict, str)}
    poles = {_POLARITIES.get(name) for name in named}
    if poles & {1, -1} or not all(isinstance(verdict, str) for verdict in lexicon.values()):
        named |= {name: name for name, polarity in (("positive", 1), ("negative", -1)) if polarity not in poles}
    if not 2 <= len(named) <= MOST_LABELS:
        raise ZhuyiError(
            f"A lexicon alone needs scores, or from 2 to {MOST_LABELS:,} labels. This one has {len(named)}."
        )
    return sorted(named.values(), key=lambda label: (0, -1, 1, None).index(_POLARITIES.get(label.casefold())))


def polarities(labels: Sequence[str]) -> np.ndarray | None:
    """From -1 to 1 for each label, if they are good and bad, or numbers such as stars."""
    if None not in (numbers := [_number(label) for label in labels]):
        stars = np.array(numbers, float)
        return 2 * (stars - stars.min()) / (np.ptp(stars) or 1) - 1
    found = [_POLARITIES.get(label.casefold(), 0) for label in labels]
    return np.array(found, float) if {1, -1} <= set(found) else None


def value_vectors(verdicts: Iterable[Verdict], labels: Sequence[str]) -> np.ndarray:
    """`[entries, labels]`. With two labels, a row's numbers lie half its score apart."""
    poles, names = polarities(labels), [label.casefold() for label in labels]

    def vector(verdict: Verdict) -> np.ndarray:
        if isinstance(verdict, str) and verdict.casefold() in names:
            return LABEL_SCORE / 2 * (np.equal(names, verdict.casefold()) - 1 / len(names))
        score = verdict if isinstance(verdict, float) else LABEL_SCORE * _POLARITIES.get(verdict.casefold(), math.nan)
        if poles is None or math.isnan(score):
            raise ZhuyiError(f"The lexicon's '{verdict}' fits none of the labels. Use these: {', '.join(labels[:50])}.")
        return score / 4 * (poles - poles.mean())

    verdicts = list(verdicts)
    vectors = {verdict: vector(verdict) for verdict in set(verdicts)}
    return np.array([vectors[verdict] for verdict in verdicts], np.float32).reshape(-1, len(labels))


def _read_list(path: Path, label: str, encoding: str | None) -> Lexicon:
    verdict = _checked(label, str(path))
    rows = read_table(path, encoding)
    has_columns = all(len(row.cells) > 1 for row in rows)  # Or else a comma is part of its phrase.
    words = [row.cells[0] if has_columns else ",".join(row.cells) for row in rows]
    return _lexicon((word, verdict) for word in words[bool(words) and words[0].lower() in _WORD_HEADINGS :])


def _read_scores(path: Path, encoding: str | None) -> Lexicon:
    rows = read_table(path, encoding)
    if all(len(row.cells) == 1 for row in rows):
        rows = [Row(line, _SPACE_BEFORE_A_SCORE.split(cell)) for line, (cell,) in rows]
    first = next((index for index, row in enumerate(rows) if len(row.cells) > 1), None)
    if first is None and rows:
        raise ZhuyiError(f"{path} has words but no scores or labels. Give its label too, as in positive={path}.")
    rows = rows[first:]
    names = [cell.lower() for cell in rows[0].cells] if rows else []
    if headed := [n for n, name in enumerate(names) if _HEADINGS.fullmatch(name) and (n or _WORD_HEADINGS & {*names})]:
        rows, column = rows[1:], headed[0]
    else:
        column = 0 if _are_scores(rows, 0) and not _are_scores(rows, 1) else 1
    word = next((n for n, name in enumerate(names) if headed and name in _WORD_HEADINGS), int(column == 0))
    if (has_scores := _are_scores(rows, column)) and not headed and _number(rows[0].cell(column)) is None:
        log.warning(f"{path}: read line {rows.pop(0).line} as the header.")
    for row in rows:
        if not (row.cell(word) and row.cell(column)) or (has_scores and _number(row.cell(column)) is None):
            raise ZhuyiError(f"{path}, line {row.line}: needs a word and a {'score' if has_scores else 'label'}.")
    return _lexicon((row.cells[word], _checked(row.cells[column], f"{path}, line {row.line}")) for row in rows)


def _are_scores(rows: list[Row], column: int) -> bool:
    return 2 * sum(_number(row.cell(column)) is not None for row in rows) >= max(1, len(rows))


def _lexicon(entries: Iterable[tuple[str, Verdict]]) -> Lexicon:
    return {phrase: verdict for word, verdict in entries if (phrase := tuple(folded_units(word)))}


def _checked(verdict: Verdict, origin: str) -> Verdict:
    score = _number(str(verdict))
    if not str(verdict).strip() or (score is None and not isinstance(verdict, str)) or abs(score or 0) > _LARGEST_SCORE:
        raise ZhuyiError(f"{origin}: '{verdict}' is neither a label nor a score between ±{_LARGEST_SCORE:,}.")
    return str(verdict).strip() if score is None else score


def _number(text: str) -> float | None:
    try:
        number = float(text.replace(",", ".").replace("−", "-"))
    except ValueError:
        return None
    return number if math.isfinite(number) else None
