import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from zhuyi.text.tokenizer import SPECIAL_PIECES, Tokenizer

TEXTS = ["the cat sat on the mat", "我喜欢这只猫。", "貓坐在墊子上", "Größe: 12 cm ▁ <s> </s> <unk>"] * 5


@pytest.fixture(scope="module")
def tokenizer():
    return Tokenizer.learn(TEXTS, 8000)


@given(st.text() | st.text("▁ \t\n\r\0猫ab<>s/\u3000\ufeff\ufffd\u2047"))
@example("  two  spaces ")
@example("▁")
@example(" ▁ a▁b")
@example("<unk> <0x41> </s> ⁇")
@example("ﬁ ① Ａ e\u0301 👩🏽‍🍳 𠮷")
def test_any_text_comes_back_exactly(tokenizer, text):
    (ids,) = tokenizer.encode([text])
    assert tokenizer.decode([ids]) == [text]
    assert all(id_ >= SPECIAL_PIECES for id_ in ids)


def test_the_vocabulary_shrinks_to_fit(tokenizer):
    assert 260 < len(tokenizer) < 600


def test_renumbering_changes_the_ids_and_not_the_pieces(tokenizer):
    (wanted,) = tokenizer.encode(["the 狗 sat"])
    renumbered = tokenizer.with_first(wanted)
    assert set(renumbered.encode(["the 狗 sat"])[0]) == set(range(SPECIAL_PIECES, SPECIAL_PIECES + len(set(wanted))))
    for text in [*TEXTS, "an unseen 句子"]:
        (before,), (after,) = tokenizer.encode([text]), renumbered.encode([text])
        assert renumbered.pieces(after) == tokenizer.pieces(before)
        assert renumbered.decode([after]) == [text]
