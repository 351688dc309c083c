import re
from pathlib import Path

import pytest

import zhuyi
from zhuyi.decoding.batching import search_all
from zhuyi.models.config import SearchOptions

GREETINGS = {"How are you?", "How are you doing?", "How is it going?", "How's it going?", "How're you doing?"}


def test_default_model_translates_greeting():
    assert zhuyi.load().translate(["你好吗？", "你好嗎？", "你好吗?"]) == ["How are you?"] * 3


@pytest.mark.parametrize("name", ["zh-en", "zh-en-rnn"])
def test_both_scripts_work(name):
    translator = zhuyi.load(name)
    assert set(translator.translate(["你好吗？", "你好嗎？", "你好吗?"])) <= GREETINGS
    simplified, traditional = translator.translate(["他们在图书馆学习汉语。", "他們在圖書館學習漢語。"])
    assert simplified == traditional
    assert "library" in simplified


def test_chinese_output_has_chinese_punctuation_and_spacing():
    sources = ["If it rains, we will stay at home.", "Where is the station?", "I am hungry. Let's eat!"]
    for translation in zhuyi.load("en-zh").translate(sources):
        assert re.fullmatch("[\u4e00-\u9fff，。！？]+[。！？]", translation)


@pytest.mark.parametrize(
    ("name", "source", "pattern"),
    [
        ("zh-en", "请把X1发给X2。", r".*X1 to (the )?X2\."),
        ("zh-en", "X1的X2坏了。", r"(The )?X1's X2 .*|The X2 of (the )?X1 .*"),
        ("zh-en", "我昨天在X1买了X2。", r"I bought .*X2 .*X1.*"),
        ("en-zh", "I bought X1 in X2 yesterday.", "我.*X2.*买.*X1。"),
        ("en-zh", "Please send X1 to X2.", ".*X1.*X2.*"),
    ],
)
def test_model_places_sentinels_without_repair(name, source, pattern):
    translator = zhuyi.load(name)
    ((best, *_),) = search_all(translator.engine, translator.model.encode_sources([source]), SearchOptions())
    assert re.fullmatch(pattern, translator.tokenizer.decode([best.tokens])[0])


@pytest.mark.parametrize(
    ("name", "test_set", "min_bleu"),
    [
        ("zh-en", "broad-zh-en/dev.tsv", 12.5),
        ("en-zh", "broad-zh-en/dev.tsv", 19),
        ("zh-en", "tatoeba-zh-en/test.tsv", 30.5),
        ("zh-en-rnn", "tatoeba-zh-en/test.tsv", 24),
    ],
)
def test_the_models_as_shipped_keep_their_documented_score(shared_data, name, test_set, min_bleu):
    assert zhuyi.load(name).evaluate(shared_data / test_set)["bleu"] >= min_bleu


def test_bundled_files_take_under_45_mb():
    directory = Path(zhuyi.__file__).parent / "bundled"
    assert sum(path.stat().st_size for path in directory.rglob("*") if path.is_file()) < 45_000_000
