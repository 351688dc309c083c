import math

import pytest
import torch

import zhuyi


@pytest.mark.parametrize(("dim", "base"), [(8, 10000), (7, 100), (1, 2.5)])
def test_sinusoids_equal_the_formula(dim, base):
    table = zhuyi.sinusoidal_positions(10_001, dim, base)
    for position in (0, 1, 37, 10_000):
        expected = [(math.cos if i % 2 else math.sin)(position / base ** (i // 2 * 2 / dim)) for i in range(dim)]
        assert table[position].tolist() == pytest.approx(expected, abs=1e-6)
    x = torch.randn(2, 50, dim)
    torch.testing.assert_close(zhuyi.SinusoidalPositions(dim, base)(x), x + table[:50])


@pytest.mark.parametrize(
    ("scheme", "sees_order"),
    [
        (zhuyi.Positions(), False),
        (zhuyi.SinusoidalPositions(8), True),
        (zhuyi.LearnedPositions(8, 5), True),
        (zhuyi.RotaryPositions(4), True),
        (zhuyi.RelativePositions(2), True),
    ],
)
def test_shuffling_the_input_only_shuffles_the_output_unless_there_are_positions(scheme, sees_order):
    layer, x, order = zhuyi.SelfAttention(8, 2), torch.randn(1, 5, 8), [3, 0, 4, 1, 2]
    straight, shuffled = (layer(scheme(each), scheme=scheme) for each in (x, x[:, order]))
    assert torch.allclose(straight[:, order], shuffled, atol=1e-5) != sees_order


def test_rotary_is_multiplication_by_a_complex_phase():
    x, positions = torch.randn(1, 6, 8, dtype=torch.float64), torch.arange(6)
    angles = positions[:, None] / 500 ** (torch.arange(0, 8, 2, dtype=torch.float64) / 8)
    expected = torch.view_as_real(torch.view_as_complex(x.view(1, 6, 4, 2)) * torch.exp(1j * angles)).flatten(-2)
    torch.testing.assert_close(zhuyi.RotaryPositions(8, 500).rotate(x, positions), expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize("scheme", [zhuyi.RotaryPositions(4), zhuyi.RelativePositions(2)])
def test_rotary_and_relative_positions_depend_on_distance_alone(scheme):
    layer, x = zhuyi.SelfAttention(8, 2), torch.randn(1, 5, 8)
    moved = layer(x, scheme=scheme, positions=torch.arange(5) + 40)
    torch.testing.assert_close(moved, layer(x, scheme=scheme))


def test_relative_buckets_are_exact_nearby_and_shared_far_away():
    scheme = zhuyi.RelativePositions(1)
    scheme.table.weight.data = torch.arange(32.0).unsqueeze(1)
    keys = 1000 + torch.tensor([-1000, -20, -7, -1, 0, 1, 7, 8, 11, 12, 1000])
    assert scheme.score_bias(torch.tensor([1000]), keys).flatten().tolist() == [15, 10, 7, 1, 0, 17, 23, 24, 24, 25, 31]
