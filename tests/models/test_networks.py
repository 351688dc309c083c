import pytest
import torch

import zhuyi
from zhuyi.models.network import Dropout, Rows
from zhuyi.text.tokenizer import BOS, EOS
from zhuyi.text.vocabulary import PAD

SOURCES = torch.tensor([[4, 13, 6, 7, 12, EOS], [8, 9, EOS, PAD, PAD, PAD]])
TARGETS = torch.tensor([[BOS, 5, 6, 11, 4], [BOS, 10, 4, 4, 9]])


def whole(network, sources, targets):
    return network.logits(network(Rows.one_per_row(sources), Rows.one_per_row(targets)))


@torch.no_grad()
def test_cached_steps_equal_the_whole_pass_while_beams_are_reordered(network):
    state, paths = network.start(SOURCES, 3), torch.full((2, 3, 1), BOS)
    for position in torch.arange(5):
        state = state.reserve(int(position) + 2)
        logits = network.logits(network.read(state, paths[..., -1], position))
        expected = whole(network, SOURCES.repeat_interleave(3, 0), paths.flatten(0, 1))[:, -1]
        torch.testing.assert_close(logits.flatten(0, 1), expected, atol=1e-4, rtol=1e-4)
        parents = torch.randint(3, (2, 3))
        state.follow(parents)
        paths = torch.cat([paths.take_along_dim(parents[..., None], 1), torch.randint(4, 12, (2, 3, 1))], -1)


def test_padding_and_later_tokens_change_nothing(network):
    alone = whole(network, SOURCES[1:, :3], TARGETS[1:, :2])
    torch.testing.assert_close(whole(network, SOURCES, TARGETS)[1:, :2], alone, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("plain", [False, True])
def test_the_recurrent_translator_is_the_one_specified(make_network, plain):
    """Written again from the description, with PyTorch's own GRUs."""
    network = make_network("rnn", plain=plain)
    encoder, decoder = torch.nn.GRU(8, 8, bidirectional=True), torch.nn.GRUCell(8 + 16, 16)
    for module, suffix, ours in [
        (encoder, "_l0", network.encoder),
        (encoder, "_l0_reverse", network.backward_encoder),
        (decoder, "", network.decoder),
    ]:
        getattr(module, f"weight_ih{suffix}").data = ours.from_input.weight.data
        getattr(module, f"bias_ih{suffix}").data = ours.from_input.bias.data
        getattr(module, f"weight_hh{suffix}").data = ours.from_state.weight.data
        getattr(module, f"bias_hh{suffix}").data.zero_()
    decoder.weight_ih.data = torch.cat([decoder.weight_ih.data, network.from_attended.weight.data], dim=1)

    states, final = encoder(network.embed(SOURCES[0]))
    hidden, attended, expected = final.flatten(), torch.zeros(16), []
    for embedded in network.embed(TARGETS[0]):
        hidden = decoder(torch.cat([embedded, attended]), hidden)
        attended = (states @ hidden / 16**0.5).softmax(0) @ states
        features = hidden if plain else torch.cat([hidden, attended])
        expected.append(network.logits(network.readout_norm(network.readout(features))))
    torch.testing.assert_close(whole(network, SOURCES, TARGETS)[0], torch.stack(expected), atol=1e-4, rtol=1e-4)


@torch.no_grad()
def test_without_attention_the_decoder_has_the_final_state_alone(make_network):
    network = make_network("rnn", attention="none")
    intact, blinded = network.start(SOURCES, 1), network.start(SOURCES, 1)
    blinded.encoded.normal_()
    for position in torch.arange(3):
        tokens = TARGETS[:, position, None]
        assert torch.equal(network.read(intact, tokens, position), network.read(blinded, tokens, position))


def test_the_transformers_layers_equal_pytorchs(make_network):
    network = make_network()
    options = {"dim_feedforward": 32, "dropout": 0.0, "norm_first": True, "batch_first": True}
    encoder, decoder = (
        torch.nn.TransformerEncoderLayer(16, 2, **options),
        torch.nn.TransformerDecoderLayer(16, 2, **options),
    )

    def load(theirs, ours):
        for weight in theirs.parameters():
            weight.data = torch.zeros_like(weight)
        for their_name, our_name in [("self_attn", "self_attention"), ("multihead_attn", "cross_attention")]:
            if heads := getattr(ours, our_name, None):
                attention = getattr(theirs, their_name)
                attention.in_proj_weight.data = torch.cat([heads.query.weight, heads.key.weight, heads.value.weight])
                attention.out_proj.weight.data = heads.output.weight
        theirs.linear1.weight.data, theirs.linear2.weight.data = (
            ours.feed_forward.expand.weight,
            ours.feed_forward.output.weight,
        )
        for number, residual in enumerate(ours.residuals, 1):
            getattr(theirs, f"norm{number}").load_state_dict(residual.norm.state_dict())
        return theirs

    x, y = (network.embed(tokens) + zhuyi.sinusoidal_positions(tokens.shape[1], 16) for tokens in (SOURCES, TARGETS))
    for layer in network.encoder:
        x = load(encoder, layer)(x, src_key_padding_mask=SOURCES == PAD)
    for layer in network.decoder:
        y = load(decoder, layer)(
            y, network.encoder_norm(x), ~zhuyi.causal_mask(5), memory_key_padding_mask=SOURCES == PAD
        )
    expected = network.logits(network.decoder_norm(y))
    torch.testing.assert_close(whole(network, SOURCES, TARGETS), expected, atol=1e-4, rtol=1e-4)


def test_dropout_zeroes_its_share_and_keeps_the_mean():
    dropout, x = Dropout(0.3), torch.ones(333, 301)
    dropped = dropout(x)
    assert dropped.unique().tolist() == pytest.approx([0, 1 / 0.7])
    for offset in range(4):  # Each quarter of a 64-bit draw must be as fair as the others.
        assert dropped.flatten()[offset::4].mean() == pytest.approx(1, abs=0.02)
    assert torch.equal(dropout.eval()(x), x)
