import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import zhuyi
from zhuyi.decoding import batching, engine
from zhuyi.decoding.cpu import linear
from zhuyi.decoding.cpu.logits import Output
from zhuyi.decoding.cpu.selection import log_totals, select
from zhuyi.decoding.cpu.substitution import with_kernels
from zhuyi.decoding.cpu.transformer import FusedTransformer
from zhuyi.decoding.search import Rules, beam_search
from zhuyi.devices import has_int8_kernels
from zhuyi.models.config import RecurrentConfig, SearchOptions, TransformerConfig
from zhuyi.models.model import build_network
from zhuyi.models.network import Rows
from zhuyi.models.rounding import to_int8
from zhuyi.text.tokenizer import Tokenizer
from zhuyi.text.vocabulary import PAD

pytestmark = pytest.mark.skipif(not has_int8_kernels(torch.device("cpu")), reason="the kernels need AVX2")

SOURCES = torch.tensor([[4, 13, 6, 7, 12, 3], [8, 9, 3, PAD, PAD, PAD]])
SENTENCES = ["我喜欢猫。", "他昨天没有来学校。", "你叫什么名字？", "这本书很有趣。", "我们明天早上八点在车站见面吧。"]
UNFUSED = {"rotary": {"positions": "rotary"}, "odd widths": {"width": 18, "feed_forward": 21}, "rnn": None}


@given(st.integers(1, 23), st.integers(1, 70), st.integers(1, 40), st.sampled_from([1e-6, 1, 1e6]), st.booleans())
def test_the_product_equals_that_of_the_rounded_weights(rows, inputs, outputs, size, is_sparse):
    weight, bias, x = torch.randn(outputs, inputs), torch.randn(outputs) * size, torch.randn(rows, inputs) * size
    matrix = linear.pack(weight, bias)
    if is_sparse:
        x -= size
        found, x = linear.product_of_relu(x.numpy(), matrix, linear.by_input(matrix)), x.relu()
    else:
        found = linear.product(x.numpy(), matrix)
    np.testing.assert_allclose(found[:, :outputs], x @ torch.mul(*to_int8(weight)).T + bias, atol=4e-3 * size)


@given(st.integers(1, 8), st.integers(1, 300), st.integers(1, 300), st.floats(-1, 3))
def test_skipping_zeros_changes_no_bit(rows, inputs, outputs, shift):
    matrix, x = linear.pack(torch.randn(outputs, inputs), torch.randn(outputs)), torch.randn(rows, inputs) - shift
    found = linear.product_of_relu(x.numpy(), matrix, linear.by_input(matrix))
    np.testing.assert_array_equal(found, linear.product(x.relu().numpy(), matrix))


def test_the_widest_sum_does_not_overflow():
    found = linear.product(np.ones((1, 16384), np.float32), linear.pack(torch.ones(1, 16384), None))
    assert found[0, 0] == pytest.approx(16384, rel=1e-4)


@given(st.integers(1, 4), st.integers(1, 1100), st.integers(30, 40))
@torch.no_grad()
def test_logits_are_exact_near_the_best_and_close_elsewhere(sentences, vocab, width):
    weight, bias = (torch.randn(vocab, width) / 2).half().float(), torch.randn(vocab)
    states, last = torch.randn(sentences, 3, width), torch.randint(PAD, 2, (sentences, 3))
    expected = (states @ weight.T + bias)[last != PAD]
    errors = (Output.of(weight, bias).logits(states, last)[last != PAD][:, :vocab] - expected).abs()
    assert (errors < torch.where(expected > expected.amax(1, keepdim=True) - 3.5, 1e-4, 0.4)).all()


def test_a_fused_transformer_equals_itself_with_rounded_weights(family_network):
    assert isinstance(assert_equal_on_kernels(*family_network()), FusedTransformer)


@torch.inference_mode()
def test_a_fused_transformer_gives_the_cross_attention_that_a_recording_holds(family_network):
    network, config = family_network()
    plain, fused = engine._rounded(network).network, with_kernels(network, config).network
    source, target = Rows.one_per_row(SOURCES), Rows.one_per_row(SOURCES.flip(0)[:, :5])
    with zhuyi.record(plain, "*.cross_attention") as records:
        plain(source, target)
    expected = torch.cat([call.weights for (call,) in records.values()], 1)
    torch.testing.assert_close(fused.cross_attention(source, target), expected, atol=2e-3, rtol=0)
    torch.testing.assert_close(fused.embed(SOURCES[0]), plain.embed(SOURCES[0]))


def test_log_totals_are_those_of_pytorch():
    logits, last = torch.randn(2, 3, 500) * 5, torch.tensor([[4, PAD, 5], [6, 7, PAD]])
    torch.testing.assert_close(log_totals(logits, last)[last != PAD], logits.logsumexp(-1)[last != PAD])


