"""Most lines take a quick way past a slower check. It must never change the answer."""

from unittest.mock import patch

import regex
import sentencex
from hypothesis import given, settings
from hypothesis import strategies as st

from zhuyi.text import loops
from zhuyi.text.segments import is_one_plain_sentence
from zhuyi.text.spans import SpanFinder

WORDS = ["no", "No", "ha", "haha", "the", "1", "000", "谢", "好", ".", "!", "-", ",", " ", " ", "\u00a0", "www", "%s"]
texts = st.lists(st.sampled_from(WORDS), max_size=12).map("".join)


@settings(max_examples=500)
@given(texts, texts, st.integers(1, 4), st.sampled_from(["a", "a much longer source text"]))
def test_the_sketch_misses_no_loop(start, phrase, times, source):
    found = loops.without_loops(start + phrase * times, source)
    with patch.object(loops, "_TWICE", regex.compile("")):
        assert found == loops.without_loops(start + phrase * times, source)


@settings(max_examples=300)
@given(
    st.from_regex(r"\w[\w ,'\-，、]{0,20}[.!?。;:'a]", fullmatch=True),
    st.sampled_from(["en", "de", "zh", "ja", "el", "hy", "ar", "hi", "my"]),
)
def test_a_plain_sentence_has_no_sentence_end_inside(text, language):
    assert is_one_plain_sentence(text)
    assert len(sentencex.segment(language, text)) == 1


@given(st.lists(texts, max_size=8), st.sampled_from(["en", "zh"]))
def test_spans_do_not_depend_on_earlier_texts(lines, language):
    finder = SpanFinder(language, "de", "好".__eq__)
    assert list(map(finder, lines)) == [SpanFinder(language, "de", "好".__eq__)(line) for line in lines]
