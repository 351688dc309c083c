import pytest

import zhuyi
from zhuyi.tour import render_tour


@pytest.fixture(scope="module")
def english():
    return render_tour("en")


@pytest.mark.parametrize(("language", "toy"), [("en", "Toy"), ("zh", "示意")])
def test_every_section_has_a_live_figure_that_says_what_it_is(open_page, cli, tmp_path, language, toy):
    assert cli("tour", "--lang", language, "-o", tmp_path / "tour.html").code == 0
    page = open_page((tmp_path / "tour.html").read_text("utf-8"), width=360)
    assert page.locator("h2").count() == 8
    assert page.locator("figure:has(.badge):has(button, input)").count() == 10
    assert [
        figure.get_attribute("id") for figure in page.locator("figure", has=page.locator(".badge", has_text=toy)).all()
    ] == ["lookup"]
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_toy_responds(open_page, english):
    page = open_page(english)
    assert page.locator("#lookup .result").text_content() == "Price: 5.00"
    page.locator("#lookup").get_by_label("Hard selection").uncheck()
    assert 2 < float(page.locator("#lookup .result").text_content().split()[-1]) < 5


def test_an_edited_score_gives_what_the_real_classifier_gives(open_page, english):
    page = open_page(english)
    assert page.locator("#values .chosen .token").text_content() == "positive"
    assert page.locator("#memory .chosen .token").text_content() == "negative"
    page.locator("#memory").get_by_label("rude").first.fill("1")
    lexicon = {"clean": 2, "noisy": -2, "rude": 1, "slow": -1}
    expected = zhuyi.load(lexicon=lexicon).classify(page.locator("#memory .marked").text_content())
    assert page.locator("#memory .chosen .token").text_content() == expected.label == "positive"
    shown = float(page.locator("#memory .chosen .weight").get_attribute("data-weight"))
    assert shown == pytest.approx(expected.confidence, abs=0.002)
    assert "reading room" in page.locator("#steering .output").text_content()
    page.get_by_role("button", name="With a memory").click()
    assert "Monday" in page.locator("#steering .output").text_content()
    assert page.locator("#steering .entry").count() == 1


def test_the_real_figures_hold_the_models_numbers(open_page, english):
    page = open_page(english)
    (layer,) = zhuyi.load("zh-en-rnn").explain("你好吗？").trace.passages[0].layers
    shown = page.locator("#recurrent .key .weight").evaluate_all("bars => bars.map(bar => +bar.dataset.weight)")
    assert shown == pytest.approx(layer.weights[0, 0].tolist(), abs=0.002)

    assert page.locator("#shuffle .verdict", has_text="same").count() == 3
    page.get_by_label("With positions").check()
    assert page.locator("#shuffle .verdict", has_text="differs").count() == 3

    page.locator("#base input").fill("2")
    page.locator("#base .cells").press("ArrowDown")
    for _ in range(10):
        page.keyboard.press("ArrowRight")
    expected = float(zhuyi.sinusoidal_positions(2, 64, base=100)[1, 10])
    assert float(page.locator("#base .reading b").text_content()) == pytest.approx(expected, abs=0.001)
