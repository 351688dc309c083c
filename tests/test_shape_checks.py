import pytest
import torch
from jaxtyping import TypeCheckError

import zhuyi
from zhuyi.models.network import Rows


def test_function_rejects_argument_of_wrong_rank():
    with pytest.raises(TypeCheckError, match="query"):
        zhuyi.attention_scores(torch.randn(4), torch.randn(3, 4))


def test_function_rejects_result_that_contradicts_named_dimensions():
    with pytest.raises(TypeCheckError, match="return value"):
        zhuyi.attention_scores(torch.randn(2, 4), torch.randn(3, 4), score=lambda query, key: torch.zeros(2, 5))


@pytest.mark.parametrize("arch", ["transformer", "rnn"])
def test_network_forward_rejects_result_of_wrong_rank(make_network, arch):
    network = make_network(arch)
    final_norm = network.decoder_norm if arch == "transformer" else network.readout_norm
    final_norm.register_forward_hook(lambda module, inputs, output: output[0])
    rows = Rows.one_per_row(torch.tensor([[4, 5]]))
    with pytest.raises(TypeCheckError, match="return value"):
        network(rows, rows)


def test_method_rejects_argument_of_wrong_dtype(make_network):
    with pytest.raises(TypeCheckError, match="tokens"):
        make_network().embed(torch.zeros(2))
