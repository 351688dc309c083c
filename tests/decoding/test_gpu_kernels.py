"""On a GPU where there is one, and else in Triton's interpreter."""

import os

import pytest
import torch

from zhuyi.decoding.engine import Runner
from zhuyi.decoding.search import Rules, beam_search, replayed_search
from zhuyi.replay import Replays
from zhuyi.text.tokenizer import Tokenizer
from zhuyi.text.vocabulary import PAD
from zhuyi.training.loss import cross_entropy

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
os.environ["TRITON_INTERPRET"] = str(int(DEVICE.type == "cpu"))
pytest.importorskip("triton")

from zhuyi.decoding.gpu.linear import Linear  # noqa: E402
from zhuyi.decoding.gpu.selection import select  # noqa: E402
from zhuyi.decoding.gpu.transformer import FusedTransformer  # noqa: E402
from zhuyi.training.gpu.loss import TritonArithmetic  # noqa: E402

# The interpreter computes with NumPy, which remarks on the infinities of beams that have ended.
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::DeprecationWarning")
SOURCES = torch.tensor([[4, 13, 6, 7, 12, 3] * 3, [8, 9, 3] + [PAD] * 15], device=DEVICE)


@pytest.mark.parametrize("rows", [3, 200])
@torch.no_grad()
def test_a_linear_layer_takes_in_its_norm(rows):
    norm, layer = torch.nn.LayerNorm(48, device=DEVICE), torch.nn.Linear(48, 150, device=DEVICE)
    norm.weight.normal_()
    norm.bias.normal_()
    x, tokens = torch.randn(rows, 48, device=DEVICE) + 2, torch.arange(rows, device=DEVICE)
    tokens[64:130] = PAD
    found = Linear.of([layer], torch.float16, norm, "relu")(x, tokens)[tokens != PAD, :150]
    torch.testing.assert_close(found.float(), layer(norm(x)).relu()[tokens != PAD], atol=2e-2, rtol=0)


@torch.inference_mode()
def test_the_fused_transformer_equals_the_plain_one(family_network):
    network, config = family_network(head_width=16, heads=3, encoder_layers=1)
    plain, fused = Runner.plain(network.to(DEVICE)), FusedTransformer(network, config, torch.float16)
    states = [each.start(SOURCES, 3).reserve(2) for each in (plain, fused)]
    for position in torch.arange(3, device=DEVICE):
        tokens = torch.randint(4, 12, (2, 3), device=DEVICE)
        tokens[1, 2] = PAD
        expected, found = (
            each.step(state, tokens, position) for each, state in zip((plain, fused), states, strict=True)
        )
        torch.testing.assert_close(found[tokens != PAD][:, :12].float(), expected[tokens != PAD], atol=5e-2, rtol=0)
        parents, order = torch.randint(2, (2, 3), device=DEVICE), torch.tensor([1, 0], device=DEVICE)
        for state in states:
            state.follow(parents)
        states = [state.keep(order).reserve(4) for state in states]


class Lookup:
    """A decoder whose logits are float16 numbers, all different, chosen by the last token and the position."""

    def __init__(self, vocab):
        values = (torch.arange(vocab) + 0x3C00).to(torch.int16).view(torch.float16) * (torch.arange(vocab) % 2 * 2 - 1)
        self.table = torch.stack([values[torch.randperm(vocab)] for _ in range(50)]).to(DEVICE)
        self.table[::4, 3] = values.max() + 0.5

    def start(self, *_):
        return self

    follow = keep = reserve = start

    def step(self, _, tokens, position):
        return self.table[(tokens + 7 * position) % 50]


@pytest.mark.parametrize(
    ("vocab", "beam", "length_penalty", "margin"),
    [(7, 5, 1.0, float("inf")), (2500, 1, 1.0, 2.0), (2500, 5, 0.7, 0.3), (40, 9, 0.0, 2.0), (9, 6, 1.0, 1.8)],
)
def test_the_kernels_select_the_same_beams(vocab, beam, length_penalty, margin):
    rules = Rules.of(Tokenizer.marks, vocab, [5], length_penalty, DEVICE)._replace(margin=margin)
    arguments = (Lookup(vocab), SOURCES, torch.tensor([40 if DEVICE.type == "cuda" else 9, 4], device=DEVICE), beam)
    expected, rules = beam_search(*arguments, rules), rules._replace(select=select)
    replays = Replays.on(DEVICE)
    found = replayed_search(replays, *arguments, rules, 40) if replays else beam_search(*arguments, rules)
    assert [[each.tokens for each in row] for row in found] == [[each.tokens for each in row] for row in expected]
    scores = [[each.score for row in rows for each in row] for rows in (found, expected)]
    assert scores[0] == pytest.approx(scores[1], abs=1e-3)


@pytest.mark.parametrize(("pass_count", "vocab_size", "has_bias"), [(1, 4500, False), (2, 2051, False), (2, 9, True)])
def test_loss_kernel_matches_reference_losses_and_gradients(pass_count, vocab_size, has_bias):
    states = torch.randn(pass_count, 5, 8, device=DEVICE, requires_grad=True)
    weight = torch.randn(vocab_size, 8, device=DEVICE, requires_grad=True)
    bias = torch.randn(vocab_size, device=DEVICE) if has_bias else None
    labels = torch.tensor([0, vocab_size - 1, PAD, 3, 7], device=DEVICE)

    def compute_loss(arithmetic):
        smoothed, plain = cross_entropy(states, weight, bias, labels, 0.1, 0.7, arithmetic)
        return smoothed, plain, torch.autograd.grad(smoothed, [states, weight])

    torch.testing.assert_close(compute_loss(TritonArithmetic()), compute_loss(None), atol=1e-4, rtol=1e-4)
