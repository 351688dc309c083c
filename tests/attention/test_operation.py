import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import scaled_dot_product_attention

import zhuyi


def tensors(*shapes, dtype=torch.float32):
    return [torch.randn(shape, dtype=dtype, requires_grad=True) for shape in shapes]


def by_the_formula(query, key, value, mask, scale):
    exponentials = torch.exp(torch.einsum("...qd,...kd->...qk", query.double(), key.double()) * scale) * mask
    total = exponentials.sum(-1, keepdim=True)
    return exponentials / torch.where(total > 0, total, 1) @ value.double()


def assert_same_with_gradients(got, expected, inputs):
    torch.testing.assert_close(got, expected.to(got.dtype), atol=1e-5, rtol=1e-4)
    direction = torch.randn_like(got)
    gradients = [torch.autograd.grad((result * direction).sum(), inputs) for result in (got, expected)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


@given(
    batch=st.lists(st.integers(1, 3), max_size=3),
    sizes=st.tuples(*[st.integers(1, 6)] * 4),
    score=st.sampled_from(["scaled", "dot"]),
    mask_dims=st.integers(1, 5),
    seed=st.integers(0, 999),
)
def test_equals_the_float64_formula_for_any_shape_and_mask(batch, sizes, score, mask_dims, seed):
    torch.manual_seed(seed)
    queries, keys, dim, value_dim = sizes
    inputs = tensors((*batch, queries, dim), (*batch, keys, dim), (*batch, keys, value_dim))
    mask = torch.rand((*batch, queries, keys)[-mask_dims:]) < 0.6
    scale = 1 / math.sqrt(dim) if score == "scaled" else 1
    assert_same_with_gradients(zhuyi.attend(*inputs, mask, score=score), by_the_formula(*inputs, mask, scale), inputs)
    weighted = zhuyi.attention_weights(*inputs[:2], mask, score=score) @ inputs[2]
    assert_same_with_gradients(weighted, by_the_formula(*inputs, mask, scale), inputs)


def test_equals_pytorch():
    inputs = tensors((2, 5, 8), (2, 5, 8), (2, 5, 3))
    expected = scaled_dot_product_attention(*inputs, is_causal=True)
    assert_same_with_gradients(zhuyi.attend(*inputs, zhuyi.causal_mask(5)), expected, inputs)


def test_bias_is_added_to_the_scores():
    inputs = tensors((2, 2, 4, 8), (2, 2, 5, 8), (2, 2, 5, 8), (2, 4, 5))
    expected = scaled_dot_product_attention(*inputs)
    assert_same_with_gradients(zhuyi.attend(*inputs[:3], bias=inputs[3]), expected, inputs)


def test_keys_and_masks_broadcast_over_queries():
    query, key, value = tensors((1, 2, 4, 8), (1, 2, 5, 8), (1, 2, 5, 8))
    mask = torch.rand(3, 1, 4, 5) < 0.7
    expected = by_the_formula(query, key, value, mask, 8**-0.5).float()
    torch.testing.assert_close(zhuyi.attend(query, key, value, mask), expected)


def test_additive_score_equals_its_formula():
    score = zhuyi.AdditiveScore(4, key_dim=6, hidden_dim=5).double()
    query, key, value = tensors((3, 4), (7, 6), (7, 2), dtype=torch.float64)
    rows = [[score.vector @ torch.tanh(score.query.weight @ q + score.key.weight @ k) for k in key] for q in query]
    expected = torch.stack([torch.stack(row) for row in rows]).softmax(-1) @ value
    inputs = [query, key, value, *score.parameters()]
    assert_same_with_gradients(zhuyi.attend(query, key, value, score=score), expected, inputs)


@pytest.mark.parametrize("options", [{}, {"score": "dot"}, {"score": zhuyi.AdditiveScore(8)}, {"hard": True}])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_batch_with_lengths_4_and_0_gives_zeros_and_finite_gradients(options, dtype):
    inputs = tensors(*[(2, 2, 4, 8)] * 3)
    mask = (torch.arange(4) < torch.tensor([[4], [0]]))[:, None, None]
    with torch.autocast("cpu", enabled=dtype == torch.bfloat16):
        results = [zhuyi.attend(*inputs, mask, **options), zhuyi.attention_weights(*inputs[:2], mask, **options)]
    for result in results:
        assert result[0].any()
        assert not result[1].any()
        gradients = torch.autograd.grad(result.square().sum(), inputs, materialize_grads=True)
        assert all(gradient.isfinite().all() for gradient in gradients)


@pytest.mark.parametrize("hard", [False, True])
def test_no_keys_at_all_gives_zeros(hard):
    result = zhuyi.attend(*tensors((1, 1, 3, 4), (1, 1, 0, 4), (1, 1, 0, 2)), hard=hard)
    assert torch.equal(result, torch.zeros(1, 1, 3, 2))


def test_hard_selection_is_one_hot_with_the_soft_gradient():
    query, key = tensors((5, 8), (6, 8))
    mask = torch.tensor([False, True, True, True, False, True])
    hard, soft = zhuyi.attention_weights(query, key, mask, hard=True), zhuyi.attention_weights(query, key, mask)
    assert torch.equal(hard, torch.eye(6)[soft.argmax(-1)])
    direction = torch.randn(5, 6)
    torch.testing.assert_close(*[torch.autograd.grad((each * direction).sum(), (query, key)) for each in (hard, soft)])


def test_a_mask_of_ones_and_zeros_is_read_as_boolean_and_one_of_floats_is_refused():
    inputs = tensors((2, 4), (3, 4), (3, 4))
    mask = torch.tensor([1, 0, 1])
    assert torch.equal(zhuyi.attend(*inputs, mask), zhuyi.attend(*inputs, mask.bool()))
    with pytest.raises(TypeError, match="boolean"):
        zhuyi.attend(*inputs, mask.float())
