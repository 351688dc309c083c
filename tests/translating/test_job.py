"""Nothing is lost: hard inputs through real models, and any mix of spans through any model."""

import re
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import zhuyi


@pytest.fixture(scope="module")
def german(t5_small):
    return partial(t5_small.translate, source="en", target="de")


@pytest.fixture(scope="module", params=["zh-en", "zh-en-rnn"])
def english(request):
    return zhuyi.load(request.param).translate


def test_every_sentence_comes_out(german, english):
    sentences = ["The gate is shut.", "A cat waits.", "Dr. Lind has the key."]
    assert german("  ".join(sentences)) == "  ".join(german(sentences))
    sentences = ["我饿了。", "你呢？", "我们走吧！"]
    assert english("".join(sentences)) == " ".join(english(sentences))


def test_400_english_words_of_clauses_are_translated_to_the_end(german):
    things = ["a red ball", "an old map", "a green cup", "a small dog", "a long rope", "a warm coat", "a blue pen"]
    clauses = [
        f"{name} bought {thing}"
        for name in ["Anna", "Ben", "Clara", "David", "Emma", "Felix", "Greta", "Hans", "Ida", "Jonas", "Karl", "Lena"]
        for thing in things
    ]
    translation = german(", ".join(clauses) + ", and a yellow kite")
    assert re.search(r"gelbe\w* \w+\W*$", translation)
    assert translation.count("Lena") >= 6
    assert len(translation.split()) > 350


def test_400_chinese_words_of_clauses_are_translated_to_the_end(english):
    translation = english("，".join(["我喜欢猫", "他在学校读书", "今天天气很好", "她想喝咖啡"] * 25 + ["我会弹钢琴。"]))
    assert "piano" in translation[-40:]
    assert translation.count("coffee") > 20


@pytest.mark.parametrize(
    ("source", "pattern"),
    [
        ("We baked bread 👩🏽‍🍳. Then we walked home.", r"Wir .*Brot.* 👩🏽‍🍳\. Dann .*Hause.*"),
        ("Order 7700331 costs 1,400,118.05 euros.", r"\D*7700331 kostet 1\.400\.118,05 Euro\."),
        (
            "Send {count} boxes to %2$s via https://example.org/a_b?x=1 or mia@example.org.",
            r"[\w ]*\{count\}[\w -]*%2\$s[\w ]*https://example\.org/a_b\?x=1 oder [\w ]*mia@example\.org[\w ]*\.",
        ),
        (
            "Send 2 files to {user} at https://example.org/a_b 😀 today.",
            r".*(2|zwei) Dateien an \{user\} \w+ https://example\.org/a_b 😀.*",
        ),
        ("Zbyněk Øvrebø met Ngũgĩ.", r"Zbyněk Øvrebø [\w ]+ Ngũgĩ[\w ]*\."),
        ("ladder", r"\S+( \S+)?"),
        ("Settings", r"Einstellungen"),
        ("no, no, no", r"(?i)nein, nein, nein\W?"),
    ],
)
def test_hard_english_inputs(german, source, pattern):
    assert re.fullmatch(pattern, german(source))


@pytest.mark.parametrize(
    ("source", "pattern"),
    [
        ("我们做了面包👩🏽‍🍳。然后我们回家了。", r"We .*bread.* 👩🏽‍🍳\. .*home.*"),
        ("我的号码是7700331。", r"My .*number is 7700331\."),
        ("我有3万元。", r"I\D*30,?000\D*"),
        ("{user}住在%2$s。", r"(The )?\{user\} live[sd] in (the )?%2\$s\."),
        ("Zbyněk Øvrebø认识Ngũgĩ。", r"Zbyněk Øvrebø [a-z ]+ Ngũgĩ\."),
        ("我喜欢𪚥。", r"I \w+ (the )?𪚥\."),
        ("好", r"\S+( \S+){0,2}"),
    ],
)
def test_hard_chinese_inputs(english, source, pattern):
    assert re.fullmatch(pattern, english(source))


def test_lines_with_nothing_to_translate_stay_as_they_are(german, english):
    lines = ["12", "4.", "---", "", "   ", "😀", "https://example.org", "%s: %s", "1. 2. 3."]
    assert german(lines) == english(lines) == lines


def test_a_short_line_is_the_same_alone_and_beside_a_long_one(german):
    lines = ["3.", "Yes.", " ".join(["the old man walked slowly along the quiet river"] * 10)]
    assert german(lines[::-1], beam=2)[1:] == [german(line, beam=2) for line in ("Yes.", "3.")]


SPANS = ["{count}", "%2$s", "https://example.org/a_b?x=1", "mia@example.org", "`ls -l`", "👩🏽‍🍳", "7700331", "Ngũgĩ"]


def sentences(words):
    return st.lists(st.sampled_from(SPANS) | st.sampled_from(words), min_size=1, max_size=9)


def assert_each_span_as_often(parts, translation):
    assert [translation.count(span) for span in SPANS] == [parts.count(span) for span in SPANS]


@given(sentences(["我们", "喜欢", "发给", "。", "，", "今天的猫"]), st.sampled_from([1, 5]))
def test_any_mix_of_spans_survives_the_bundled_models(english, parts, beam):
    assert_each_span_as_often(parts, english(" ".join(parts), beam=beam))


@settings(max_examples=20)
@given(sentences(["We send", "to", "the cat.", "and,", "Please open"]))
def test_any_mix_of_spans_survives_t5(german, parts):
    assert_each_span_as_often(parts, german(" ".join(parts), beam=2))


@settings(max_examples=20)
@given(sentences(["The dog", "runs.", "cat"]))
def test_any_mix_of_spans_survives_a_model_that_writes_nonsense(random_model, parts):
    assert_each_span_as_often(parts, zhuyi.load(random_model("marian").folder).translate(" ".join(parts), beam=2))


@given(st.text(max_size=40))
def test_any_text_gets_an_answer_without_an_error(english, text):
    assert bool(english(text, beam=1).strip()) == bool(text.strip())
