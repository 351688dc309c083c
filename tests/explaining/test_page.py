"""The explainer in a browser. Weights must be within 0.002 of Python's."""

import re

import pytest
import torch

import zhuyi
from zhuyi.models.config import ModelConfig, RecurrentConfig
from zhuyi.models.model import Model, build_network

TOLERANCE = 0.002
HOSTILE = "今天下雨 café 🙂 a<b & c </script><img src=x onerror=alert(1)> <!--"


@pytest.fixture(scope="module")
def explanation():
    return zhuyi.load().explain("我昨天在图书馆借了一本书。")


def shown_weights(page):
    rows = page.locator(".key").evaluate_all(
        "rows => rows.map(row => [+row.dataset.key, +row.querySelector('.weight').dataset.weight])"
    )
    return dict(rows)


def shown_vector(page, selector):
    return torch.tensor(
        [float(part) for part in page.locator(f"{selector} .numbers").text_content().replace("−", "-").split(",")]
    )


def assert_page_equals_python(page, passage):
    """The last head of the last layer of each group, at the last step, reached by clicking."""
    for layer in {layer.group: layer for layer in passage.layers}.values():
        page.locator(f"[data-group={layer.group}] .maps button").last.click()
        page.locator(".opened .follow").click()
        page.locator(".steps .tokens button").last.click()
        expected, shown = layer.weights[-1, -1], shown_weights(page)
        assert shown == pytest.approx({key: float(expected[key]) for key in shown}, abs=TOLERANCE)
        assert len(shown) == min(
            24, len(expected) if layer.mask is None or not page.locator(".sum").count() else layer.mask[-1].sum()
        )
        if page.locator(".sum").count():
            close = {"atol": 0.006 + TOLERANCE * float(layer.value.abs().max()), "rtol": 0}
            torch.testing.assert_close(shown_vector(page, ".query"), layer.query[-1, -1], **close)
            torch.testing.assert_close(shown_vector(page, ".sum"), expected @ layer.value[-1], **close)
            if layer.mixed is not None:
                torch.testing.assert_close(shown_vector(page, ".mixed"), layer.mixed[-1], **close)


def test_the_transformers_page_shows_its_translation_and_its_numbers(open_page, explanation):
    page, (passage,) = open_page(explanation.html()), explanation.trace.passages
    assert page.locator(".output").text_content() == zhuyi.load().translate(explanation.trace.text)
    config = zhuyi.load().model.config.network
    assert page.locator(".maps button").count() == (config.encoder_layers + 2 * config.decoder_layers) * config.heads
    links = {(passage.overview["source"][i], passage.overview["target"][j]) for i, j in passage.overview["links"]}
    assert ("图书馆", "library") in links
    assert page.locator(".links-card path").count() == len(passage.overview["links"])
    page.locator(".links-card").get_by_text("library").click()
    assert page.locator(".caption").text_content().endswith("writes library")
    assert page.locator(".chosen .token").text_content() == "library"
    assert_page_equals_python(page, passage)


@pytest.mark.parametrize("attention", ["scaled", "additive"])
def test_the_recurrent_page_shows_the_result_being_fed_on(open_page, attention):
    translator = zhuyi.load("zh-en-rnn")
    if attention == "additive":
        size = len(translator.tokenizer)
        network = RecurrentConfig(
            vocab_size=size, target_vocab_size=99, width=16, embedding_width=8, attention=attention, plain=True
        )
        translator = zhuyi.Translator(
            Model(ModelConfig(longest_source=9, network=network), translator.tokenizer, build_network(network).eval())
        )
    explanation = translator.explain("你好吗？")
    page = open_page(explanation.html())
    assert ("only route" in page.locator(".fed").text_content()) == (attention == "additive")
    assert_page_equals_python(page, explanation.trace.passages[0])


@pytest.mark.parametrize("kind", ["bert", "llama", "sliding window", "capped scores", "t5", "weights only"])
def test_pages_of_hugging_face_models_equal_python(open_page, tiny_model, gpt2_tokenizer, kind):
    explanation = zhuyi.explain(tiny_model(kind), gpt2_tokenizer, "The quick brown fox jumps over it")
    page = open_page(explanation.html())
    assert page.get_by_text("shows only its weights").count() == (kind in ("weights only", "capped scores"))
    assert_page_equals_python(page, explanation.trace.passages[0])


