import pytest

import zhuyi
from zhuyi.classifying.lexicon import read_lexicons

SMALL = {"good": 2, "bad": -2, "trouble": -1.7, "干净": 2, "不错": 2, "吵": -2}


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("It isn't good.", "negative"),
        ("Hardly any trouble.", "positive"),
        ("It is not only good.", "positive"),
        ("Not today. It is good.", "positive"),
        ("The food was good, but the room was bad.", "negative"),
        ("The food was bad. But the room was good.", "positive"),
        ("Although it looks bad, it is good.", "positive"),
        ("房間一點也不乾淨", "negative"),
        ("不错很干净", "positive"),
        ("晚上没有很吵", "positive"),
        ("干净，但是吵", "negative"),
    ],
)
def test_context_with_a_lexicon_alone(text, label):
    assert zhuyi.load(lexicon=SMALL).classify(text).label == label


def test_the_published_lexicons(shared_data):
    folder = shared_data / "lexicons"
    for path in ("vader/vader_lexicon.txt", "afinn/AFINN-en-165.txt"):
        found = zhuyi.load(lexicon=folder / path).classify(["I had no trouble at all.", "I never enjoyed a minute."])
        assert [(each.label, each.words[0].text) for each in found] == [
            ("positive", "trouble"),
            ("negative", "enjoyed"),
        ]
    for ending, encoding in (("utf8.txt", None), ("txt", "big5")):
        lists = [f"{label}={folder}/ntusd/{label}.{ending}" for label in ("positive", "negative")]
        found = zhuyi.Classifier(lexicon=lists, encoding=encoding).classify(["房间不干净", "房间很干净"])
        assert [each.label for each in found] == ["negative", "positive"]


@pytest.mark.parametrize(
    "content",
    [
        "good\t2\nvery bad\t-1.5\n",
        "My words\n\nWord;Note;Score\r\nGood;;2\r\nvery bad;x;-1,5\r\n",
        "good 2\nvery bad -1.5",
        "score,id,word\n2,7,good\n-1.5,8,very bad\n",
        "2\tgood\n-1.5\tvery bad\n",
        "wort,wert\ngood,+2\nvery bad,−1.5\n",
    ],
)
def test_files_as_people_type_them(tmp_path, content):
    (tmp_path / "words.txt").write_text(content, "utf-8")
    assert read_lexicons(tmp_path / "words.txt") == [{("good",): 2, ("very", "bad"): -1.5}]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("good\nfine\n", "positive="),
        ("good\t2\nbad\t-2\nodd\ttwo\n", "line 3"),
        ("good\t2\nbad\t1e9\n", "line 2"),
        ("a\tx\nb\tx\n", "has 1"),
    ],
)
def test_bad_files_are_named(tmp_path, content, message):
    (tmp_path / "words.txt").write_text(content)
    with pytest.raises(zhuyi.ZhuyiError, match=message):
        zhuyi.load(lexicon=tmp_path / "words.txt")


def test_an_edit_counts_at_once(tmp_path):
    (path := tmp_path / "words.tsv").write_text("refund\tbilling\ncrash\tbug\n")
    classifier = zhuyi.load(lexicon=path)
    assert classifier.classify("a crash").label == "bug"
    path.write_text("refund\tbilling\ncrash\taccident\n")
    assert classifier.classify("a crash").label == "accident"
