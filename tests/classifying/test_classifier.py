import csv
import json
import random

import openpyxl
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import zhuyi
from zhuyi.text.labelled import read_labelled
from zhuyi.text.units import unit_places


@pytest.fixture(scope="module")
def classifier(classifier_folder):
    return zhuyi.load(classifier_folder)


def test_it_learns_three_labels_in_two_languages_and_names_the_word(classifier):
    found = classifier.classify(["we found it Superb", "房間很吵", "so the soup was", "dreadful"])
    assert [each.label for each in found] == ["good", "bad", "food", "bad"]
    assert [each.words[0].text for each in found[:3]] == ["Superb", "很吵", "soup"]


def test_a_long_review_is_read_to_its_end(classifier):
    assert classifier.classify("unheard " * 5000 + "awful filthy").label == "bad"


@given(st.lists(st.text(max_size=30) | st.sampled_from(["not lovely", "soup 干净 !"]), max_size=4), st.booleans())
def test_any_texts_in_a_batch_equal_themselves_alone(classifier, texts, edited):
    lexicon = {"soup": "bad"} if edited else None
    for text, together in zip(texts, classifier.classify(texts, lexicon=lexicon), strict=True):
        assert together.probabilities == pytest.approx(
            classifier.classify(text, lexicon=lexicon).probabilities, abs=1e-4
        )
        assert all(text[word.start : word.end] == word.text for word in together.words)


@pytest.mark.parametrize("lexicon", [None, {"room": "food"}])
def test_the_explanation_is_the_computation(classifier, open_page, lexicon):
    text = "the room was lovely </script> but so filthy"
    explanation, result = classifier.explain(text, lexicon=lexicon), classifier.classify(text, lexicon=lexicon)
    (layer,) = explanation.trace.passages[0].layers
    logits = zhuyi.attend(layer.query, layer.key, layer.value, score="dot", bias=layer.bias)
    torch.testing.assert_close(logits.softmax(-1).flatten(), torch.tensor(list(result.probabilities.values())))
    page = open_page(explanation.html())
    assert page.locator(".marked").text_content() == text
    assert float(page.locator(".chosen .weight").get_attribute("data-weight")) == pytest.approx(
        result.confidence, abs=0.002
    )


def test_an_edit_overrules_what_was_learned(classifier):
    assert classifier.classify("the room was filthy").label == "bad"
    assert classifier.classify("the room was filthy", lexicon={"filthy": 2}).label == "good"
    assert classifier.classify("the room was not filthy", lexicon={"filthy": "good"}).label != "good"
    with pytest.raises(zhuyi.ZhuyiError, match="fits none"):
        classifier.classify("x", lexicon={"filthy": "spam"})


def test_a_table_keeps_its_rows_and_columns_and_gains_no_formula(classifier_folder, cli, tmp_path):
    rows = [["id", "Review", "label"], ["1", "so\nlovely", "x"], ["2", "", ""], ["-3", "=cmd|awful", "y"]]
    with (path := tmp_path / "in.csv").open("w", newline="", encoding="utf-8-sig") as stream:
        csv.writer(stream, delimiter=";").writerows(rows)
    for name in ("out.csv", "out.xlsx"):
        assert cli("classify", "-m", classifier_folder, "-i", path, "-o", tmp_path / name).code == 0
    with (tmp_path / "out.csv").open(newline="", encoding="utf-8") as stream:
        header, *found = csv.reader(stream)
    assert header == [*rows[0], "predicted_label", "confidence", "deciding_words"]
    assert [row[:4] for row in found] == [[*rows[1], "good"], [*rows[2], ""], ["-3", "'=cmd|awful", "y", "bad"]]
    cell = openpyxl.load_workbook(tmp_path / "out.xlsx").active["B4"]
    assert (cell.value, cell.data_type) == ("=cmd|awful", "s")


def test_the_commands(classifier_folder, cli, write_table, reviews, tmp_path):
    lines = cli("classify", "-m", classifier_folder, stdin=b"lovely\n\nsoup\n").out.splitlines()
    assert [line.partition("\t")[0] for line in lines] == ["good", "", "food"]
    scores = json.loads(cli("evaluate", write_table(reviews), "-m", classifier_folder, "--json").out)
    assert scores == {"accuracy": 1, "f1": 1}
    assert cli("explain", "so lovely", "-m", classifier_folder, "-o", tmp_path / "a.svg").code == 0
    assert "needs a trained model" in cli("classify", "x").err
    assert "is a classifier" in cli("translate", "x", "-m", classifier_folder).err


@pytest.mark.parametrize(
    "content",
    [
        "text,label\n{0},1\n{1},0\n",
        "Survey 3\n\nLABEL;id;Review\n1;7;{0}\n\n0;8;{1}\n",
        "1\t{0}\n0\t{1}\n",
        '{{"text": "{0}", "label": 1}}\n{{"label": 0, "text": "{1}"}}\n',
    ],
)
def test_labelled_tables_as_people_save_them(tmp_path, content):
    (path := tmp_path / ("a.jsonl" if content[0] == "{" else "a.csv")).write_text(
        content.format("a fine stay", "太吵了"), "utf-8"
    )
    assert read_labelled(path) == (["a fine stay", "太吵了"], ["1", "0"])


def test_token_vectors_from_an_encoder(tmp_path, reviews):
    import transformers

    words = [
        "[PAD]",
        "[UNK]",
        "[CLS]",
        "[SEP]",
        "[MASK]",
        *sorted({word for text, _ in reviews for word in text.split()}),
    ]
    transformers.BertTokenizer(vocab={word: number for number, word in enumerate(words)}).save_pretrained(
        tmp_path / "bert"
    )
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    transformers.BertModel(transformers.BertConfig(vocab_size=len(words), **sizes)).save_pretrained(tmp_path / "bert")
    zhuyi.train(reviews, tmp_path / "model", arch="classifier", init=tmp_path / "bert", steps=30)
    (tmp_path / "bert").rename(tmp_path / "gone")
    classifier = zhuyi.load(tmp_path / "model")
    assert classifier.model.network.from_encoder.weight.any()
    assert [each.label for each in classifier.classify(["lovely", "unheard " * 900 + "awful filthy", "\u200b"])][
        :2
    ] == ["good", "bad"]


def test_on_real_reviews_the_deciding_words_decide(shared_data, tmp_path):
    folder, rng = shared_data / "sentiment" / "sst2", random.Random(0)
    lexicon = shared_data / "lexicons/vader/vader_lexicon.txt"
    classifier = zhuyi.train(folder / "train.csv", tmp_path, arch="classifier", lexicon=lexicon)
    assert classifier.evaluate(folder / "dev.csv")["accuracy"] > 0.83
    texts = read_labelled(folder / "dev.csv").texts
    results = classifier.classify(texts)

    def changed(places_of):
        shorter = [
            "".join(" " if any(start <= n < end for start, end in places) else each for n, each in enumerate(text))
            for text, places in zip(texts, map(places_of, texts, results, strict=True), strict=True)
        ]
        return sum(new.label != old.label for new, old in zip(classifier.classify(shorter), results, strict=True))

    deciding = changed(lambda _, result: [(word.start, word.end) for word in result.words])
    assert deciding > 4 * changed(lambda text, result: rng.sample(unit_places(text), len(result.words)))
