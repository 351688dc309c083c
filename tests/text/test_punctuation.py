import pytest
from hypothesis import given
from hypothesis import strategies as st

from zhuyi.text.punctuation import normalize_chinese_punctuation


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("你好, 世界!", "你好，世界！"),
        ("我 喜欢 猫 .", "我喜欢猫。"),
        ('他说: "走吧."', "他说：“走吧。”"),
        ("世界卫生组织 (WHO) 成立于1948年.", "世界卫生组织（WHO）成立于1948年。"),
        ("我用Python, 你呢?", "我用Python，你呢？"),
        ("这是X1.", "这是X1。"),
        ("等等...", "等等……"),
        ("真的?!", "真的？！"),
    ],
)
def test_ascii_punctuation_in_prose_becomes_full_width(sentence, expected):
    assert normalize_chinese_punctuation(sentence) == expected


@pytest.mark.parametrize(
    "sentence",
    [
        "共1,400.5元，3:30出发。",
        "保存为.txt文件或a.b格式。",
        "调用f(x, y)和%(name)s。",
        "我在 New York 工作。",
        "太好了:)",
        '屏幕是15"的。',
        "Hello, world.",
    ],
)
def test_numbers_code_and_other_languages_are_unchanged(sentence):
    assert normalize_chinese_punctuation(sentence) == sentence


@given(st.text('猫狗aZ19 ,.!?:;"()，。', max_size=30))
def test_letters_and_digits_are_preserved(sentence):
    actual = normalize_chinese_punctuation(sentence)
    assert list(filter(str.isalnum, actual)) == list(filter(str.isalnum, sentence))
