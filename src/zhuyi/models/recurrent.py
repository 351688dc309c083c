"""The recurrent translator: a GRU reads the source, and another writes while attending to it."""

from dataclasses import dataclass

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn

from zhuyi.attention.layers import Attention, build_score
from zhuyi.models.config import RecurrentConfig
from zhuyi.models.network import Network, Rows
from zhuyi.tensors import select_rows
from zhuyi.text.vocabulary import PAD


class GRU(nn.Module):
    """A gated recurrent unit. `from_input` is apart, so that it can run on all positions at once."""

    def __init__(self, input_width: int, width: int) -> None:
        super().__init__()
        self.from_input = nn.Linear(input_width, 3 * width)
        self.from_state = nn.Linear(width, 3 * width, bias=False)

    def forward(
        self, projected_input: Float[Tensor, "*batch gates"], state: Float[Tensor, "*batch width"]
    ) -> Float[Tensor, "*batch width"]:
        input_reset, input_keep, input_new = projected_input.chunk(3, -1)
        state_reset, state_keep, state_new = self.from_state(state).chunk(3, -1)
        reset = torch.sigmoid(input_reset + state_reset)
        keep = torch.sigmoid(input_keep + state_keep)
        new = torch.tanh(input_new + reset * state_new)
        return new + keep * (state - new)

    def read(
        self, inputs: Float[Tensor, "rows length input_width"], real: Bool[Tensor, "rows length"]
    ) -> Float[Tensor, "rows length width"]:
        """The state after each position. Padding leaves the state as it is."""
        state, states = inputs.new_zeros(len(inputs), self.from_state.in_features), []
        for projected, is_real in zip(self.from_input(inputs).unbind(1), real.unsqueeze(-1).unbind(1), strict=True):
            state = torch.where(is_real, self(projected, state), state)
            states.append(state)
        return torch.stack(states, dim=1)


@dataclass
class RecurrentState:
    """What decoding remembers. A sentence's beams are its queries, and share its encoder states."""

    encoded: Float[Tensor, "sentences source_length width"]
    source_mask: Bool[Tensor, "sentences 1 source_length"]
    hidden: Float[Tensor, "sentences beam width"]
    attended: Float[Tensor, "sentences beam width"]

    def follow(self, parents: Int[Tensor, "sentences beam"]) -> None:
        for tensor in (self.hidden, self.attended):
            tensor.copy_(tensor.take_along_dim(parents.unsqueeze(-1), dim=1))

    def keep(self, sentences: Tensor) -> RecurrentState:
        return select_rows(self, sentences)

    def reserve(self, steps: int) -> RecurrentState:
        return self  # A recurrent state does not grow.


class RecurrentTranslator(Network):
    # Time runs along a row, so sentences end to end would only make the loop longer.
    packs_sentences = False

    def __init__(self, config: RecurrentConfig) -> None:
        super().__init__(config, config.embedding_width)
        width, attends = config.width, config.attention != "none"
        encoder_width = width // 2 if config.bidirectional else width
        self.encoder = GRU(config.embedding_width, encoder_width)
        self.backward_encoder = GRU(config.embedding_width, encoder_width) if config.bidirectional else None
        self.decoder = GRU(config.embedding_width, width)
        self.attention = None if config.attention == "none" else Attention(build_score(config.attention, width))
        # Input feeding. [embedding; attended] @ W is done in two halves: the first needs no loop.
        self.from_attended = nn.Linear(width, 3 * width, bias=False) if attends else None
        self.predicts_from_attended = attends and not config.plain
        self.readout = nn.Linear(2 * width if self.predicts_from_attended else width, config.embedding_width)
        self.readout_norm = nn.LayerNorm(config.embedding_width)

    def start(self, source: Int[Tensor, "sentences source_length"], beam: int) -> RecurrentState:
        embedded, real = self.dropout(self.embed(source)), source != PAD
        encoded = self.encoder.read(embedded, real)
        final = encoded[:, -1]
        if self.backward_encoder is not None:
            backward = self.backward_encoder.read(embedded.flip(1), real.flip(1)).flip(1)
            encoded, final = torch.cat([encoded, backward], -1), torch.cat([final, backward[:, 0]], -1)
        hidden = final.unsqueeze(1).repeat(1, beam, 1)
        return RecurrentState(encoded, real.unsqueeze(1), hidden, attended=torch.zeros_like(hidden))

    def read(
        self, state: RecurrentState, tokens: Int[Tensor, "sentences beam"], position: Int[Tensor, ""]
    ) -> Float[Tensor, "sentences beam width"]:
        hidden, attended = self._advance(state, self.decoder.from_input(self.embed(tokens)))
        state.hidden.copy_(hidden)
        state.attended.copy_(attended)
        return self._read_out(hidden, attended)

    def forward(self, source: Rows, target: Rows) -> Float[Tensor, "rows target_length width"]:
        state, hidden, attended = self.start(source.tokens, beam=1), [], []
        for projected in self.decoder.from_input(self.dropout(self.embed(target.tokens))).split(1, dim=1):
            state.hidden, state.attended = self._advance(state, projected)
            hidden.append(state.hidden)
            attended.append(state.attended)
        return self._read_out(torch.cat(hidden, dim=1), torch.cat(attended, dim=1))

    def _advance(self, state: RecurrentState, projected_input: Tensor) -> tuple[Tensor, Tensor]:
        """The next decoder state, and what it finds in the source when used as the query."""
        if self.attention is None or self.from_attended is None:
            return self.decoder(projected_input, state.hidden), state.attended
        hidden = self.decoder(projected_input + self.from_attended(state.attended), state.hidden)
        return hidden, self.attention(hidden, state.encoded, state.encoded, state.source_mask)

    def _read_out(self, hidden: Tensor, attended: Tensor) -> Tensor:
        features = torch.cat([hidden, attended], -1) if self.predicts_from_attended else hidden
        return self.readout_norm(self.readout(self.dropout(features)))
