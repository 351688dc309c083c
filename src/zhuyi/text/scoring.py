"""BLEU and chrF, as sacreBLEU computes them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypedDict

from zhuyi.text.languages import base_language, unspaced_language

if TYPE_CHECKING:
    from sacrebleu.metrics.bleu import BLEU


class Scores(TypedDict):
    bleu: float
    chrf: float
    signature: str


def bleu_metric(references: Sequence[str], language: str | None) -> BLEU:
    """Cased BLEU against `references`. Chinese and Japanese have no spaces to find words by."""
    from sacrebleu.metrics.bleu import BLEU

    language = unspaced_language(references) or base_language(language or "")
    tokenize = {"zh": "zh", "ja": "char"}.get(language, "13a")
    return BLEU(tokenize=tokenize, references=[references], force=True)


def score_translations(translations: Sequence[str], references: Sequence[str], language: str | None) -> Scores:
    from sacrebleu.metrics.chrf import CHRF

    bleu = bleu_metric(references, language)
    return Scores(
        bleu=bleu.corpus_score(translations, None).score,
        chrf=CHRF().corpus_score(translations, [references]).score,
        signature=str(bleu.get_signature()),
    )
