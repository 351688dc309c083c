import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import zhuyi
from zhuyi import Glossary


def terms(glossary, text):
    return [(text[span.start : span.end], span.written) for span in Glossary(glossary).spans(text, [])]


@pytest.mark.parametrize(
    ("glossary", "text", "expected"),
    [
        ({"bank": "Bank", "river bank": "Ufer"}, "The banker sat on the river bank.", [("river bank", "Ufer")]),
        ({"a b": "1", "b c d": "2"}, "a b c d", [("b c d", "2")]),
        ({"C++": "", "e-bike": "Rad"}, "E-bike, C++.", [("E-bike", "Rad"), ("C++", "C++")]),
        ({"注意力": "attention"}, "自注意力機制", [("注意力", "attention")]),
        ({"图书馆": "library"}, "在圖書館裡", [("圖書館", "library")]),
        ({"US": "USA", "Apple": None, "Lamp": "Lampe"}, "Give us an apple and a lamp", [("lamp", "Lampe")]),
        ({"May": "Mai", "may": "darf"}, "may I, in May", [("may", "darf"), ("May", "Mai")]),
    ],
)
def test_which_words_are_terms(glossary, text, expected):
    assert terms(glossary, text) == expected


@given(
    st.lists(st.text("ab 注+", min_size=1, max_size=4).filter(str.strip), max_size=5), st.text("ab 注+", max_size=30)
)
def test_terms_never_overlap(listed, text):
    edges = [edge for span in Glossary(dict.fromkeys(listed, "x")).spans(text, []) for edge in span[:2]]
    assert edges == sorted(edges)


def test_a_term_stands_once_in_its_place_with_t5(t5_small):
    def translate(text, glossary):
        return t5_small.translate(text, target="de", glossary=glossary)

    found = translate("The lamp by the window is broken.", {"lamp": "alte blaue Leuchte"})
    assert found.split()[1:4] == ["alte", "blaue", "Leuchte"]
    assert "Fenster" in found
    assert "Lampe" not in found
    found = translate("The banker sat on the river bank.", {"bank": "Geldhaus", "river bank": "Ufer"})
    assert (found.count("Ufer"), "Geldhaus" in found) == (1, False)
    found = translate("I read about C++ and 注意力 on my e-bike.", {"e-bike": "Pedelec", "C++": "", "注意力": "Öl"})
    assert [found.count(term) for term in ("Pedelec", "C++", "Öl")] == [1, 1, 1]
    assert translate("The dog sees a dog at https://dog.example/dog.", {"dog": "Köter"}).count("Köter") == 2


@pytest.mark.parametrize("name", ["zh-en", "zh-en-rnn"])
def test_terms_with_the_bundled_models(name):
    translator = zhuyi.load(name)
    translator.glossary.update({"猫": "Siamese kitty", "注意力": "attention", "机制": "mechanism"})
    assert translator.translate("我喜欢猫。") == "I like Siamese kitty."
    assert translator.translate("注意力机制。") == "attention mechanism."
    del translator.glossary["猫"]
    assert "cat" in translator.translate("我喜欢猫。")


def test_a_model_that_knows_no_stand_ins_gets_the_term_by_its_attention(trained_folder):
    found = zhuyi.load(trained_folder).translate("one five three", glossary={"five": "伍"})
    assert found == "三、伍、一"


def test_an_edit_of_the_file_counts_at_once_and_json_reports_it(tmp_path, cli):
    translator, path = zhuyi.load(), tmp_path / "terms.csv"
    for term in ("kitty", "tomcat"):
        path.write_text(f"My terms\n\nEnglish;Chinese;Note\n{term};猫;x\n", "utf-16")
        assert term in translator.translate("我喜欢猫。", glossary=path)
    (entry,) = json.loads(cli("translate", "我喜欢猫。", "--glossary", path, "--json").out)["entries"]
    assert entry == {"kind": "term", "source": "猫", "target": "tomcat", "weight": 1, "similarity": 1}


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("", {}),
        ("source,target\n", {}),
        ("PyTorch\nC++\n", {"PyTorch": "PyTorch", "C++": "C++"}),
        ("a\tb\nc\nd\n", {"a": "b", "c": "c", "d": "d"}),
    ],
)
def test_empty_files_and_terms_to_keep(tmp_path, content, expected):
    (tmp_path / "terms.csv").write_text(content)
    assert Glossary.read(tmp_path / "terms.csv", "en", "de") == expected


def test_a_file_of_other_languages_is_refused(tmp_path):
    (tmp_path / "terms.tsv").write_text("en\tfr\ncat\tchat\n")
    with pytest.raises(zhuyi.ZhuyiError, match=r"'fr' where .* 'de'"):
        Glossary.read(tmp_path / "terms.tsv", "en", "de")


def test_the_real_files_load_in_either_direction(shared_data):
    csv, tbx = shared_data / "formats/tico19/g_zh-CN_en.csv", shared_data / "formats/omegat/sampleTBXfile.tbx"
    assert Glossary.read(csv, "zh", "en")["无症状感染者"] == "Asymptomatic infection"
    assert Glossary.read(csv, "en", "zh")["Asymptomatic infection"] == "无症状感染者"
    assert Glossary.read(tbx, "hu", "en") == {"hu translation": "alpha smoothing factor"}
    assert Glossary.read(tbx) == {"alpha smoothing factor": "hu translation"}
