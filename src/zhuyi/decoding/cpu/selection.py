"""The search's choice of the next beams. It reads no logits of beams that have ended."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from zhuyi.decoding.search import MARGIN_PER_SHARED_TOKEN, MOST_SHARED_TOKENS, Beams, Rules
from zhuyi.text.vocabulary import PAD
from zhuyi.vectors.compiling import kernel
from zhuyi.vectors.elementwise import exp
from zhuyi.vectors.scanning import highest, places_above

_STRETCH = 256


class Search(NamedTuple):
    """The beams, the position and the rules as a kernel takes them. The arrays share the tensors' memory."""

    history: np.ndarray
    last: np.ndarray
    log_probability: np.ndarray
    length: np.ndarray
    last_position: np.ndarray
    position: np.ndarray
    banned: np.ndarray
    end: int
    length_penalty: float
    margin: float

    @classmethod
    def of(cls, beams: Beams, position: Tensor, rules: Rules) -> Search:
        return cls(
            history=beams.history.numpy(),
            last=beams.last.numpy(),
            log_probability=beams.log_probability.numpy(),
            length=beams.length.numpy(),
            last_position=beams.last_position.numpy(),
            position=position.numpy(),
            banned=rules.banned.numpy(),
            end=rules.end,
            length_penalty=float(rules.length_penalty),
            margin=float(rules.margin),
        )


def select(logits: Tensor, beams: Beams, position: Tensor, rules: Rules) -> Tensor:
    """Stands in for the search's function of this name."""
    search = Search.of(beams, position, rules)
    return torch.from_numpy(next_beams(logits.flatten(0, 1).numpy(), np.flatnonzero(search.last != PAD), search))


def log_totals(logits: Tensor, last: Tensor) -> Tensor:
    """`logits.logsumexp(-1)`, for the beams that have not ended."""
    return torch.from_numpy(_log_totals(logits.numpy(), last.numpy()))


@kernel
def _log_totals(logits: np.ndarray, last: np.ndarray) -> np.ndarray:
    totals = np.zeros(last.shape, np.float32)
    for sentence, rank in np.ndindex(last.shape):
        if last[sentence, rank] != PAD:
            totals[sentence, rank] = _log_sum_exp(logits[sentence, rank])
    return totals


@kernel
def next_beams(logits: np.ndarray, rows: np.ndarray, search: Search) -> np.ndarray:
    """`select`, where `rows` are the logits' rows for the beams that have not ended."""
    history, last, log_probability, length, last_position, position, banned, end, length_penalty, margin = search
    sentences, beam = last.shape
    step, parents, rows_read = position[()], np.zeros((sentences, beam), np.int64), 0
    scores, codes = np.empty(beam, np.float32), np.zeros(beam, np.int64)
    near = np.empty(_STRETCH, np.int64)
    for sentence in range(sentences):
        lengths, earlier = length[sentence].copy(), history[sentence].copy()
        scores[:] = -np.inf
        for parent in range(beam):
            lengths[parent] += last[sentence, parent] != PAD
            divisor = max(lengths[parent], 1) ** length_penalty
            if last[sentence, parent] == PAD:
                _offer(scores, codes, log_probability[sentence, parent] / divisor, beam * end + parent)
                continue
            row, rows_read = logits[rows[rows_read]], rows_read + 1
            offset = log_probability[sentence, parent] - _log_sum_exp(row)
            if step >= last_position[sentence, 0]:
                _offer(scores, codes, (offset + row[end]) / divisor, beam * end + parent)
                continue
            for start in range(0, len(banned), _STRETCH):
                # What is the margin behind the best so far would be given up at once.
                floor = np.float32(max(scores[-1] * divisor, scores[0] * divisor - margin) - offset)
                for place in near[: places_above(row[start : min(start + _STRETCH, len(banned))], floor, near)]:
                    token = start + place
                    if not banned[token]:
                        _offer(scores, codes, (offset + row[token]) / divisor, beam * token + parent)
        for rank in range(beam):
            token, parent = divmod(codes[rank], beam)
            parents[sentence, rank], length[sentence, rank] = parent, lengths[parent]
            for place in range(step):
                history[sentence, rank, place] = earlier[parent, place]
            history[sentence, rank, step] = token
            divisor, is_hopeless = max(lengths[parent], 1) ** length_penalty, False
            for better in range(rank):
                shared = 0 if token == end else _shared(history[sentence], rank, better, step)
                is_hopeless |= (scores[better] - scores[rank]) * divisor >= margin * MARGIN_PER_SHARED_TOKEN**shared
            log_probability[sentence, rank] = -np.inf if is_hopeless else scores[rank] * divisor
            last[sentence, rank] = PAD if is_hopeless or token == end else token
    position[()] = step + 1
    return parents


@kernel
def _shared(history: np.ndarray, one: int, other: int, step: int) -> int:
    """How many of their last tokens two beams have in common."""
    for count in range(min(MOST_SHARED_TOKENS, step + 1)):
        if history[one, step - count] != history[other, step - count]:
            return count
    return MOST_SHARED_TOKENS


@kernel
def _offer(scores: np.ndarray, codes: np.ndarray, score: float, code: int) -> None:
    """Keep `scores` the best so far, in order. A code holds a token and its parent beam."""
    if score > scores[-1]:
        rank = len(scores) - 1
        while rank and scores[rank - 1] < score:
            scores[rank], codes[rank] = scores[rank - 1], codes[rank - 1]
            rank -= 1
        scores[rank], codes[rank] = score, code


@kernel
def _log_sum_exp(row: np.ndarray) -> float:
    peak, total = highest(row), np.float32(0)
    for index in range(len(row)):
        total += exp(row[index] - peak)
    return peak + np.log(total)
