import pytest
import torch

import zhuyi

TEXT = "The quick brown fox jumps over it"


@pytest.mark.parametrize("kind", ["bert", "gpt2", "llama", "sliding window", "t5", "weights only"])
def test_the_weights_are_the_librarys_eager_ones_and_the_model_is_left_as_it_was(tiny_model, gpt2_tokenizer, kind):
    model = tiny_model(kind).train()
    implementation = model.config._attn_implementation
    (passage,) = zhuyi.explain(model, gpt2_tokenizer, TEXT).trace.passages
    assert all(module.training and not module._forward_hooks for module in model.modules())
    assert {module.config._attn_implementation for module in model.modules() if hasattr(module, "config")} == {
        implementation
    }
    assert implementation == "sdpa" or kind == "weights only"

    model.eval().set_attn_implementation("eager")
    inputs = {"input_ids": gpt2_tokenizer(TEXT, return_tensors="pt").input_ids}
    if kind == "t5":
        inputs["decoder_input_ids"] = model.generate(**inputs, max_new_tokens=len(passage.target))[:, :-1]
    output = model(**inputs, output_attentions=True)
    for layer in passage.layers:
        expected = output[f"{layer.group}_attentions" if kind == "t5" else "attentions"][layer.number][0]
        torch.testing.assert_close(layer.weights, expected)
        assert (layer.query is None) == (layer.mixed is None) == (kind == "weights only")
    groups = {"bert": {"encoder"}, "weights only": {"encoder"}, "t5": {"encoder", "decoder", "cross"}}.get(
        kind, {"decoder"}
    )
    assert [layer.number for layer in passage.layers].count(1) == len(groups)
    assert {layer.group for layer in passage.layers} == groups


def test_bytes_of_a_character_get_readable_labels(tiny_model, gpt2_tokenizer):
    (passage,) = zhuyi.explain(tiny_model("gpt2"), gpt2_tokenizer, "今天下雨 café 🙂 a<b").trace.passages
    assert passage.target[:2] == ["今 1/2", "今 2/2"]
    assert {"café", "🙂", "<"} <= set(passage.target)
    assert not any("\ufffd" in label for label in passage.target)


def test_layers_can_be_picked(tiny_model, gpt2_tokenizer):
    model = tiny_model("bert")
    assert [
        layer.number for layer in zhuyi.explain(model, gpt2_tokenizer, TEXT, layers="1-5").trace.passages[0].layers
    ] == [1]
    with pytest.raises(zhuyi.ZhuyiError, match="from 0 to 1"):
        zhuyi.explain(model, gpt2_tokenizer, TEXT, layers=[7])


@pytest.mark.parametrize(("text", "message"), [("a " * 600, "at most 512"), (" ", "empty")], ids=["long", "empty"])
def test_a_text_that_cannot_be_shown_is_refused(tiny_model, gpt2_tokenizer, text, message):
    with pytest.raises(zhuyi.ZhuyiError, match=message):
        zhuyi.explain(tiny_model("bert"), gpt2_tokenizer, text)


def test_a_page_past_the_limit_says_how_to_pick_layers(tiny_model, gpt2_tokenizer, monkeypatch):
    monkeypatch.setattr("zhuyi.explaining.payload.LARGEST_PAGE", 3000)
    with pytest.raises(zhuyi.ZhuyiError, match="--layers"):
        zhuyi.explain(tiny_model("bert"), gpt2_tokenizer, TEXT).html()
    assert zhuyi.explain(tiny_model("bert"), gpt2_tokenizer, TEXT, layers=0).html()


def test_the_command_takes_a_model_that_is_no_translator(tiny_model, gpt2_tokenizer, tmp_path, cli):
    tiny_model("llama").save_pretrained(tmp_path / "model")
    gpt2_tokenizer.save_pretrained(tmp_path / "model")
    assert cli("explain", TEXT, "-m", tmp_path / "model", "-o", tmp_path / "page.html").code == 0
    assert '"candidates":[[[' in (tmp_path / "page.html").read_text("utf-8")


def test_real_t5_gives_the_same_numbers_in_zhuyi_and_in_transformers(t5_small):
    from zhuyi.pretrained.any_model import load_pretrained

    ours = t5_small.explain("The house is small.", target="de", beam=1).trace
    theirs = zhuyi.explain(
        *load_pretrained("google-t5/t5-small"), "translate English to German: The house is small."
    ).trace
    assert ours.output == theirs.output == "Das Haus ist klein."
    for first, second in zip(ours.passages[0].layers, theirs.passages[0].layers, strict=True):
        assert (first.group, first.number) == (second.group, second.number)
        torch.testing.assert_close(first.weights, second.weights, atol=1e-4, rtol=0)
        torch.testing.assert_close(first.mixed, second.mixed, atol=1e-3 * float(second.mixed.abs().max()), rtol=0)