def test_what_ifs_are_marked_equal_python_and_can_be_undone(open_page, explanation):
    page, (layer, head) = open_page(explanation.html()), explanation.trace.passages[0].first_view()
    query, keys, mask = layer.query[head, :1], layer.key[head], torch.ones(layer.key.shape[1], dtype=torch.bool)

    def assert_weights(temperature=1, **options):
        expected = zhuyi.attention_weights(query / temperature, keys, mask, **options)[0].tolist()
        assert list(shown_weights(page).values()) == pytest.approx(expected, abs=TOLERANCE)

    note = page.get_by_text("A what-if")
    assert note.is_hidden()
    mask[dropped := int(layer.weights[head, 0].argmax())] = False
    page.locator(".key input").nth(dropped).uncheck()
    assert_weights()
    assert note.is_visible()
    page.get_by_label("Temperature").fill("1")
    assert_weights(temperature=10)
    page.get_by_label("Hard selection").check()
    assert_weights(hard=True)
    page.get_by_text("Reset").click()
    mask[dropped] = True
    assert_weights()
    assert note.is_hidden()


def test_the_keyboard_reaches_steps_arithmetic_and_heads(open_page, explanation):
    page, (passage,) = open_page(explanation.html()), explanation.trace.passages
    page.locator(".steps [aria-pressed=true]").press("ArrowRight")
    assert page.locator(":focus").text_content() == passage.target[1]
    for key in ("Tab", "Tab", "Tab", "Tab", "Enter"):  # Next step, the query, a key's box, the key.
        page.keyboard.press(key)
    assert "q·k" in page.locator(".arithmetic").text_content()
    page.locator(".maps button").first.press("ArrowRight")
    page.keyboard.press("Enter")
    page.locator(".cells").press("ArrowDown")
    assert float(page.locator(".reading b").text_content()) == pytest.approx(
        float(passage.layers[0].weights[1, 1, 0]), abs=TOLERANCE
    )
    page.locator(".opened").get_by_text("Lines").press("Enter")
    page.locator(".opened path").first.wait_for(state="attached")
    page.keyboard.press("Escape")
    assert page.locator(".opened").count() == 0


def test_markup_is_shown_as_text(open_page, tiny_model, gpt2_tokenizer):
    for explanation in (zhuyi.explain(tiny_model("gpt2"), gpt2_tokenizer, HOSTILE), zhuyi.load().explain(HOSTILE)):
        page = open_page(explanation.html())
        assert page.locator("h1").text_content() == HOSTILE
        assert page.locator("img").count() == 0


def test_two_pages_in_one_notebook_both_draw(open_page, explanation):
    other = zhuyi.load("zh-en-rnn").explain("我饿了。你呢？", lang="zh")
    page = open_page(f'<meta charset="utf-8">{explanation._repr_html_()}{other._repr_html_()}')
    first, second = (page.frame_locator("iframe").nth(number) for number in (0, 1))
    second.get_by_text("句子 2").click()
    assert "图书馆" in first.locator(".table").text_content()
    assert "呢" in second.locator(".table").text_content()
    assert page.locator("iframe").first.bounding_box()["height"] > 1000


def test_it_fits_a_phone_in_either_theme(open_page, explanation):
    page = open_page(explanation.html(), width=360, color_scheme="dark")
    page.locator(".maps button").last.click()
    assert page.evaluate("document.documentElement.scrollWidth") == 360

    def brightness():
        return int(re.findall(r"\d+", page.evaluate("getComputedStyle(document.body).backgroundColor"))[0])

    assert brightness() < 50
    page.locator(".theme").click()
    assert brightness() > 200


def test_default_head_attends_to_source_of_next_word(explanation):
    (passage,) = explanation.trace.passages
    layer, head = passage.first_view()
    weights = layer.weights[head, passage.following.index("library")]
    assert passage.source[int(weights.argmax())] == "图书馆"
