"""Translating any number of token sequences: sort them by length, batch them, search."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache

import numpy as np
import torch

from zhuyi.decoding.engine import Engine, Runner
from zhuyi.decoding.search import Decoder, Hypothesis, Rules, beam_search, replayed_search
from zhuyi.devices import a_core_each, in_use
from zhuyi.models.config import SearchOptions
from zhuyi.models.model import Model
from zhuyi.models.network import padded
from zhuyi.replay import Replays, common_count, common_length
from zhuyi.text.batches import batches_by_length

# Source tokens times beams in a batch. A CPU is fastest while a step fits its caches.
_CPU_BATCH, _GPU_BATCH = 4_000, 100_000
_FEWEST_TOKENS_FOR_A_CORE = 60
_MOST_REPLAYED = 32  # Sentences. Plain PyTorch is faster with larger batches if it drops the finished ones.

Steering = Callable[[Runner, list[int]], Decoder]
"""Gives the decoder for the sources of these indices."""
_rules = lru_cache(16)(Rules.of)


def search_all(
    engine: Engine,
    sources: Sequence[Sequence[int]],
    options: SearchOptions,
    target_prefix: Sequence[int] = (),
    *,
    only_the_best: bool = True,
    steering: Steering | None = None,
) -> list[list[Hypothesis]]:
    """The hypotheses for each source, in the order given. Sources come without their end mark."""
    if not sources:
        return []
    model, lengths = engine.model, [len(source) for source in sources]
    device, marks = model.device, model.tokenizer.marks
    penalty = model.config.length_penalty if options.length_penalty is None else options.length_penalty

    def search(batch: list[int]) -> list[list[Hypothesis]]:
        rows = [[*sources[index], marks.end] for index in batch]
        try:
            if runner.replays and not steering and (runner.fused or len(batch) <= _MOST_REPLAYED):
                return _replayed(model, runner.replays, runner.fused or runner, rows, options.beam, rules)
            decoder = steering(runner, batch) if steering else runner.fused or runner
            limits = _length_limits(model, list(map(len, rows)))
            return beam_search(decoder, padded(rows, device), torch.from_numpy(limits).to(device), options.beam, rules)
        except torch.OutOfMemoryError:
            if len(batch) == 1:
                raise
        # Only here, past the handler, is the failed attempt's memory free again.
        return search(batch[: len(batch) // 2]) + search(batch[len(batch) // 2 :])

    with engine.lock, in_use(device):
        fits_tables = max(lengths) < model.config.network.max_length  # Kernels look positions up, unchecked.
        runner = engine.runner(sum(lengths)) if fits_tables else Runner.plain(model.network)
        rules = _rules(marks, model.config.network.target_vocab_size, tuple(target_prefix), penalty, device)
        margin, advance = runner.margin if only_the_best else math.inf, None if steering else runner.advance
        rules = rules._replace(margin=margin, select=runner.select, advance=advance)
        budget = runner.batch_size or (_CPU_BATCH if device.type == "cpu" else _GPU_BATCH)
        return in_batches(search, lengths, budget // options.beam, device)


def _replayed(
    model: Model, replays: Replays, decoder: Decoder, rows: list[list[int]], beam: int, rules: Rules
) -> list[list[Hypothesis]]:
    """With more padding, so that few graphs serve all batches. The added rows end at once."""
    extra, device = common_count(len(rows)) - len(rows), model.device
    length = min(common_length(max(map(len, rows)), 16), model.config.network.max_length)
    longest, *limits = _length_limits(model, [length, *map(len, rows)]).tolist()
    source = padded(rows + [[rules.end]] * extra, device, length)
    found = replayed_search(replays, decoder, source, source.new_tensor(limits + [1] * extra), beam, rules, longest)
    return found[: len(rows)]


def in_batches[Result](
    run: Callable[[list[int]], Sequence[Result]], lengths: Sequence[int], budget: int, device: torch.device
) -> list[Result]:
    """A result for each index, from batches of about `budget` tokens. On a CPU each core takes whole batches."""
    cores = torch.get_num_threads() if device.type == "cpu" else 1
    share = max(_FEWEST_TOKENS_FOR_A_CORE, math.ceil(1.3 * (sum(lengths) + 4 * len(lengths)) / cores))
    batches = list(batches_by_length(lengths, min(budget, share) if cores > 1 else budget))
    if len(batches) > cores > 1:  # With smaller ones last, the cores end together.
        last, batches = batches[-cores:], batches[:-cores]
        batches += [half for batch in last for half in (batch[::2], batch[1::2]) if half]
    if min(cores, len(batches)) > 1:
        with ThreadPoolExecutor(cores) as threads:
            found = a_core_each(run, batches, threads)
    else:
        found = list(map(run, batches))
    by_index = {
        index: each
        for batch, results in zip(batches, found, strict=True)
        for index, each in zip(batch, results, strict=True)
    }
    return [by_index[index] for index in range(len(lengths))]


def _length_limits(model: Model, source_lengths: list[int]) -> np.ndarray:
    """They end a translation that loops. Each depends on its own source only, never on the batch."""
    generous = (2 * max(1.0, model.config.length_ratio) * np.array(source_lengths)).astype(np.int64) + 20
    return generous.clip(max=model.config.network.max_length)
