"""The search's choice of the next beams, in two kernels: the best of each stretch of logits, then the best of those."""

import math

import torch
import triton
import triton.language as tl
from torch import Tensor

from zhuyi.decoding import search
from zhuyi.decoding.search import Beams, Rules

_WIDEST_BEAM, _MOST_STRETCHES, _LOGITS_FOR_A_WARP = 8, 32, 1024
_NONE = tl.constexpr(-(2**31))
_MOST_SHARED = tl.constexpr(search.MOST_SHARED_TOKENS)
_LOG_PER_SHARED = tl.constexpr(math.log(search.MARGIN_PER_SHARED_TOKEN))


def select(logits: Tensor, beams: Beams, position: Tensor, rules: Rules) -> Tensor:
    """Stands in for the search's function of this name. It compares logits as float16."""
    (sentences, beam), vocab = beams.last.shape, len(rules.banned)
    if beam > _WIDEST_BEAM:
        return search.select(logits[..., :vocab], beams, position, rules)
    logits, size = logits.contiguous(), max(_LOGITS_FOR_A_WARP, triton.next_power_of_2(vocab) // _MOST_STRETCHES)
    stretches, slots = triton.cdiv(vocab, size), triton.next_power_of_2(beam)
    codes = logits.new_empty(sentences * beam, stretches, slots, dtype=torch.int32)
    masses, parents = codes.new_empty(codes.shape[:2], dtype=torch.float32), torch.empty_like(beams.last)
    shared = (logits, codes, masses, logits.shape[-1], size, stretches, beam, slots)
    _best_of_stretch[(sentences * beam, stretches)](
        *shared, beams.last, rules.banned, vocab, num_warps=min(16, size // _LOGITS_FOR_A_WARP)
    )
    padded = triton.next_power_of_2(stretches)
    _best_of_sentence[(sentences,)](
        *shared,
        history=beams.history,
        last=beams.last,
        log_probability=beams.log_probability,
        length=beams.length,
        last_position=beams.last_position,
        position=position,
        parents=parents,
        end=rules.end,
        length_penalty=float(rules.length_penalty),
        margin=float(rules.margin),
        room=beams.history.shape[2],
        padded_stretches=padded,
        num_warps=1 if padded <= 8 else 4,
    )
    position.add_(1)
    return parents


@triton.jit
def _best_of_stretch(
    logits: tl.tensor,
    codes: tl.tensor,
    masses: tl.tensor,
    stride: tl.constexpr,
    size: tl.constexpr,
    stretches: tl.constexpr,
    beam: tl.constexpr,
    slots: tl.constexpr,
    last: tl.tensor,
    banned: tl.tensor,
    vocab: tl.constexpr,
) -> None:
    """A code has a logit in its high half and its place in the low one, so one maximum finds both."""
    row, place = tl.program_id(0).to(tl.int64), tl.arange(0, size)
    if tl.load(last + row) < 0:
        return
    token, here = tl.program_id(1) * size + place, row * stretches + tl.program_id(1)
    found = tl.where(
        token < vocab, tl.load(logits + row * stride + token, token < stride).to(tl.float16), -float("inf")
    )
    peak = tl.maximum(tl.max(found.to(tl.float32)), -1e30)
    tl.store(masses + here, peak + tl.log(tl.sum(tl.exp(found.to(tl.float32) - peak))))

    bits = _in_order(found.to(tl.float16).to(tl.int16, bitcast=True).to(tl.int32))
    coded = tl.where(tl.load(banned + token, token < vocab, 1) != 0, _NONE, bits * 65536 + (65535 - place))
    slot, best = tl.arange(0, slots), tl.full((slots,), _NONE, tl.int32)
    for rank in tl.static_range(beam):
        top = tl.max(coded)
        best, coded = tl.where(slot == rank, top, best), tl.where(coded == top, _NONE, coded)
    tl.store(codes + here * slots + slot, best)


@triton.jit
def _in_order(bits: tl.tensor) -> tl.tensor:
    """With these bits flipped, float16 numbers are ordered as integers. Flipping again undoes it."""
    return bits ^ (bits >> 15 & 0x7FFF)


@triton.jit(do_not_specialize=["end", "room"])
def _best_of_sentence(
    logits: tl.tensor,
    codes: tl.tensor,
    masses: tl.tensor,
    stride: tl.constexpr,
    size: tl.constexpr,
    stretches: tl.constexpr,
    beam: tl.constexpr,
    slots: tl.constexpr,
    history: tl.tensor,
    last: tl.tensor,
    log_probability: tl.tensor,
    length: tl.tensor,
    last_position: tl.tensor,
    position: tl.tensor,
    parents: tl.tensor,
    end: tl.tensor,
    length_penalty: tl.tensor,
    margin: tl.tensor,
    room: tl.tensor,
    padded_stretches: tl.constexpr,
) -> None:
    first, slot, step = tl.program_id(0).to(tl.int64) * beam, tl.arange(0, slots), tl.load(position)
    row, is_beam = first + slot, slot < beam
    is_alive = tl.load(last + row, is_beam, -1) >= 0
    if tl.max(is_alive.to(tl.int32)) == 0:
        tl.store(parents + row, slot, is_beam)
        return

    stretch, choice = tl.arange(0, padded_stretches), tl.arange(0, padded_stretches * slots)
    mass = tl.load(masses + row[:, None] * stretches + stretch, is_alive[:, None] & (stretch < stretches), -1e30)
    peak = tl.max(mass, 1)
    log_total = tl.where(is_alive, peak + tl.log(tl.sum(tl.exp(mass - peak[:, None]), 1)), 0.0)
    has_choice = is_alive & (step < tl.load(last_position + row // beam, is_beam, 0))
    code = tl.load(
        codes + row[:, None] * (stretches * slots) + choice, has_choice[:, None] & (choice < stretches * slots), _NONE
    )
    logit = _in_order(code >> 16).to(tl.int16).to(tl.float16, bitcast=True).to(tl.float32)
    logit = tl.where(code == _NONE, -float("inf"), logit)
    # A beam at its length limit, or already ended, has one way to go on.
    only = tl.load(logits + row * stride + end, is_alive, 0.0).to(tl.float32)
    logit = tl.where(~has_choice[:, None] & (choice == 0), only[:, None], logit)

    lengths = tl.load(length + row, is_beam, 0.0) + is_alive.to(tl.float32)
    divisors = tl.exp(length_penalty * tl.log(tl.maximum(lengths, 1.0)))
    before = tl.load(log_probability + row, is_beam, -float("inf")) - log_total
    scores, number = (logit + before[:, None]) / divisors[:, None], slot[:, None] * (padded_stretches * slots) + choice
    score, picked = tl.full((slots,), -float("inf"), tl.float32), tl.zeros((slots,), tl.int32)
    for rank in tl.static_range(beam):
        top = tl.max(tl.max(scores, 1))
        its_number = tl.min(tl.min(tl.where(scores < top, 2**30, number), 1))
        score, picked = tl.where(slot == rank, top, score), tl.where(slot == rank, its_number, picked)
        scores = tl.where(number == its_number, -float("inf"), scores)

    parent, its_choice = tl.minimum(picked // (padded_stretches * slots), beam - 1), picked % (padded_stretches * slots)
    is_its_parent = parent[:, None] == slot
    divisor, new_length = (
        tl.sum(tl.where(is_its_parent, divisors, 0.0), 1),
        tl.sum(tl.where(is_its_parent, lengths, 0.0), 1),
    )
    had_choice = tl.max((is_its_parent & has_choice).to(tl.int32), 1) > 0
    is_kept = score > -float("inf")
    its_code = tl.load(codes + (first + parent) * (stretches * slots) + its_choice, had_choice & is_kept, 0)
    token = tl.where(had_choice & is_kept, its_choice // slots * size + 65535 - (its_code & 65535), end)

    back = tl.arange(0, _MOST_SHARED)
    is_earlier = is_beam[:, None] & (back > 0) & (back <= step)
    newest = tl.load(history + (first + parent)[:, None] * room + step - back, is_earlier, 0)
    newest = tl.where(back == 0, token[:, None], newest)
    shared = tl.min(tl.where(newest[:, None, :] == newest[None, :, :], _MOST_SHARED, back), 2)
    margins = margin * tl.exp(tl.where(token[:, None] == end, 0, shared).to(tl.float32) * _LOG_PER_SHARED)
    is_behind = (score[None, :] - score[:, None]) * divisor[:, None] >= margins
    is_kept &= tl.max(is_behind.to(tl.int32), 1) == 0
    token = tl.where(is_kept, token, end)

    start = 0
    while start < step:
        place = start + tl.arange(0, 32)
        start += 32
        is_written = is_beam[:, None] & (place < step)
        earlier = tl.load(history + (first + parent)[:, None] * room + place, is_written)
        tl.debug_barrier()  # All of a stretch is read before any of it is written.
        tl.store(history + row[:, None] * room + place, earlier, is_written)
    tl.debug_barrier()
    tl.store(history + row * room + step, token, is_beam)
    tl.store(last + row, tl.where(token == end, -1, token), is_beam)
    tl.store(log_probability + row, tl.where(is_kept, score * divisor, -float("inf")), is_beam)
    tl.store(length + row, new_length, is_beam)
    tl.store(parents + row, parent, is_beam)
