from itertools import islice

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from zhuyi.text.tokenizer import BOS, EOS, Tokenizer
from zhuyi.training.batches import Batches
from zhuyi.training.corpus import Corpus, Sentences
from zhuyi.training.packing import Layout

CPU = torch.device("cpu")


def corpus_of(lengths):
    rng = np.random.default_rng(0)
    sides = ([rng.integers(4, 12, pair[side]).tolist() for pair in lengths] for side in (0, 1))
    return Corpus(*(Sentences.of(side, EOS) for side in sides), Tokenizer.marks)


LENGTH = st.integers(1, 12) | st.integers(1, 255)


@given(
    lengths=st.lists(st.tuples(LENGTH, LENGTH), min_size=1, max_size=60),
    tokens=st.integers(16, 600),
    packed=st.booleans(),
)
def test_an_epoch_holds_every_pair_once_and_whole(lengths, tokens, packed):
    corpus = corpus_of(lengths)
    batches, seen = Batches(corpus, tokens, packed, seed=1, target_vocab_size=12), []
    for layout in batches.layouts(0):
        batch = batches.collate(layout, CPU)
        for number, pair in enumerate((pair for row in layout.rows for pair in row), 1):
            in_source, in_target = batch.source.sentence == number, batch.target.sentence == number
            assert batch.source.tokens[in_source].tolist() == [*corpus.source[pair], EOS]
            assert batch.target.tokens[in_target].tolist() == [BOS, *corpus.target[pair]]
            assert batch.labels[in_target].tolist() == [*corpus.target[pair], EOS]
            assert batch.target.position[in_target].tolist() == list(range(lengths[pair][1] + 1))
            seen.append(pair)
    assert sorted(seen) == list(range(len(lengths)))


def test_packed_batches_are_full_and_one_long_sentence_does_not_change_their_shape():
    rng = np.random.default_rng(0)
    source = rng.poisson(14, 5000) + 1
    corpus = corpus_of([(250, 250), *zip(source, np.maximum(1, source + rng.integers(-2, 3, 5000)), strict=True)])
    layouts = Batches(corpus, 2048, packed=True, seed=1, target_vocab_size=12).layouts(0)
    shapes = sorted((len(rows), length) for _, rows, length, _ in layouts)
    assert shapes == [(8, 256)] + [(32, 64)] * (len(layouts) - 1)
    assert len(corpus.target.tokens) / (2048 * len(layouts)) > 0.9


@pytest.mark.parametrize("positions", ["sinusoidal", "learned", "rotary", "relative"])
def test_a_packed_pair_gives_the_states_that_it_gives_alone(make_network, positions):
    network, batches = make_network(positions=positions), Batches(corpus_of([(3, 5), (6, 2), (4, 4)]), 64, True, 1, 12)
    packed = batches.collate(Layout(batches.corpus, [[0, 1, 2], []], 16, 16), CPU)
    states = network(packed.source, packed.target)
    assert states.isfinite().all()
    for pair in range(3):
        alone = batches.collate(Layout(batches.corpus, [[pair]], 7, 6), CPU)
        expected = network(alone.source, alone.target)[alone.target.sentence == 1]
        torch.testing.assert_close(states[packed.target.sentence == pair + 1], expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("packed", [False, True])
def test_the_stream_can_be_entered_at_any_step_and_epochs_differ(packed):
    batches = Batches(corpus_of([(n % 7 + 1, n % 5 + 1) for n in range(50)]), 64, packed, seed=1, target_vocab_size=12)
    assert list(islice(batches.stream(skip=13), 9)) == list(islice(batches.stream(), 13, 22))
    assert batches.layouts(0) != batches.layouts(1)
