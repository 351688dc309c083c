import pytest

import zhuyi


@pytest.mark.filterwarnings("error")  # matplotlib warns of each glyph that it lacks.
def test_chinese_is_drawn_from_the_font_that_comes_along(cli, tmp_path):
    for name in ("figure.svg", "figure.PNG", "figure.pdf"):
        assert cli("explain", "你好吗？我有$3和$4。", "-o", tmp_path / name, "--layers", 1, "--head", 2).code == 0
    svg = (tmp_path / "figure.svg").read_text("utf-8")
    assert "DroidSansFallback" in svg
    assert "<text" not in svg
    assert "Cross-attention, layer 1, head 2" in svg
    assert (tmp_path / "figure.PNG").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["好", "-o", "a.jpg"], ".html, .svg, .png"),
        (["好", "-o", "a.svg", "--head", 9], "from 0 to 3"),
        (["好", "-o", "a.html", "--layers", "x"], "0,5-7"),
        (["好", "-o", "a.html", "--layers", 9], "from 0 to 3"),
        (["12", "-o", "a.html"], "nothing to explain"),
        (["好猫" * 2000, "-o", "a.html"], "at most 1,024"),
    ],
    ids=["ending", "head", "layers", "layer", "no words", "long"],
)
def test_what_cannot_be_drawn_is_refused(cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    outcome = cli("explain", *arguments)
    assert outcome.code == 1
    assert message in outcome.err
    assert not list(tmp_path.iterdir())


def test_a_model_without_attention_says_so(tmp_path, number_pairs):
    translator = zhuyi.train(number_pairs(20), tmp_path, arch="rnn", attention="none", steps=1, width=8)
    with pytest.raises(zhuyi.ZhuyiError, match="no attention"):
        translator.explain("one two")
