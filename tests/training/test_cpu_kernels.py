from copy import deepcopy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import zhuyi
from zhuyi.devices import has_int8_kernels
from zhuyi.models.network import Dropout, Rows
from zhuyi.training.cpu.attention import SparseAttention
from zhuyi.training.cpu.layers import HashedDropout, pack_weights, put_kernels_in
from zhuyi.training.cpu.loss import ByteArithmetic
from zhuyi.training.loss import Arithmetic, cross_entropy
from zhuyi.vectors.byte_product import rough_product

pytestmark = pytest.mark.skipif(not has_int8_kernels(torch.device("cpu")), reason="the kernels need AVX2")


def error(found, expected):
    return (found - expected).norm() / expected.norm()


@given(
    st.integers(1, 23),
    st.integers(1, 100),
    st.integers(1, 50),
    st.sampled_from([1e-9, 1, 1e9]),
    st.booleans(),
    st.booleans(),
)
def test_a_rough_product_is_close_in_any_layout(rows, depth, columns, size, turns_left, turns_right):
    left, right = size * torch.randn(rows, depth), torch.randn(depth, columns)
    found = rough_product(
        left.T.contiguous().T if turns_left else left, right.T.contiguous().T if turns_right else right
    )
    assert ((found - left @ right).abs() <= 0.03 * left.norm(dim=1, keepdim=True) * right.norm(dim=0)).all()


@pytest.mark.parametrize("pattern", [[1.0], [-1.0], [1.0, -1.0], [1.0, 1.0] + [0.0] * 30, [1.0] + [0.0] * 31])
def test_vectors_that_point_the_same_way_do_not_overflow(pattern):
    x = torch.tensor(pattern).repeat(3, 128 // len(pattern))
    for left in (x, -x, x.T.contiguous().T):
        assert error(rough_product(left, x.T), left @ x.T) < 0.02


def test_zeros_stay_zeros():
    assert not rough_product(torch.zeros(3, 40), torch.ones(40, 5)).any()
    assert not rough_product(torch.ones(40, 3).T, torch.zeros(40, 5)).any()


@pytest.mark.parametrize(("score", "width"), [("dot", 16), ("scaled", 64), ("scaled", 136)])
def test_sparse_attention_and_its_gradients_equal_the_formulas(score, width):
    inputs = [torch.randn(3, 2, length, width, requires_grad=True) for length in (5, 7, 7)]
    mask, pull = torch.rand(3, 1, 5, 7) < 0.4, torch.randn(3, 2, 5, width)
    mask[0, 0, 0] = False
    results = SparseAttention(score)(*inputs, mask), zhuyi.attend(*inputs, mask, score=score)
    found, expected = ([each, *torch.autograd.grad(each, inputs, pull)] for each in results)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)


def test_sparse_attention_on_padding_alone_gives_zeros():
    x = torch.randn(1, 2, 4, 16, requires_grad=True)
    found = SparseAttention()(x, x, x, torch.zeros(1, 1, 4, 4, dtype=torch.bool))
    assert not found.any()
    assert not torch.autograd.grad(found.sum(), x)[0].any()


@pytest.mark.parametrize("passes", [1, 2])
@pytest.mark.parametrize("smoothing", [0, 0.1])
def test_the_loss_on_kernels_is_the_plain_one_but_for_its_products(passes, smoothing):
    states, weight = torch.randn(passes, 40, 32, requires_grad=True), torch.randn(70, 32).div(4).requires_grad_()
    labels, logits = torch.randint(-1, 70, (40,)), 5 * torch.randn(passes, 40, 70)
    pack_weights([[kernels := ByteArithmetic(weight)]])
    given = labels.abs().view(1, -1, 1).expand(passes, -1, -1), smoothing, 1.5
    torch.testing.assert_close(kernels.losses(logits.clone(), *given), Arithmetic().losses(logits, *given))
    results = (cross_entropy(states, weight, None, labels, smoothing, 1.5, each) for each in (kernels, None))
    found, expected = ([*losses, *torch.autograd.grad(losses[0], [states, weight])] for losses in results)
    assert max(map(error, found, expected, strict=True)) < 0.05


def test_dropout_is_fair_independent_and_the_same_both_ways():
    x, dropout = torch.ones(400, 256, requires_grad=True), HashedDropout(Dropout(0.25))
    first, second = dropout(x), dropout(x)
    assert first.unique().tolist() == pytest.approx([0, 4 / 3])
    assert torch.equal(*torch.autograd.grad(first.sum(), x), first)
    for other in (torch.ones_like(x), second, first.roll(1, 0), first.roll(1, 1)):
        assert (first * other).mean().item() == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("arch", ["transformer", "rnn"])
def test_a_network_on_kernels_has_nearly_the_same_gradients(make_network, arch):
    network, rows = make_network(arch), Rows.one_per_row(torch.randint(4, 12, (9, 6)))
    put_kernels_in(twin := deepcopy(network))
    pack_weights([list(twin.modules())])
    assert [name for name, _ in twin.named_parameters()] == [name for name, _ in network.named_parameters()]
    pull = torch.randn_like(network(rows, rows))
    found, expected = (
        torch.nn.utils.parameters_to_vector(
            each.contiguous() for each in torch.autograd.grad(one(rows, rows), list(one.parameters()), pull)
        )
        for one in (twin, network)
    )
    assert 0 < error(found, expected) < 0.2
