"""The synthetic training pairs must be right, since the bundled models learn whatever they say."""

import importlib
import re
from decimal import Decimal
from pathlib import Path

import pytest

from zhuyi.text.numbers import values_in


@pytest.fixture
def import_recipe(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "recipes")
    return importlib.import_module


@pytest.fixture
def augmenter(import_recipe):
    corpora = import_recipe("corpora")
    dictionary = import_recipe("dictionary")
    entries = [dictionary.Entry("苹果", ["apple"], "noun"), dictionary.Entry("图书馆", ["library"], "noun")]
    aligner = dictionary.WordAligner(entries, {"apple", "library"})
    pairs = [
        corpora.Pair("汤姆在图书馆吃了一个苹果。", "Tom ate an apple in the library."),
        corpora.Pair("她卖了25个苹果。", "She sold 25 apples."),
        corpora.Pair("这里有30万人。", "There are 300,000 people here."),
        corpora.Pair("他3月8日住在17号房间。", "He stayed in room 17 on March 8."),
    ]
    return import_recipe("augmentation").Augmenter(list(map(aligner.align_pair, pairs)), entries, [], seed=0)


def test_sentinels_occur_once_on_each_side(augmenter):
    pairs = [augmenter.build_sentinel_pair() for _ in range(200)]
    sentinels = [[sorted(re.findall(r"X\d+", side)) for side in pair[:2]] for pair in pairs]
    for chinese, english in sentinels:
        assert chinese == english == sorted(set(chinese))
    assert max(len(chinese) for chinese, _ in sentinels) == 3


@pytest.mark.parametrize("direction", ["zh-en", "en-zh"])
def test_substituted_numbers_have_same_value_on_both_sides(augmenter, direction):
    for pair in (augmenter.build_number_pair(direction) for _ in range(500)):
        chinese_value = max(values_in(pair.chinese, "zh"))
        assert chinese_value == max(values_in(pair.english, "en"), default=Decimal(0)), pair


def test_dev_and_test_sentences_are_excluded_from_training(import_recipe, tmp_path, monkeypatch):
    corpora = import_recipe("corpora")
    monkeypatch.setattr(corpora, "NARROW_DOMAINS", {})
    files = {
        "tatoeba-zh-en/train.tsv": "我餓了。\tHungry.\n他来了.\tHe came.\n天黑了。\tDark.\n貓餓!\tIt’s hungry!\n",
        "tatoeba-zh-en/dev.tsv": "我饿了。\tI am hungry.\n",
        "tatoeba-zh-en/test.tsv": "他來了。\tHe has come.\n",
        "broad-zh-en/dev.tsv": "天黑了。\tNight fell.\n",
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content, "utf-8")
    assert corpora.read_corpora(tmp_path) == {"tatoeba": [corpora.Pair("猫饿！", "It's hungry!")]}
