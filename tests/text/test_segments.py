import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from zhuyi.text.segments import Segmenter

PROSE = st.lists(st.sampled_from([*'aB好。！.,，; \n\t\r\u2028"“”(', "Dr.", "word ", "👩🏽‍🍳"])).map("".join)


def split(text, language="en", longest=100):
    return Segmenter(language, longest, len, lambda text: [m.span() for m in re.finditer("`.*?`", text)]).split(text)


@given(
    text=st.text().filter(lambda text: "`" not in text) | PROSE,
    longest=st.integers(1, 30),
    language=st.sampled_from(["en", "zh", "xx"]),
)
def test_segments_fit_and_with_the_gaps_are_the_whole_text(text, longest, language):
    segments, gaps = split(text, language, longest)
    assert "".join(gap + part for gap, part in zip(gaps, [*segments, ""], strict=True)) == text
    assert all(0 < len(part) <= longest and part == part.strip() for part in segments)
    assert not "".join(gaps).strip()


@pytest.mark.parametrize(
    ("text", "language", "expected"),
    [
        (
            "The gate is shut. A cat waits. Dr. Lind has the key.",
            "en",
            ["The gate is shut.", "A cat waits.", "Dr. Lind has the key."],
        ),
        ("我饿了。你呢？我们走吧！", "zh", ["我饿了。", "你呢？", "我们走吧！"]),
        ("it costs 1,400 euros, which is a lot of it", "en", ["it costs 1,400 euros,", "which is a lot of it"]),
        ("Run `a. B, c, d, e, f, g, h, i, j, k`", "en", ["Run", "`a. B, c, d, e, f, g, h, i, j, k`"]),
    ],
)
def test_cuts_fall_between_sentences_then_between_clauses_and_never_in_an_atom(text, language, expected):
    assert split(text, language, 29).segments == expected


def test_joining_keeps_the_layout_and_spaces_sentences_as_the_target_does():
    assert split(" 好。好。\n好。 ", "zh").join(["Good.", "Fine.", "OK."]) == " Good. Fine.\nOK. "
    assert split("Good. Fine.  Yes.").join(["好。", "行。", "对。"]) == "好。行。  对。"
