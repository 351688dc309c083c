"""Several steps of the search in one call. Python between the kernels would take a third of a lone sentence's time."""

from typing import Any

import numpy as np
from torch import Tensor

from zhuyi.decoding.cpu.layers import Stack, run_layers
from zhuyi.decoding.cpu.logits import Output, logits_of
from zhuyi.decoding.cpu.selection import Search, next_beams
from zhuyi.decoding.cpu.transformer import Arrays, FusedState, follow, living
from zhuyi.decoding.search import Beams, Rules
from zhuyi.vectors.compiling import kernel


def advance(
    stack: Stack, output: Output, _: Any, state: FusedState, beams: Beams, position: Tensor, rules: Rules, steps: int
) -> None:
    """Given a decoder's weights, it stands in for the search's function of this name."""
    arrays = state.with_room_for(steps)
    state.used = _advance(stack, output, arrays, state.used, Search.of(beams, position, rules), steps)


@kernel
def _advance(stack: Stack, output: Output, state: Arrays, used: int, search: Search, steps: int) -> int:
    for _ in range(steps):
        tokens, places, sight, source_sight = living(state, used, search.last, search.position[()])
        if not len(tokens):
            break
        states = run_layers(stack, tokens, places, state.cache, used, sight, state.source, source_sight)
        follow(state.paths, next_beams(logits_of(states, output), np.arange(len(states)), search))
        used += len(states)
    return used
