import re
import shutil
import subprocess
from functools import partial

import polib
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import zhuyi
from zhuyi.documents.catalogues import translate_catalogue


@pytest.fixture(scope="module")
def bundled():
    return zhuyi.load().translate_document


@pytest.fixture(scope="module")
def german(t5_small):
    return partial(t5_small.translate_document, target="de")


def tags(html):
    return sorted(re.findall(r"<[^>]*>", html))


def test_an_inline_tag_stays_on_its_words_in_one_sentence(german, t5_small):
    found = german('<p>I have <b>bought</b> the <a href="/h?a=1&amp;b">red house</a> today.</p>', "html")
    assert re.sub("<[^>]*>", "", found) == t5_small.translate("I have bought the red house today.", target="de")
    assert "<b>gekauft</b>" in found
    assert '<a href="/h?a=1&amp;b">rote Haus</a>' in found


def test_html_keeps_everything_but_its_words(bundled):
    page = """<!DOCTYPE html>\r
<html lang=zh><head><meta charset="gbk"><title>你好吗？</title><script>if (a<b) alert("你好")</script></head>\r
<body><!-- 注释 --><p CLASS='a'>\r
  我喜欢<em>猫</em>。<br>他不喜欢<code>a &lt; 你好</code>。\r
</p><pre>你好  </pre><p translate="no">你好</p><img alt="我喜欢猫。" src=a.png></body></html>"""
    found = bundled(page, "html")
    assert found.startswith('<!DOCTYPE html>\r\n<html lang="en"><head><meta charset="utf-8"><title>H')
    assert (
        '<script>if (a<b) alert("你好")</script></head>\r\n'
        "<body><!-- 注释 --><p CLASS='a'>\r\n  I like <em>cats</em>.<br>He " in found
    )
    assert found.endswith(
        " <code>a &lt; 你好</code>.\r\n</p><pre>你好  </pre>"
        '<p translate="no">你好</p><img alt="I like cats." src=a.png></body></html>'
    )


def test_a_translation_never_becomes_markup(bundled):
    assert bundled("<p>猫</p>", "html", glossary={"猫": "<script>&"}) == "<p>&lt;script&gt;&amp;</p>"
    assert bundled("猫", "markdown", glossary={"猫": "# *a* <b>"}) == r"\# \*a\* \<b>"
    with pytest.raises(zhuyi.ZhuyiError, match="nested"):
        bundled("<b>" * 5000 + "猫", "html")


@settings(max_examples=40)
@given(
    st.lists(
        st.sampled_from(
            ["<b>", "</b>", "<i>", "</i>", "<p>", "<img>", "<code>x</code>", "我", "喜欢猫", "。", " ", "12"]
        ),
        max_size=14,
    )
)
def test_every_tag_comes_out_once_whatever_the_nesting(bundled, pieces):
    assert tags(bundled("".join(pieces), "html", beam=1)) == tags("".join(pieces))


def test_markdown_keeps_its_structure_links_and_code(german):
    source = """---
title: My page
---
# The house #

> The **red house** is
> very old.  
> Run `make all` in the [big garden](http://a.example/x_(1) "Title").

- [x] She has opened the [door][ref].[^1]
  1. See <https://b.example> and ![a small dog](dog.png)

| Name | Price |
|------|------:|
| Green apple | 5 |

```python
print("The house")
```

<p align="center">The cat is <b>black</b>.</p>

[ref]: http://c.example
[^1]: This is a note.
"""  # noqa: W291
    found, parser = german(source, "markdown"), MarkdownIt().enable("table")
    assert tags(re.sub('alt="[^"]*"', "", parser.render(found))) == tags(
        re.sub('alt="[^"]*"', "", parser.render(source))
    )
    for kept in (
        "---\ntitle: My page\n---\n# Das Haus #\n",
        "**rote Haus**",
        "`make all`",
        '(http://a.example/x_(1) "Title")',
        "- [x] ",
        "[Tür][ref]",
        "[^1]\n",
        "Hund](dog.png)",
        "| Name | Preis |",
        'print("The house")',
        "<b>schwarz</b>",
        "\n[^1]: D",
    ):
        assert kept in found


