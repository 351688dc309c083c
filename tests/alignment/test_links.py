import pytest
from hypothesis import given
from hypothesis import strategies as st

import zhuyi


@pytest.fixture(scope="module", params=["zh-en", "zh-en-rnn"])
def translator(request):
    return zhuyi.load(request.param)


def test_chinese_counts_by_character_unless_it_has_spaces(translator):
    by_character = translator.align("他在图书馆读书。", "He reads in the library .")
    assert {(2, 4), (3, 4), (4, 4)} <= set(by_character)
    assert (2, 4) in translator.align("他 在 圖書館 讀書 。", "He reads in the library .")
    assert max(i for i, _ in translator.align("他 在 图书馆 读书 。", "He reads in the library .")) <= 4


def test_t5_follows_words_that_change_places(t5_small):
    links = t5_small.align("the red car stopped .", "la voiture rouge a stoppé .", target="fr")
    assert {(0, 0), (1, 2), (2, 1), (3, 4), (4, 5)} <= set(links)


WORDS = st.lists(st.sampled_from(["cat", "a", "😀", "Øvre", "1,400", ".", "▁", "\u200b"]), max_size=6)


@given(st.lists(st.tuples(WORDS, WORDS), max_size=3))
def test_links_lie_inside_the_sentences(translator, pairs):
    found = translator.align([" ".join(source) for source, _ in pairs], [" ".join(target) for _, target in pairs])
    for links, (source, target) in zip(found, pairs, strict=True):
        assert all(i < len(source) and j < len(target) for i, j in links)


def test_the_command_prints_a_line_for_each_pair_whatever_its_neighbours(cli, write_table):
    pairs = [("我喜欢猫。", "I like cats ."), ("谢谢。", ""), ("请把窗户打开。", "Please open the window .")]
    expected = [" ".join(f"{i}-{j}" for i, j in zhuyi.load().align(*pair)) for pair in pairs]
    assert cli("align", write_table(pairs)).out.splitlines() == expected
    assert [bool(line) for line in expected] == [True, False, True]


def test_empty_sides_have_no_links(translator):
    assert translator.align(["", "猫", ""], ["", "", "cat"]) == [[], [], []]
    assert translator.align("", "") == []


def test_an_endless_pair_is_named(translator):
    with pytest.raises(zhuyi.ZhuyiError, match="Pair 2"):
        translator.align(["好", "猫。" * 300], ["Good", "Cat"])
