from functools import cache
from itertools import product

import pytest
import torch

from zhuyi.decoding.cpu.selection import select
from zhuyi.decoding.engine import Runner
from zhuyi.decoding.search import Rules, beam_search, replayed_search
from zhuyi.models.network import Rows
from zhuyi.replay import Replays
from zhuyi.text.tokenizer import BOS, EOS, Tokenizer
from zhuyi.text.vocabulary import PAD

SOURCES = torch.tensor([[4, 13, 6, 7, 12, EOS], [8, 9, EOS, PAD, PAD, PAD], [5, EOS, PAD, PAD, PAD, PAD]])


_runner = cache(Runner.plain)


def search(network, sources, limits, beam, length_penalty=1.0, prefix=(), replays=None, **more):
    rules = Rules.of(Tokenizer.marks, network.target_vocab_size, prefix, length_penalty, torch.device("cpu"))
    arguments = (_runner(network), sources, limits, beam, rules._replace(**more))
    return replayed_search(replays, *arguments, int(limits.max())) if replays else beam_search(*arguments)


@torch.no_grad()
def next_log_probabilities(network, source, tokens):
    states = network(Rows.one_per_row(source[None]), Rows.one_per_row(torch.tensor([[BOS, *tokens]])))
    return network.logits(states[0]).log_softmax(-1)


def score(network, source, tokens, length_penalty):
    total = next_log_probabilities(network, source, tokens)[range(len(tokens) + 1), [*tokens, EOS]].sum()
    return float(total) / (len(tokens) + 1) ** length_penalty


@pytest.mark.parametrize("arch", ["transformer", "rnn"])
@pytest.mark.parametrize("length_penalty", [0.0, 1.0])
def test_a_wide_beam_equals_exhaustive_search(make_network, arch, length_penalty):
    network = make_network(arch, target_vocab_size=7)
    every = [list(tokens) for length in (1, 2, 3) for tokens in product([4, 5, 6], repeat=length)]
    expected = sorted(((score(network, SOURCES[0], tokens, length_penalty), tokens) for tokens in every), reverse=True)
    (found,) = search(network, SOURCES[:1], torch.tensor([4]), 64, length_penalty)
    assert [each.tokens for each in found] == [tokens for _, tokens in expected]
    assert [each.score for each in found] == pytest.approx([value for value, _ in expected], abs=1e-4)


def test_beam_1_is_greedy_search(network):
    tokens = []
    while len(tokens) < 11:
        first_allowed = EOS if tokens else EOS + 1
        best = first_allowed + int(next_log_probabilities(network, SOURCES[0], tokens)[-1, first_allowed:].argmax())
        if best == EOS:
            break
        tokens.append(best)
    assert search(network, SOURCES[:1], torch.tensor([12]), 1)[0][0].tokens == tokens


def test_a_batch_equals_its_sentences_one_by_one(network):
    limits = torch.tensor([19, 3, 10])
    for source, limit, together in zip(SOURCES, limits, search(network, SOURCES, limits, 4), strict=True):
        (alone,) = search(network, source[source != PAD][None], limit[None], 4)
        assert [each.tokens for each in together] == [each.tokens for each in alone]
        for tokens, found in together:
            assert 0 < len(tokens) < limit
            assert found == pytest.approx(score(network, source, tokens, 1.0), abs=1e-3)


def assert_same(found, expected):
    assert [[each.tokens for each in row] for row in found] == [[each.tokens for each in row] for row in expected]
    scores = [[each.score for row in rows for each in row] for rows in (found, expected)]
    assert scores[0] == pytest.approx(scores[1], abs=1e-3)


@pytest.mark.parametrize("margin", [float("inf"), 1.0])
@pytest.mark.parametrize(("beam", "length_penalty"), [(1, 1.0), (4, 0.0), (20, 1.3)])
def test_the_kernel_selects_the_same_beams(make_network, beam, length_penalty, margin):
    arguments = (make_network(), SOURCES, torch.tensor([30, 4, 10]), beam, length_penalty, [7])
    assert_same(search(*arguments, margin=margin, select=select), search(*arguments, margin=margin))


def test_pruning_keeps_only_what_is_near_the_best(make_network):
    arguments = (make_network(), SOURCES, torch.tensor([9, 9, 9]), 20, 0.0)
    assert all(len(found) == 20 for found in search(*arguments))
    for found in search(*arguments, margin=0.5):
        assert len(found) < 20
        assert found[0].score - found[-1].score < 0.5


class Fixed:
    """Writes 4, or 5 which is behind it by 1, and then surely the tokens of `after`."""

    def __init__(self, after):
        self.after = after

    def start(self, *_):
        return self

    follow = keep = reserve = start

    def step(self, _, tokens, position):
        logits = torch.full((*tokens.shape, 12), -30.0)
        if position == 0:
            logits[..., 4], logits[..., 5] = 0, -1
        for beam, token in enumerate(tokens[0].tolist() if position else []):
            logits[0, beam, self.after.get(token, EOS)] = 0
        return logits


@pytest.mark.parametrize("kernel", [None, select])
@pytest.mark.parametrize(
    ("after", "expected"),
    [
        ({4: 6, 5: 7, 6: 8, 7: 9}, [[4, 6, 8], [5, 7, 9]]),
        ({4: 6, 5: 6, 6: 8}, [[4, 6, 8]]),
        ({4: 6, 5: 6}, [[4, 6], [5, 6]]),
    ],
)
def test_a_beam_that_keeps_copying_a_better_one_is_given_up(kernel, after, expected):
    rules = Rules.of(Tokenizer.marks, 12, (), 1.0, torch.device("cpu"))._replace(margin=1.8, select=kernel)
    (found,) = beam_search(Fixed(after), SOURCES[:1], torch.tensor([9]), 2, rules)
    assert [each.tokens for each in found] == expected


def test_captured_steps_replay_as_the_whole_search(network, capture_on_cpu):
    replays, limits = Replays(capture_on_cpu), torch.tensor([19, 4, 6])
    for sources in (SOURCES, SOURCES.flip(0)):  # The second batch reuses the graphs of the first.
        assert_same(
            search(network, sources, limits, 3, 1.0, [7], replays), search(network, sources, limits, 3, 1.0, [7])
        )
    assert len(replays._graphs) == 1