@pytest.mark.parametrize("margin", [float("inf"), 1.0])
def test_steps_in_one_call_equal_steps_one_by_one(family_network, margin):
    twin = with_kernels(*family_network())
    rules = Rules.of(Tokenizer.marks, 12, [7], 1.0, torch.device("cpu"))._replace(margin=margin, select=select)
    arguments = (engine.Runner(twin.network, twin.output.logits), SOURCES, torch.tensor([30, 5]), 4)
    assert beam_search(*arguments, rules._replace(advance=twin.advance)) == beam_search(*arguments, rules)


@pytest.mark.parametrize("given", UNFUSED.values(), ids=UNFUSED)
@torch.no_grad()
def test_any_other_network_equals_itself_with_rounded_weights(given):
    sizes = {"vocab_size": 14, "target_vocab_size": 12, "width": 32}
    layers = {"encoder_layers": 2, "decoder_layers": 2, "heads": 1, "feed_forward": 48}
    config = (
        RecurrentConfig(embedding_width=8, **sizes) if given is None else TransformerConfig(**sizes | layers | given)
    )
    network = build_network(config).eval()
    for weight in network.parameters():
        weight.normal_(std=0.3)
    assert type(assert_equal_on_kernels(network, config)) is type(network)


@torch.inference_mode()
def assert_equal_on_kernels(network, config):
    twin = with_kernels(network, config).network
    plain, fast = engine._rounded(network), engine.Runner(twin, lambda states, _: network.logits(states))
    whole = (Rows.one_per_row(SOURCES), Rows.one_per_row(SOURCES[:, :3] % 12))
    torch.testing.assert_close(fast.network(*whole), plain.network(*whole), atol=5e-3, rtol=0)
    states = [runner.start(SOURCES, 3).reserve(4) for runner in (plain, fast)]
    for position in torch.arange(4):
        tokens = torch.randint(4, 12, (2, 3))
        tokens[1, 2] = PAD
        expected, found = (
            runner.step(state, tokens, position) for runner, state in zip((plain, fast), states, strict=True)
        )
        torch.testing.assert_close(found[tokens != PAD][:, :12], expected[tokens != PAD], atol=1e-2, rtol=0)
        parents = torch.randint(2, (2, 3))
        for state in states:
            state.follow(parents)
        states = [state.keep(torch.tensor([1, 0])).reserve(5) for state in states]
    return twin


@pytest.mark.parametrize("name", ["zh-en", "zh-en-rnn"])
def test_a_short_job_skips_the_kernels_and_gives_the_same_text(name):
    translator = zhuyi.load(name, device="cpu")
    first = translator.translate(SENTENCES)
    links = translator.align(SENTENCES, first)
    assert translator.engine.runner(0).select is None
    translator.engine.expect_much_work()
    assert translator.engine.runner(0).select is not None
    assert translator.align(SENTENCES, first) == links
    assert translator.translate(SENTENCES) == first == [translator.translate(each) for each in SENTENCES]


def test_recording_and_edited_weights_count_after_the_kernels_are_in_use():
    translator = zhuyi.load(device="cpu")
    translator.engine.expect_much_work()
    before = translator.translate(SENTENCES[0])
    with zhuyi.record(translator.network, "encoder.0.*") as records:
        translator.translate(SENTENCES[0])
    assert len(records["encoder.0.self_attention"]) == 1
    with torch.no_grad():
        for layer in translator.network.decoder:
            layer.cross_attention.output.weight.zero_()
    assert translator.translate(SENTENCES[0]) != before


def test_a_source_past_the_kernels_tables_runs_without_them():
    translator, sources, options = zhuyi.load(device="cpu"), [[3000] * 300], SearchOptions(beam=1)
    translator.engine.expect_much_work()
    engines = (translator.engine, engine.Engine(translator.model))
    found, expected = (batching.search_all(each, sources, options) for each in engines)
    assert found == expected


def test_running_out_of_memory_shrinks_the_batch(monkeypatch):
    translator, search = zhuyi.load(device="cpu"), batching.beam_search
    expected = translator.translate(SENTENCES)

    def small(decoder, source, *rest):
        if len(source) > 2:
            raise torch.OutOfMemoryError
        return search(decoder, source, *rest)

    monkeypatch.setattr(batching, "beam_search", small)
    assert translator.translate(SENTENCES) == expected


def test_a_batch_for_each_core_keeps_the_order_and_the_thread_setting():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        found = batching.in_batches(
            lambda batch: [(n, torch.get_num_threads()) for n in batch], [9, 50, 3] * 9, 100, torch.device("cpu")
        )
        assert found == [(n, 1) for n in range(27)]
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(before)
