"""With no model named, the languages or the text choose between the bundled zh-en and en-zh."""

import re

import pytest

import zhuyi

CHINESE = "他们在图书馆看书。"
ENGLISH = "They are reading in the library."


@pytest.fixture(scope="module")
def translator():
    return zhuyi.load()


@pytest.fixture(scope="module")
def expected():
    return {CHINESE: zhuyi.load("zh-en").translate(CHINESE), ENGLISH: zhuyi.load("en-zh").translate(ENGLISH)}


@pytest.mark.parametrize("text", [CHINESE, ENGLISH])
def test_text_chooses_direction(cli, translator, expected, text):
    assert translator.translate(text) == translator.explain(text).trace.output == expected[text]
    assert translator.translate(iter(["", text])) == ["", expected[text]]
    assert cli("translate", text).out == cli("translate", stdin=text.encode()).out == f"{expected[text]}\n"
    assert translator.align(text, expected[text])


@pytest.mark.parametrize("languages", [{"source": "en"}, {"target": "zh"}, {"source": "English", "target": "zh-CN"}])
def test_languages_choose_direction(translator, expected, languages):
    assert zhuyi.load(**languages).name == "en-zh"
    assert translator.translate([CHINESE, ENGLISH], **languages) == [CHINESE, expected[ENGLISH]]
    assert translator.evaluate([(ENGLISH, expected[ENGLISH])], **languages)["bleu"] == pytest.approx(100)


@pytest.mark.parametrize("option", [("--target", "de"), ("--source", "fr"), ("--source", "en", "--target", "en")])
def test_unsupported_pair_is_refused_with_hint(cli, option):
    outcome = cli("translate", *option, "Hello")
    assert (outcome.code, outcome.out) == (1, "")
    assert f"zhuyi models {' '.join(option)}" in outcome.err


def test_file_keeps_one_direction_across_blocks(cli, expected, tmp_path):
    path = tmp_path / "input.txt"
    path.write_text(f"{CHINESE}\n" + "\n" * 70_000 + f"{ENGLISH}\n", "utf-8")
    lines = cli("translate", "-i", path).out.splitlines()
    assert (lines[0], lines[-1]) == (expected[CHINESE], ENGLISH)


def test_document_direction_ignores_markup_and_code(translator, expected):
    script = "<script>// this comment has far more english words than the page has chinese characters in it</script>"
    assert expected[CHINESE] in translator.translate_document(f"{script * 3}<p>{CHINESE}</p>", "html")
    page = translator.translate_document(f'<html lang="en"><p>{ENGLISH}</p></html>', "html")
    assert page == f'<html lang="zh"><p>{expected[ENGLISH]}</p></html>'
    catalogue = f'msgid "cat"\nmsgstr "{CHINESE * 3}"\n\nmsgid "{ENGLISH}"\nmsgstr ""\n'
    assert f'msgstr "{expected[ENGLISH]}"' in translator.translate_document(catalogue, "po")


def test_glossary_of_default_translator_serves_both_directions():
    translator = zhuyi.load()
    translator.glossary.update({"图书馆": "reading room", "library": "阅览室"})
    assert "reading room" in translator.translate(CHINESE)
    assert "阅览室" in translator.translate(ENGLISH)


@pytest.mark.parametrize("target", ["zh-Hant", "zh-TW", "zh_HK"])
def test_traditional_target_converts_model_output_only(translator, target):
    assert "圖書館" in translator.translate(ENGLISH, target=target)
    actual = translator.translate("They use `图书` in the library.", target=target, glossary={"library": "资料室"})
    assert re.fullmatch("他們.*", actual)
    assert "`图书`" in actual
    assert "资料室" in actual


def test_traditional_target_keeps_inline_tags_on_their_words(translator):
    assert "<b>圖書館</b>" in translator.translate_document("I am in the <b>library</b> now.", "html", target="zh-Hant")


def test_chinese_inside_english_is_copied(translator):
    assert "注意力机制" in translator.translate("I do not know what the word 注意力机制 means in this book.")
