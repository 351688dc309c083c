import pytest
from hypothesis import given
from hypothesis import strategies as st

from zhuyi.text.spans import SpanFinder
from zhuyi.text.stand_ins import Masked

find = SpanFinder("en", "de", lambda character: character in "{}ěØ")


def masked(text, hide_all=False):
    return Masked(text, find(text), "de", find(text) if hide_all else ())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Send {count} boxes to %2$s, %(name)s or ${HOME}.", ["{count}", "%2$s", "%(name)s", "${HOME}"]),
        (
            "See (https://example.org/a_(b)?x=1), www.example.org or mia@example.org.",
            ["https://example.org/a_(b)?x=1", "www.example.org", "mia@example.org"],
        ),
        (
            "打开https://example.org/中文/页。请访问https://example.org获取",
            ["https://example.org/中文/页", "https://example.org"],
        ),
        (
            "Run `ls -l` with --dry-run on <b>my_file</b> in v1.2.3",
            ["`ls -l`", "--dry-run", "<b>", "my_file", "</b>", "v1.2.3"],
        ),
        ("Zbyněk met Anna 👩🏽‍🍳🇩🇪 1️⃣ ©", ["Zbyněk", "👩🏽‍🍳🇩🇪", "1️⃣"]),
        ("1.2 Setup takes 1.2 hours", ["1.2", "1,2"]),
        ("50% of 100%sure", ["50", "100"]),
        ("Order 7700331 costs 1,400,118.05 or 3.50 in version 3.11", ["7700331", "1.400.118,05", "3,50", "3.11"]),
        ("我有3万元和2千克米", ["30.000", "2"]),
    ],
)
def test_what_is_protected_and_how_it_is_written(text, expected):
    assert [span.written for span in find(text)] == expected


@pytest.mark.parametrize(
    ("source", "output", "lost"),
    [
        ("Copy %s to %s", "%s nach %s kopieren", []),
        ("Copy %s to %s", "%s kopieren", ["%s", "%s"]),
        ("2 cats at 5 pm", "zwei Katzen um 17 Uhr", []),
        ("Call 7700331", "Ruf 77003310 an", ["7700331"]),
        ("It costs 1,400", "Es kostet 1,400", []),
        ("It costs 1,400", "Es kostet 1.500", ["1.400"]),
        ("Hi {name}", "Hallo X1 X1", ["{name}"]),
    ],
)
def test_what_counts_as_lost(source, output, lost):
    assert [span.written for span in masked(source).lost(output)] == lost


@pytest.mark.parametrize(
    ("source", "model_reads", "output", "restored"),
    [
        ("Give {a} to {b}.", "Give X1 to X2.", "Gib X2 das X1.", "Gib {b} das {a}."),
        ("Give {a} to X1.", "Give X2 to X1.", "Gib X1 das X2.", "Gib X1 das {a}."),
        ("Give {a} to {b}.", "Give X1 to X2.", "Gib X1 an X7.", "Gib {a} an {b}."),
        ("Give {a} to {b}.", "Give X1 to X2.", "Gib X1 X1.", "Gib {a} {b}."),
        ("😀 We baked 🍞.", "We baked.", "Wir backten.", "😀 Wir backten 🍞."),
        ("We baked. 🍞", "We baked.", "Wir backten.", "Wir backten. 🍞"),
        ("Pay {a} now.", "Pay X1 now.", "Zahl X1.000 jetzt.", "Zahl {a} jetzt."),
        ("Copy %s", "Copy %s", "Kopiere %s %d", "Kopiere %s"),
        ("At {a} 😀 today", "At X1 today", "Heute bei X1", "Heute bei {a} 😀"),
        ("It costs 1,400.5.", "It costs 1,400.5.", "Es kostet 1,400.5.", "Es kostet 1.400,5."),
    ],
)
def test_spans_go_back_to_their_place(source, model_reads, output, restored):
    assert masked(source).text == model_reads
    assert masked(source).restore(output) == restored


