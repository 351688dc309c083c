import pytest
from transformers.models.nllb.tokenization_nllb import FAIRSEQ_LANGUAGE_CODES

from zhuyi.text.language_codes import match_language
from zhuyi.text.model_languages import M2M100_LANGUAGES

NLLB = ["arb_Arab", "arb_Latn", "arz_Arab", "eng_Latn", "nob_Latn", "swh_Latn", "yue_Hant", "zho_Hant", "zho_Hans"]


@pytest.mark.parametrize(
    ("asked", "codes", "expected"),
    [
        *[(asked, NLLB, "zho_Hans") for asked in ("zh", "zh-CN", "Chinese", "ZHO-hans")],
        *[(asked, NLLB, "zho_Hant") for asked in ("zh-TW", "zh_Hant")],
        ("ar", NLLB, "arb_Arab"),
        ("sw", NLLB, "swh_Latn"),
        ("en-GB", NLLB, "eng_Latn"),
        ("zh", ["cmn", "cmn_Hans", "cmn_Hant", "yue"], "cmn_Hans"),
        ("pt", ["pt_BR", "pt", "es"], "pt"),
        ("pt-BR", ["pt_BR", "pt", "es"], "pt_BR"),
        ("tlh", NLLB, None),
    ],
)
def test_the_usual_names_find_a_models_code(asked, codes, expected):
    assert match_language(asked, codes) == expected


@pytest.mark.parametrize(
    ("requested", "codes", "expected"),
    [
        ("fa", FAIRSEQ_LANGUAGE_CODES, "pes_Arab"),
        ("fa-IR", FAIRSEQ_LANGUAGE_CODES, "pes_Arab"),
        ("fa-AF", FAIRSEQ_LANGUAGE_CODES, "prs_Arab"),
        ("prs", FAIRSEQ_LANGUAGE_CODES, "prs_Arab"),
        ("no", FAIRSEQ_LANGUAGE_CODES, "nob_Latn"),
        ("nn", FAIRSEQ_LANGUAGE_CODES, "nno_Latn"),
        ("ps", FAIRSEQ_LANGUAGE_CODES, "pbt_Arab"),
        ("qu", FAIRSEQ_LANGUAGE_CODES, "quy_Latn"),
        ("ak", FAIRSEQ_LANGUAGE_CODES, "aka_Latn"),
        ("tw", FAIRSEQ_LANGUAGE_CODES, "twi_Latn"),
        ("繁體中文", FAIRSEQ_LANGUAGE_CODES, "zho_Hant"),
        ("nb", M2M100_LANGUAGES, "no"),
        ("nso", M2M100_LANGUAGES, "ns"),
        ("nn", M2M100_LANGUAGES, None),
        ("nob", ["no", "nb"], "nb"),
        ("pt-BR", ["por", "pob"], "pob"),
        ("pt-PT", ["por", "pob"], "por"),
        ("sw", ["swc", "swh"], "swh"),
        ("sr-Latn", ["sr", "sh"], "sh"),
        ("zh-Hant", ["zh_cn", "zh_tw", "zh"], "zh_tw"),
    ],
)
def test_match_does_not_depend_on_the_order_of_codes(requested, codes, expected):
    assert match_language(requested, codes) == match_language(requested, codes[::-1]) == expected


def test_nllb_accepts_each_m2m100_language_that_it_has():
    unmatched = [code for code in M2M100_LANGUAGES if not match_language(code, FAIRSEQ_LANGUAGE_CODES)]
    assert unmatched == ["br", "fy"]
