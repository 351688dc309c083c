import pytest
import sacrebleu

from zhuyi.text.scoring import score_translations


@pytest.mark.parametrize(
    ("translation", "reference", "language", "tokenize"),
    [
        ("The cat sat on a mat.", "the cat sat on a mat.", None, "13a"),
        ("我今天很想喝咖啡。", "我今天很想喝茶。", None, "zh"),
        ("run git add -A 吧", "run git add -A 啊", "zh-TW", "zh"),
        ("これはわたしの犬です。", "これはわたしの猫です。", None, "char"),
    ],
)
def test_scores_are_sacrebleus_with_the_targets_tokenisation(translation, reference, language, tokenize):
    scores = score_translations([translation], [reference], language)
    assert 0 < scores["bleu"] == sacrebleu.corpus_bleu([translation], [[reference]], tokenize=tokenize).score < 100
    assert scores["chrf"] == sacrebleu.corpus_chrf([translation], [[reference]]).score
    assert f"case:mixed|eff:no|tok:{tokenize}|" in scores["signature"]
