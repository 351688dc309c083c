import pytest
import torch

import zhuyi


@pytest.mark.parametrize("sequences", [1, 2, 3])
def test_multi_head_attention_equals_pytorchs_with_gradients(sequences):
    ours = zhuyi.MultiHeadAttention(16, 4, projection_bias=True).double()
    theirs = torch.nn.MultiheadAttention(16, 4, batch_first=True).double()
    projections = (ours.query, ours.key, ours.value)
    theirs.in_proj_weight.data = torch.cat([each.weight.data for each in projections])
    theirs.in_proj_bias.data = torch.cat([each.bias.data for each in projections])
    theirs.out_proj.load_state_dict(ours.output.state_dict())
    inputs = [torch.randn(2, length, 16, dtype=torch.float64, requires_grad=True) for length in (3, 5, 5)[:sequences]]
    real = torch.arange(inputs[-1].shape[1]) < torch.tensor([[5], [2]])

    with zhuyi.record(ours) as records:
        got = ours(*inputs, mask=real.unsqueeze(1))
    expected, weights = theirs(*(inputs + inputs[-1:] * 2)[:3], key_padding_mask=~real, average_attn_weights=False)

    torch.testing.assert_close(got, expected)
    torch.testing.assert_close(next(iter(records.values()))[0].weights, weights)
    *our_inputs, our_query = torch.autograd.grad(got.square().sum(), [*inputs, ours.query.weight])
    *their_inputs, their_all = torch.autograd.grad(expected.square().sum(), [*inputs, theirs.in_proj_weight])
    torch.testing.assert_close([*our_inputs, our_query], [*their_inputs, their_all[:16]])


def test_self_and_cross_attention_are_multi_head_attention():
    general, itself, across = zhuyi.MultiHeadAttention(8, 2), zhuyi.SelfAttention(8, 2), zhuyi.CrossAttention(8, 2)
    itself.load_state_dict(general.state_dict())
    across.load_state_dict(general.state_dict())
    x, context = torch.randn(2, 3, 8), torch.randn(2, 5, 8)
    assert torch.equal(itself(x, zhuyi.causal_mask(3)), general(x, mask=zhuyi.causal_mask(3)))
    assert torch.equal(across(x, context), general(x, context))
    assert torch.equal(across(x, across.project(context)), general(x, context))


@pytest.mark.parametrize("options", [{}, {"score": "additive"}, {"hard": True}])
def test_a_sequence_with_nothing_to_attend_to_gives_zeros(options):
    layer, x = zhuyi.MultiHeadAttention(8, 2, **options), torch.randn(2, 4, 8)
    result = layer(x, mask=torch.tensor([True, False]).view(2, 1, 1))
    torch.testing.assert_close(result[0], layer(x[0]))
    assert not result[1].any()


def test_heads_must_divide_the_width():
    with pytest.raises(ValueError, match="does not divide"):
        zhuyi.MultiHeadAttention(10, 4)