def test_a_figure_is_respelled_only_where_its_value_is_known():
    from_german, from_unknown = (SpanFinder(source, "en", lambda _: False) for source in ("de", None))
    assert [span.written for span in from_german("1.400 Euro an 192.168.100.200")] == ["1,400", "192.168.100.200"]
    unknown = Masked("1.400,5 Euro", from_unknown("1.400,5 Euro"), "en")
    assert [bool(unknown.lost(output)) for output in ("1,400.5 euros", "1.400,5 euros", "1,500 euros")] == [
        False,
        False,
        True,
    ]


SPANS = ["{a}", "%2$s", "https://e.org/a?b=1", "mia@e.org", "`x y`", "😀", "7700331", "Øvre", "X2"]


@given(
    words=st.lists(st.sampled_from([*SPANS, "cat", "and,", "好"]), min_size=1, max_size=8),
    output=st.lists(st.sampled_from(["X1", "X2", "X3", "X12", "x 1", "Katze", "猫", " ", " ", ".", "5"])).map("".join),
)
def test_whatever_the_model_writes_each_hidden_span_comes_out_once(words, output):
    restored = masked(" ".join(words), hide_all=True).restore(output)
    assert [restored.count(span) for span in SPANS[:-1]] == [words.count(span) for span in SPANS[:-1]]
    assert restored.count("X2") >= words.count("X2")


def test_a_made_up_stand_in_is_not_taken_for_a_number():
    assert [span.written for span in masked("I have 3 of `these`.").lost("Ich habe X3 von X1.")] == ["3"]


@pytest.mark.parametrize(
    ("output", "is_lost"),
    [("有350万人。", False), ("有 350 万人。", False), ("有3.5万人。", True), ("有3.5人。", True)],
)
def test_english_scale_word_is_checked_by_value_in_chinese(output, is_lost):
    source = "There are 3.5 million people."
    spans = SpanFinder("en", "zh", lambda _: False)(source)
    assert bool(Masked(source, spans, "zh").lost(output)) == is_lost
    assert Masked(source, spans, "zh", spans).restore("有X1人。") == "有350万人。"


def test_myriad_unit_after_space_belongs_to_number():
    spans = SpanFinder("zh", "en", lambda _: False)("有 33 万人，走了 5 千米，涨了 3 百分点")
    assert [span.written for span in spans] == ["330,000", "5", "3"]


def test_url_is_separated_from_following_chinese():
    source = "Open https://example.org/a and `ls` now."
    protected = Masked(source, SpanFinder("en", "zh", lambda _: False)(source), "zh")
    assert protected.restore("打开X1和X2吧。") == "打开https://example.org/a 和`ls`吧。"


@pytest.mark.parametrize(
    ("source", "right", "wrong", "restored"),
    [
        ("在 20 世纪 70 年代", "in the 1970s", "in the 2070s", "1970s"),
        ("在19世紀30年代", "in the 1830s", "in the 1930s", "1830s"),
        ("in the 1970s", "在20世纪70年代", "在19世纪70年代", "20世纪70年代"),
        ("in the 1970s", "在1970年代", "在1980年代", "20世纪70年代"),
        ("at 11:20", "在11点20分", "在11点30分", "11:20"),
    ],
)
def test_decades_and_times_are_checked_in_target_notation(source, right, wrong, restored):
    languages = ("en", "zh") if source.isascii() else ("zh", "en")
    spans = SpanFinder(*languages, lambda _: False)(source)
    protected = Masked(source, spans, languages[1])
    assert (bool(protected.lost(right)), bool(protected.lost(wrong))) == (False, True)
    assert Masked(source, spans, languages[1], spans).restore("X1") == restored


@pytest.mark.parametrize(
    ("output", "is_lost"),
    [("I use API.", False), ("I use APIs.", False), ("The API's use", False), ("APIPI", True), ("APIsI", True)],
)
def test_copied_word_with_appended_letters_is_lost(output, is_lost):
    source = "我用API。"
    assert bool(Masked(source, SpanFinder("zh", "en", lambda _: False)(source), "en").lost(output)) == is_lost
