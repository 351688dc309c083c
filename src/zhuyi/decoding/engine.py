"""Choosing the fastest form of a network for the machine and the job."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from threading import Lock
from typing import Any

import torch
from torch import Tensor, nn

from zhuyi.decoding import search
from zhuyi.devices import has_fast_bfloat16, has_int8_kernels, has_triton
from zhuyi.models.config import TransformerConfig
from zhuyi.models.model import Model, TranslationNetwork, twin_of
from zhuyi.models.rounding import to_int8
from zhuyi.models.transformer import Transformer
from zhuyi.models.unread import numbers
from zhuyi.replay import Replays

PRUNING_MARGIN = 1.8

# Work is weights times source pieces. Up to this much, plain PyTorch is done before the kernels have loaded.
_WORK_WORTH_KERNELS = 3e9
_PIECES_A_CALL_COSTS = 100
_WORK_WORTH_GRAPHS, _CALLS_WORTH_GRAPHS = 1e12, 5
# A replayed search has room for the longest translation allowed, in a batch padded to a power of two.
_SLOTS_PER_SOURCE_TOKEN, _SHARE_FOR_THE_CACHE, _LARGEST_GPU_BATCH = 5, 0.2, 500_000


@dataclass(frozen=True, eq=False)
class Runner:
    """One form of a network, as the search sees it."""

    network: TranslationNetwork
    logits: Callable[[Tensor, Tensor], Tensor]
    """From the decoder's states and each beam's last token."""
    select: Callable[..., Tensor] | None = None
    margin: float = math.inf
    advance: Callable[..., None] | None = None
    log_totals: Callable[[Tensor, Tensor], Tensor] = lambda logits, _: logits.logsumexp(-1)
    """What to take from each beam's logits to make them log-probabilities."""
    replays: Replays | None = None
    fused: search.Decoder | None = None
    """Stands in for `start` and `step`, where no one needs the decoder's states."""
    batch_size: int | None = None
    """Source tokens times beams, if it has a best size of its own."""
    remembered: dict[Any, Any] = field(default_factory=dict)
    """What this very network made of a memory's entries."""

    @classmethod
    def plain(cls, network: TranslationNetwork, **given: Any) -> Runner:
        return cls(network, lambda states, _: network.logits(states), **given)

    def start(self, source: Tensor, beam: int) -> search.State:
        return self.network.start(source, beam)

    def step(self, state: Any, tokens: Tensor, position: Tensor) -> Tensor:
        return self.logits(self.network.read(state, tokens, position), tokens)


class Engine:
    """Runs a model as it is or, if it may `approximate`, with smaller weights and without hopeless beams."""

    def __init__(self, model: Model, approximate: bool = False) -> None:
        self.model, self.approximate = model, approximate
        self.lock = Lock()
        """Held during a search: one already has every core, or the captured graphs, to itself."""
        self._modules = list(model.outline.modules())
        self._weights = [module._parameters.values() for module in self._modules if module._parameters]
        self._size = sum(weight.numel() for weight in model.outline.parameters())
        self._calls, self._pieces = 0, 0.0
        self._made: tuple[object, Runner] | None = None

    def expect_much_work(self) -> None:
        self._pieces = math.inf

    def note_call(self) -> None:
        """Many short calls are much work too. One may take several runners."""
        self._calls += 1

    def runner(self, pieces: int) -> Runner:
        """For a job with so many source pieces."""
        if any(module._forward_hooks for module in self._modules):  # Someone is recording this very network.
            return Runner.plain(self.model.network)
        self._pieces, device = self._pieces + pieces, self.model.device
        if device.type == "cuda":
            is_long = self._calls > _CALLS_WORTH_GRAPHS or self._size * self._pieces > _WORK_WORTH_GRAPHS
        else:
            is_long = self._size * (self._pieces + _PIECES_A_CALL_COSTS * self._calls) > _WORK_WORTH_KERNELS
        # Students edit weights to see what happens, so a twin is made again when they change.
        edits = sum(id(weight) + weight._version for some in self._weights for weight in some if weight is not None)
        if self._made is None or self._made[0] != (is_long, device, edits):
            self._made = None  # The old twin's memory serves the new one.
            self._made = (is_long, device, edits), self._make(is_long)
        return self._made[1]

    def _make(self, is_long: bool) -> Runner:
        if self.approximate and has_int8_kernels(self.model.device):
            return _with_cpu_kernels(self.model) if is_long else _rounded(self.model.outline)
        network, config = self.model.network, self.model.config
        replays = Replays.on(network.device) if is_long and not config.network.has_custom_parts else None
        if not self.approximate:
            return Runner.plain(network, replays=replays)
        if network.device.type == "cuda" and has_fast_bfloat16(network.device):
            half = torch.bfloat16 if config.family == "t5" else torch.float16  # T5's states overflow float16.
            runner = Runner.plain(
                twin_of(network, lambda weight: weight.to(half)), margin=PRUNING_MARGIN, replays=replays
            )
            return _with_gpu_kernels(runner, self.model, half) if is_long and has_triton() else runner
        return Runner.plain(network, margin=PRUNING_MARGIN, replays=replays)


def _with_cpu_kernels(model: Model) -> Runner:
    from zhuyi.decoding.cpu.selection import log_totals, select
    from zhuyi.decoding.cpu.substitution import with_kernels

    twin = with_kernels(model.outline, model.config.network)
    return Runner(twin.network, twin.output.logits, select, PRUNING_MARGIN, twin.advance, log_totals)


def _with_gpu_kernels(runner: Runner, model: Model, half: torch.dtype) -> Runner:
    from zhuyi.decoding.gpu.selection import select
    from zhuyi.decoding.gpu.transformer import FusedTransformer

    network, config = model.network, model.config.network
    if not (
        isinstance(network, Transformer) and isinstance(config, TransformerConfig) and FusedTransformer.fits(config)
    ):
        return replace(runner, select=select)
    fused = FusedTransformer(network, config, half)
    memory = _SHARE_FOR_THE_CACHE * torch.cuda.get_device_properties(network.device).total_memory
    size = min(_LARGEST_GPU_BATCH, int(memory / (_SLOTS_PER_SOURCE_TOKEN * fused.bytes_per_slot)))
    return replace(runner, select=select, fused=fused, batch_size=size)


def _rounded(network: TranslationNetwork) -> Runner:
    """Plain PyTorch on the kernels' weights, so that short jobs and long ones give the same translations."""
    linear = {id(module.weight) for module in network.modules() if isinstance(module, nn.Linear)}

    def rounded(weight: Tensor) -> Tensor:
        if id(weight) in linear:
            return torch.mul(*to_int8(numbers(weight)))
        return numbers(weight).half().float() if weight is network.embedding.weight else numbers(weight)

    return Runner.plain(twin_of(network, rounded), margin=PRUNING_MARGIN)