def test_subtitles_keep_timing_and_styling(german):
    srt = "1\n00:00:01,000 --> 00:00:02,500\n{\\an8}The <i>red house</i> by the\nriver is very old.\n\n"
    srt += "2\n00:00:03,000 --> 00:00:04,000\n- Good morning.\n- Thank you.\n"
    first, second = (cue.splitlines() for cue in german(srt, "srt").split("\n\n"))
    assert (first[:2], len(first)) == (srt.splitlines()[:2], 4)
    assert first[2].startswith("{\\an8}Das <i>rote Haus</i>")
    assert second[2] == "- Guten Morgen."
    assert second[3].startswith("- ")
    start = "WEBVTT\n\nNOTE The house\n\nintro\n00:01.000 --> 00:02.000 line:0 align:start\n<v Bob><c.loud>"
    assert german(f"{start}Good morning.</c>\n", "vtt") == f"{start}Guten Morgen.</c>\n"
    with pytest.raises(zhuyi.ZhuyiError, match="no subtitles"):
        german("Just text.", "srt")


def test_real_subtitles(bundled, shared_data):
    source = "\n\n".join(
        (shared_data / "formats/srt-hf-course/pipeline.zh-CN.srt").read_text("utf-8").split("\n\n")[:12]
    )
    timing = partial(re.findall, r"(?m)^\d+\n.*-->.*$")
    assert timing(bundled(source, "srt")) == timing(source) != []


CATALOGUE = r"""msgid ""
msgstr ""
"Project-Id-Version: a 1\n"
"Content-Type: text/plain; charset=CHARSET\n"
"Plural-Forms: nplurals=INTEGER; plural=EXPRESSION;\n"

#. A note
#: a.c:1
#, c-format
msgctxt "menu"
msgid "Could not open the file %s.\n"
msgstr ""

#, python-format
msgid "%(count)d house"
msgid_plural "%(count)d houses"
msgstr[0] ""
msgstr[1] ""

msgid "Cat"
msgstr "Mieze"

#~ msgid "Old"
#~ msgstr ""
"""


def test_a_catalogue_is_filled_in_place_and_passes_msgfmt(cli, t5_small, tmp_path):
    (path := tmp_path / "de.po").write_text(CATALOGUE)
    assert cli("translate", "-m", "t5-small", "--target", "de", "-i", path, "-o", path).code == 0
    file, houses, cat, old = polib.pofile(str(path))
    assert (file.msgctxt, file.comment, file.occurrences, file.flags) == (
        "menu",
        "A note",
        [("a.c", "1")],
        ["fuzzy", "c-format"],
    )
    assert re.fullmatch(r".*Datei %s.*\n", file.msgstr)
    assert houses.msgstr_plural == {0: "%(count)d Haus", 1: "%(count)d Häuser"}
    assert (cat.msgstr, cat.fuzzy, old.msgstr) == ("Mieze", False, "")
    if shutil.which("msgfmt"):
        subprocess.run(["msgfmt", "-c", "--use-fuzzy", "-o", tmp_path / "de.mo", path], check=True)


@pytest.mark.parametrize(("flag", "expected"), [("c-format", "%2$d in %1$s"), ("python-format", "%s in %d")])
def test_arguments_that_changed_places_still_fit(flag, expected):
    found = translate_catalogue(
        f'#, {flag}\nmsgid "%s has %d"\nmsgstr ""\n', lambda texts: ["%d in %s"] * len(texts), "de"
    )
    assert polib.pofile(found)[0].msgstr == expected


def test_a_failed_run_leaves_its_input_as_it_was(cli, tmp_path):
    (path := tmp_path / "a.srt").write_text("no times")
    assert cli("translate", "-i", path, "-o", path).code == 1
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("a.srt", "no times")]
