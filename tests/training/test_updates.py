import pytest
import torch
from torch.nn import functional

from zhuyi.text.vocabulary import PAD
from zhuyi.training.loss import cross_entropy
from zhuyi.training.optimizer import Optimizer, orthogonalize, orthogonalize_strips


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
@pytest.mark.parametrize("passes", [1, 2])
def test_the_loss_and_its_gradients_equal_pytorchs(smoothing, passes, monkeypatch):
    monkeypatch.setattr("zhuyi.training.loss._CPU_CHUNK", 2**20)
    states = torch.randn(passes, 700, 8, dtype=torch.float64, requires_grad=True)
    weight = torch.randn(4000, 8, dtype=torch.float64, requires_grad=True)  # Several chunks.
    bias = torch.randn(4000, dtype=torch.float64)
    labels = torch.randint(4000, (700,)).masked_fill(torch.rand(700) < 0.2, PAD)
    smoothed, plain = cross_entropy(states, weight, bias, labels, smoothing, consistency=1.5)
    logits = states @ weight.T + bias
    options = {"input": logits.flatten(0, 1), "target": labels.repeat(passes), "ignore_index": PAD, "reduction": "sum"}
    real = logits[:, labels != PAD].log_softmax(-1)
    divergences = functional.kl_div(real, real.flip(0), log_target=True, reduction="sum")
    expected = functional.cross_entropy(**options, label_smoothing=smoothing) + 1.5 * divergences
    torch.testing.assert_close([smoothed, plain], [expected, functional.cross_entropy(**options)])
    torch.testing.assert_close(*[torch.autograd.grad(loss / 7, (states, weight)) for loss in (smoothed, expected)])


def test_the_loss_takes_bfloat16_weights_with_a_float32_bias():
    states, weight = (torch.randn(*shape).bfloat16().requires_grad_() for shape in ((1, 9, 16), (20, 16)))
    rest = torch.randn(20), torch.randint(20, (9,)), 0.1
    found, expected = (
        cross_entropy(states.to(each), weight.to(each), *rest)[0] for each in (weight.dtype, torch.float)
    )
    torch.testing.assert_close(*(torch.autograd.grad(each, weight) for each in (found, expected)), atol=0.1, rtol=0.05)


@pytest.mark.parametrize("shape", [(32, 32), (32, 128), (96, 32)])
@pytest.mark.parametrize(("dtype", "error"), [(torch.float32, 0.08), (torch.float16, 0.12), (torch.bfloat16, 0.25)])
def test_orthogonalize_is_near_the_polar_factor(shape, dtype, error):
    left, _, right = torch.linalg.svd(torch.randn(2, *shape), full_matrices=False)
    matrices = 1e-3 * left * torch.logspace(0, -1.9, 32) @ right
    assert torch.linalg.matrix_norm(orthogonalize(matrices, dtype) - left @ right, 2).max() < error


@pytest.mark.parametrize(
    ("shape", "count", "side"), [((32, 32), 4, 1), ((16, 48), 2, 1), ((48, 16), 2, 2), ((7, 9), 1, 1)]
)
def test_each_strip_is_orthogonalized_by_itself(shape, count, side):
    matrices = torch.randn(3, *shape)
    expected = torch.cat([orthogonalize(strip) for strip in matrices.chunk(count, side)], side)
    torch.testing.assert_close(orthogonalize_strips(matrices), expected, atol=1e-3, rtol=0)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_orthogonalize_keeps_zero_and_rank_one_matrices_bounded(dtype):
    assert not orthogonalize(torch.zeros(1, 8, 32), dtype).any()
    found = orthogonalize(torch.randn(4, 256, 1) @ torch.randn(4, 1, 1024), dtype)
    assert torch.linalg.matrix_norm(found.float(), 2).max() < 1.1


def test_what_is_not_a_hidden_matrix_moves_as_under_pytorchs_adamw():
    ours, theirs = torch.nn.Embedding(5, 4), torch.nn.Embedding(5, 4)
    theirs.load_state_dict(ours.state_dict())
    optimizer = Optimizer(ours, weight_decay=0.1, muon=True, adam_factor=1.6)
    reference = torch.optim.AdamW(theirs.parameters(), lr=0.016, betas=(0.9, 0.98), weight_decay=0.1)
    for step in range(1, 6):
        ours.zero_grad()
        (ours.weight.sin().sum() * step / 6).backward()
        optimizer.update(torch.tensor(0.01), torch.tensor(float(step)))
        reference.zero_grad()
        (theirs.weight.sin().sum() * step / 6).backward()
        torch.nn.utils.clip_grad_norm_(theirs.parameters(), 1.0)
        reference.step()
    torch.testing.assert_close(ours.weight, theirs.weight)
