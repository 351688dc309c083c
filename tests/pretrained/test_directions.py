import pytest

import zhuyi
from zhuyi.server.models import Models


def get_language_tokens(translator, **options):
    """Return the language tokens that the network received during a translation."""
    (passage,) = translator.explain("Water", beam=1, protect=False, **options).trace.passages
    language_piece = translator.tokenizer.language_piece
    return [token for token in (*passage.source, *passage.target) if language_piece.fullmatch(token)]


@pytest.mark.parametrize(
    ("name", "target", "expected"),
    [
        *[("opus-mt-en-zh", target, ">>cmn_Hans<<") for target in (None, "zh", "zho", "zh-CN", "Chinese")],
        *[("opus-mt-en-zh", target, ">>cmn_Hant<<") for target in ("zh-Hant", "zh-TW", "zh_HK")],
        ("opus-mt-en-zh", "yue_Hant", ">>yue_Hant<<"),
        ("opus-mt-en-zh", "wuu", ">>wuu<<"),
        *[("opus-mt-en-pt", target, ">>por<<") for target in (None, "pt", "pt-PT")],
        *[("opus-mt-en-pt", target, ">>pob<<") for target in ("pob", "pt-BR")],
    ],
)
def test_marian_target_selects_its_token(random_model, name, target, expected):
    directory = random_model(name).folder
    assert get_language_tokens(zhuyi.load(directory, source="en", target=target)) == [expected]
    server_models = Models([zhuyi.load(directory)], None, None, {})
    translator, options = server_models.translator(server_models.route("en", target, []))
    assert get_language_tokens(translator, **options) == [expected]


def test_call_overrides_each_side_of_the_loaded_direction(random_model):
    translator = zhuyi.load(random_model("nllb").folder, source="en", target="de")
    assert get_language_tokens(translator) == ["eng_Latn", "deu_Latn"]
    assert get_language_tokens(translator, target="zh") == ["eng_Latn", "zho_Hans"]
    assert get_language_tokens(translator, source="zh-TW") == ["zho_Hant", "deu_Latn"]
    assert len(translator.align(["Water"], ["Hund"])) == 1
    assert "bleu" in translator.evaluate([("Water", "Hund")], beam=1)


@pytest.mark.parametrize(
    ("name", "at_load", "per_call"),
    [
        ("m2m100", {"source": "en"}, {"target": "de"}),
        ("m2m100", {"target": "de"}, {"source": "en"}),
        ("flan-t5", {"target": "en"}, {"source": "de"}),
        ("opus-mt-zh-en", {"source": "yue"}, {"target": "en"}),
    ],
)
def test_direction_may_be_completed_per_call(random_model, name, at_load, per_call):
    directory = random_model(name).folder
    expected = zhuyi.load(directory).translate("Water", beam=1, **at_load, **per_call)
    assert zhuyi.load(directory, **at_load).translate("Water", beam=1, **per_call) == expected


@pytest.mark.parametrize(
    ("name", "languages", "message"),
    [
        ("opus-mt-zh-en", {"source": "en"}, "from 'zho', not 'en'"),
        ("opus-mt-en-zh", {"target": "ja"}, "into 'zho', not 'ja'"),
        ("m2m100", {"target": "tlh"}, "no target language 'tlh'"),
        ("m2m100", {"source": "tlh"}, "no source language 'tlh'"),
        ("t5", {"target": "en"}, "no target language 'en'"),
    ],
)
def test_wrong_direction_is_refused_at_load(random_model, name, languages, message):
    with pytest.raises(zhuyi.ZhuyiError, match=message):
        zhuyi.load(random_model(name).folder, **languages)


def test_classifier_refuses_a_direction():
    with pytest.raises(zhuyi.ZhuyiError, match="target: for translators only"):
        zhuyi.load(lexicon={"good": 1}, target="en")


@pytest.mark.parametrize(
    ("names", "source", "target", "expected"),
    [
        (["nllb"], None, None, None),
        (["nllb"], "zh", None, None),
        (["nllb"], None, "en", None),
        (["nllb"], "zh", "en", ("zho_Hans", "eng_Latn")),
        (["madlad"], None, None, None),
        (["marian with several targets"], None, None, None),
        (["marian with several targets"], None, "nl", ("en", "nld")),
        (["nllb", "opus-mt-zh-en"], None, None, ("zh", "en")),
        (["opus-mt-en-zh"], None, None, ("en", "zh")),
        (["t5", "opus-mt-zh-en"], None, None, ("en", "de")),
        (["t5", "opus-mt-zh-en"], "zh", None, ("zh", "en")),
        (["t5"], None, "fr", ("en", "fr")),
    ],
)
def test_server_has_no_arbitrary_default_direction(random_model, names, source, target, expected):
    translators = [zhuyi.load(random_model(name).folder) for name in names]
    assert Models(translators, source, target, {}).home == expected


def test_server_without_a_default_direction_asks_for_languages(random_model, tmp_path):
    translators = [zhuyi.load(random_model("nllb").folder)]
    with pytest.raises(zhuyi.ZhuyiError, match="Name the target language"):
        Models(translators, None, None, {}).route("en", None, [])
    with pytest.raises(zhuyi.ZhuyiError, match="--source and --target"):
        Models(translators, None, None, {"glossary": tmp_path / "terms.csv"})
