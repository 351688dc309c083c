"""Batched beam search. It knows no model, only `start` and `step`; greedy search is beam 1."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor
from torch.nn.functional import pad

from zhuyi.replay import Replays
from zhuyi.tensors import select_rows
from zhuyi.text.vocabulary import PAD, Marks

STEPS_PER_ROUND = 8
"""Only so often are finished sentences dropped, and more room made."""
_STEPS_PER_GRAPH = 4
MARGIN_PER_SHARED_TOKEN, MOST_SHARED_TOKENS = 0.7, 8
"""A beam that ends in the same tokens as a better one will go on much like it, and so gets a smaller margin."""


class State(Protocol):
    """What a network remembers between steps."""

    def follow(self, parents: Tensor) -> None:
        """In place: let beam b of sentence s go on from the beam `parents[s, b]`."""

    def keep(self, sentences: Tensor) -> Self:
        """The state of these sentences alone."""

    def reserve(self, steps: int) -> Self:
        """The same state with room for `steps` steps in all."""


class Decoder(Protocol):
    def start(self, source: Tensor, beam: int) -> State:
        """Read padded sources, `[sentences, length]`."""

    def step(self, state: Any, tokens: Tensor, position: Tensor) -> Tensor:
        """Take in `[sentences, beam]` tokens, update `state` in place, and give the next logits.

        A beam whose token is PAD has ended. Its logits are never used.
        """


class Hypothesis(NamedTuple):
    tokens: list[int]  # The text alone: no start, prefix or end.
    score: float


class Rules(NamedTuple):
    """What may be written, and how it is scored."""

    start: int
    end: int
    banned: Bool[Tensor, " vocab"]
    prefix: tuple[int, ...]  # What every translation begins with, such as a language's code.
    length_penalty: float
    margin: float = math.inf  # A beam whose log-probability falls this far behind another is given up.
    select: Callable[..., Tensor] | None = None  # A kernel that stands in for `select`.
    advance: Callable[..., None] | None = None  # One that stands in for `advance`, which only fits its own decoder.

    @classmethod
    def of(cls, marks: Marks, vocab: int, prefix: Sequence[int], length_penalty: float, device: torch.device) -> Self:
        banned = torch.zeros(vocab, dtype=torch.bool)
        banned[list(marks.unwritable)] = True
        return cls(marks.start, marks.end, banned.to(device), tuple(prefix), length_penalty)

    def without_ending(self) -> Self:
        banned = self.banned.clone()
        banned[self.end].fill_(True)
        return self._replace(banned=banned)


@dataclass
class Beams:
    """The hypotheses of each sentence, best first. One that has ended competes on with its score."""

    history: Int[Tensor, "sentences beam steps"]
    last: Int[Tensor, "sentences beam"]  # PAD once a beam has ended.
    log_probability: Float[Tensor, "sentences beam"]
    length: Float[Tensor, "sentences beam"]
    last_position: Int[Tensor, "sentences 1"]

    @classmethod
    def empty(cls, limits: Tensor, beam: int, start: int) -> Beams:
        last = limits.new_full((len(limits), beam), PAD)
        last[:, 0].fill_(start)  # All beams would start alike, so only one does.
        log_probability = torch.where(last == PAD, -math.inf, 0.0)
        history = limits.new_empty(len(limits), beam, 0)
        return cls(history, last, log_probability, torch.zeros_like(log_probability), limits.unsqueeze(1) - 1)

    def keep(self, sentences: Tensor) -> Beams:
        return select_rows(self, sentences)

    def reserve(self, steps: int) -> Beams:
        return replace(self, history=pad(self.history, (0, steps - self.history.shape[-1]), value=PAD))

    def have_ended(self) -> bool:
        return bool(self.last.cpu().numpy().max() == PAD)

    def hypotheses(self, rules: Rules) -> list[list[Hypothesis]]:
        length, first = self.length.cpu().numpy(), len(rules.prefix)
        scores = self.log_probability.cpu().numpy() / length**rules.length_penalty
        is_kept = scores > -math.inf
        counts = (length[is_kept].astype(int) - first - 1).clip(0)
        history = self.history[..., first : first + counts.max(initial=0)].cpu().numpy()[is_kept]
        # One flat list is made much faster than one for each beam.
        tokens, ends = history[np.arange(history.shape[1]) < counts[:, None]].tolist(), counts.cumsum().tolist()
        sequences = [tokens[start:end] for start, end in pairwise([0, *ends])]
        found = map(Hypothesis, sequences, scores[is_kept].tolist(), strict=True)
        return [list(islice(found, count)) for count in is_kept.sum(1).tolist()]


def step(decoder: Decoder, state: State, beams: Beams, position: Tensor, rules: Rules) -> None:
    """It works in place, with fixed shapes, and reads nothing back."""
    logits = decoder.step(state, beams.last, position)
    state.follow((rules.select or select)(logits, beams, position, rules))


def advance(decoder: Decoder, state: State, beams: Beams, position: Tensor, rules: Rules, steps: int) -> None:
    """Take so many steps, or fewer if all beams end."""
    for left in reversed(range(steps)):
        step(decoder, state, beams, position, rules)
        if left and beams.have_ended():
            return


def select(logits: Tensor, beams: Beams, position: Tensor, rules: Rules) -> Int[Tensor, "sentences beam"]:
    """Move `beams` and `position` one token on, and give the beam that each new one came from."""
    log_probabilities, beam = logits.float().log_softmax(-1), beams.last.shape[1]
    end_gain = log_probabilities[..., rules.end, None].clone()
    gains, tokens = log_probabilities.masked_fill_(rules.banned, -math.inf).topk(min(beam, len(rules.banned)))

    # A beam at its length limit, or already ended, has one way to go on.
    ended, first = (beams.last == PAD).unsqueeze(-1), torch.arange(gains.shape[-1], device=gains.device) == 0
    has_no_choice = ended | (position >= beams.last_position).unsqueeze(-1)
    gains = torch.where(has_no_choice, torch.where(first, end_gain.masked_fill(ended, 0), -math.inf), gains)
    tokens = tokens.masked_fill(has_no_choice, rules.end)

    totals = gains.add_(beams.log_probability.unsqueeze(-1))
    length = beams.length + (beams.last != PAD)
    divisor = length.clamp(min=1).pow_(rules.length_penalty)
    scores, best = (totals / divisor.unsqueeze(-1)).flatten(1).topk(beam)
    parents = best // gains.shape[-1]

    torch.gather(tokens.flatten(1), 1, best, out=beams.last)
    torch.gather(totals.flatten(1), 1, best, out=beams.log_probability)
    torch.gather(length, 1, parents, out=beams.length)
    beams.history.copy_(beams.history.gather(1, parents.unsqueeze(-1).expand_as(beams.history)))
    beams.history.index_copy_(2, position, beams.last.unsqueeze(-1))

    behind = (scores.unsqueeze(1) - scores.unsqueeze(2)).mul_(divisor.gather(1, parents).unsqueeze(2))
    is_hopeless = (behind >= _margins(beams, position, rules)).any(2)
    beams.log_probability.masked_fill_(is_hopeless, -math.inf)
    beams.last.masked_fill_(is_hopeless.logical_or_(beams.last == rules.end), PAD)
    position.add_(1)
    return parents


def _margins(beams: Beams, position: Tensor, rules: Rules) -> Float[Tensor, "sentences beam beam"] | float:
    """How far each beam may fall behind each other one."""
    if rules.margin == math.inf:
        return math.inf
    newest = beams.history[..., (position - torch.arange(MOST_SHARED_TOKENS, device=position.device)).clamp_(min=0)]
    shared = (newest.unsqueeze(1) == newest.unsqueeze(2)).cumprod(-1).sum(-1) * (beams.last != rules.end).unsqueeze(2)
    return rules.margin * (shared * math.log(MARGIN_PER_SHARED_TOKEN)).exp_()


def _begin(
    decoder: Decoder, source: Tensor, limits: Tensor, beam: int, rules: Rules, room: int
) -> tuple[State, Beams, Tensor]:
    """Read the sources and the prefix, and take the first step."""
    state, beams = decoder.start(source, beam).reserve(room), Beams.empty(limits, beam, rules.start).reserve(room)
    position = limits.new_zeros(())
    for token in rules.prefix:
        decoder.step(state, beams.last, position)
        beams.last[:, 0].fill_(token)
        beams.length += 1
        position += 1
    first_rules = rules.without_ending()  # A translation is never empty.
    (rules.advance or advance)(decoder, state, beams, position, first_rules, 1)
    return state, beams, position


@torch.inference_mode()
def beam_search(
    decoder: Decoder,
    source: Int[Tensor, "sentences length"],
    limits: Int[Tensor, " sentences"],
    beam: int,
    rules: Rules,
) -> list[list[Hypothesis]]:
    """Up to `beam` translations of each source, best first, of at most `limits` tokens in all."""
    # Making more room copies the state, so there is enough at once for a translation as long as its source.
    steps = len(rules.prefix) + 1
    room = steps + STEPS_PER_ROUND * math.ceil(source.shape[1] / STEPS_PER_ROUND)
    state, beams, position = _begin(decoder, source, limits, beam, rules, room)
    sentences, results = np.arange(source.shape[0]), dict[int, list[Hypothesis]]()
    while True:
        (rules.advance or advance)(decoder, state, beams, position, rules, STEPS_PER_ROUND)
        going_on, steps = (beams.last.cpu().numpy() != PAD).any(1), steps + STEPS_PER_ROUND
        if not going_on.any():
            results.update(zip(sentences.tolist(), beams.hypotheses(rules), strict=True))
            return [results[sentence] for sentence in range(len(results))]
        if going_on.sum() <= 0.7 * len(sentences):  # Dropping sentences copies the state too.
            ended, kept = (torch.from_numpy(np.flatnonzero(each)).to(source.device) for each in (~going_on, going_on))
            results.update(zip(sentences[~going_on].tolist(), beams.keep(ended).hypotheses(rules), strict=True))
            state, beams, sentences = state.keep(kept), beams.keep(kept), sentences[going_on]
        if steps == room:
            room += STEPS_PER_ROUND * math.ceil(room / 32)
            state, beams = state.reserve(room), beams.reserve(room)


@torch.inference_mode()
def replayed_search(
    replays: Replays, decoder: Decoder, source: Tensor, limits: Tensor, beam: int, rules: Rules, longest: int
) -> list[list[Hypothesis]]:
    """`beam_search` as captured graphs, whose shapes cannot change. No limit is above `longest`."""
    room = len(rules.prefix) + longest + _STEPS_PER_GRAPH
    beams, steps = replays.begin(_begin_replayed, decoder, source, limits, beam, rules, room)
    while True:
        steps()
        if beams.have_ended():
            return beams.hypotheses(rules)


def _begin_replayed(
    decoder: Decoder, source: Tensor, limits: Tensor, beam: int, rules: Rules, room: int
) -> tuple[Beams, Callable[[], None]]:
    state, beams, position = _begin(decoder, source, limits, beam, rules, room)

    def steps() -> None:
        for _ in range(_STEPS_PER_GRAPH):
            step(decoder, state, beams, position, rules)

    return beams, steps
