import pytest
import torch

import zhuyi
from zhuyi.models.network import Rows

SOURCE, TARGET = Rows.one_per_row(torch.tensor([[4, 5, 6, 3]])), Rows.one_per_row(torch.tensor([[2, 7, 8]]))


def test_the_recorded_numbers_are_those_of_the_computation(make_network):
    network = make_network(positions="relative")
    unwatched = network(SOURCE, TARGET)
    with zhuyi.record(network) as records:
        assert torch.equal(network(SOURCE, TARGET), unwatched)
    assert len(records) == 6
    assert records["decoder.1.cross_attention"][0].weights.shape == (1, 2, 3, 4)
    for (call,) in records.values():
        torch.testing.assert_close(call.weights, call.scores.masked_fill(~call.mask, -torch.inf).softmax(-1))
        torch.testing.assert_close(call.weights @ call.value, call.result)
    (call,) = records["decoder.0.cross_attention"]
    torch.testing.assert_close(call.scores, call.query @ call.key.mT / 8**0.5)


def test_each_decoding_step_keeps_the_cache_as_it_then_was(make_network):
    network = make_network()
    state = network.start(SOURCE.tokens, 1).reserve(3)
    with torch.no_grad(), zhuyi.record(network, "decoder.0.self*") as records:
        for position in torch.arange(3):
            network.read(state, TARGET.tokens[:, position, None], position)
    assert list(records) == ["decoder.0.self_attention"]
    assert [int(call.key[0, 0].any(-1).sum()) for call in records["decoder.0.self_attention"]] == [1, 2, 3]


def test_nothing_stays_attached_even_after_an_error(make_network):
    network = make_network("rnn")
    with pytest.raises(ZeroDivisionError), zhuyi.record(network) as records:
        _ = 1 / 0
    network(SOURCE, TARGET)
    assert records == {"attention": []}
    assert not any(module._forward_hooks for module in network.modules())


def test_a_pattern_that_matches_nothing_lists_the_layers(make_network):
    with pytest.raises(ValueError, match=r"encoder\.0\.self_attention"), zhuyi.record(make_network(), "decoder.9.*"):
        pass
