import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

import zhuyi


@pytest.fixture(scope="module")
def translator():
    return zhuyi.load(device="cpu")


def test_a_string_gives_a_string_and_many_give_a_list(translator):
    assert translator.translate(iter(["谢谢。", "", "  ", "谢谢。"])) == [
        translator.translate("谢谢。"),
        "",
        "  ",
        translator.translate("谢谢。"),
    ]
    assert translator.translate([]) == []


def test_a_translation_does_not_depend_on_its_neighbours(translator):
    lines = ["3.", "好", "我喜欢猫，" * 30, "他明天去北京。", "你几岁了？"]
    alone = {line: translator.translate(line) for line in lines}
    random.Random(0).shuffle(lines)
    assert translator.translate(lines) == [alone[line] for line in lines]


@given(st.lists(st.text("好猫我。？ a1\t\r\u2028\x85😀", max_size=12), max_size=4))
def test_line_i_answers_line_i(translator, lines):
    translations = translator.translate(lines, beam=2)
    assert [bool(text.strip()) for text in translations] == [bool(line.strip()) for line in lines]
    assert not any("\n" in text for text in translations)


@pytest.mark.parametrize("text", ["你好吗？", "我饿了。你呢？"])
def test_n_best_are_distinct_ranked_and_led_by_the_translation(translator, text):
    found = translator.n_best(text, 4)
    assert found[0].text == translator.translate(text)
    assert len({each.text for each in found}) == 4
    assert [each.score for each in found] == sorted((each.score for each in found), reverse=True)
    assert len(translator.n_best(text, 9)) > 5


def test_half_precision_runs():
    assert zhuyi.load(precision="bfloat16").translate("我喜欢猫。") == zhuyi.load().translate("我喜欢猫。")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [("好", {"target": "de"}, "zh and en only"), ("好", {"beam": 0}, "beam"), ("\ud83d", {}, "not valid Unicode")],
    ids=["language", "beam", "surrogate"],
)
def test_bad_arguments_are_named(translator, text, options, message):
    with pytest.raises(zhuyi.ZhuyiError, match=message):
        translator.translate(text, **options)
