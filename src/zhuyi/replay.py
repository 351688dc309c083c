"""Running a step of fixed shape as one captured CUDA graph, instead of hundreds of small launches."""

import gc
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import partial
from typing import Any

import torch
from torch import Tensor

Step = Callable[[], None]
_MOST_GRAPHS = 128


def common_length(length: int, least: int) -> int:
    """`length` rounded up to one of few: a multiple of `least`, and of a quarter of the power of two below it."""
    unit = max(least, 1 << max(0, length.bit_length() - 3))
    return -(-length // unit) * unit


def common_count(rows: int) -> int:
    """`rows` rounded up to a power of two."""
    return 1 << (rows - 1).bit_length()


@contextmanager
def _pause_garbage_collection() -> Iterator[None]:
    """A graph that the collector destroys during another's capture invalidates it (PyTorch issue 161037)."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class _CudaCapture:
    """Its graphs never run at the same time, so they share the memory of their passing values."""

    def __init__(self, device: torch.device) -> None:
        self._stream, self._first = torch.cuda.Stream(device), list[torch.cuda.CUDAGraph]()

    def __call__(self, step: Step) -> Step:
        graph, pool = torch.cuda.CUDAGraph(), self._first[0].pool() if self._first else None
        capturing = torch.cuda.graph(graph, pool, self._stream, capture_error_mode="thread_local")
        is_inference = torch.is_inference_mode_enabled()
        # The first capture makes the random generator's tensors, which training must be able to change later.
        with _pause_garbage_collection(), torch.inference_mode(False), capturing, torch.inference_mode(is_inference):
            step()
        self._first = self._first or [graph]
        return graph.replay


class Replays:
    """Graphs of functions of tensors. There is one for each function and set of shapes.

    A graph knows tensors by their address, so each keeps copies of its arguments, which are filled anew.
    """

    def __init__(self, capture: Callable[[Step], Step]) -> None:
        self._capture = capture
        self._graphs: dict[Hashable, tuple[list[Tensor], Any]] = {}

    @classmethod
    def on(cls, device: torch.device) -> Replays | None:
        return cls(_CudaCapture(device)) if device.type == "cuda" else None

    def run(self, function: Callable[..., None], *arguments: Any) -> None:
        """Call `function` once. It leaves its results in tensors of its own."""
        if replay := self._filled(function, arguments):
            replay()
            return
        copies = _copies(arguments)
        function(*copies)  # Capturing runs nothing, and needs the libraries set up.
        self._remember(function, copies, self._capture(partial(function, *copies)))

    def begin[Result](self, function: Callable[..., tuple[Result, Step]], *arguments: Any) -> tuple[Result, Step]:
        """Call `function`, which gives a result and a step that changes it in place. Both hold until the next call."""
        if not (known := self._filled(function, arguments)):
            copies, made = _copies(arguments), list[Any]()
            function(*copies)[1]()
            first = self._capture(lambda: made.extend(function(*copies)))
            # What only the step refers to is let go here, so that the graphs of other shapes can share its memory.
            self._remember(function, copies, known := (first, made[0], self._capture(made.pop())))
        first, result, step = known
        first()
        return result, step

    def _filled(self, function: Hashable, arguments: Any) -> Any:
        key, tensors = _taken_apart(function, arguments)
        if key not in self._graphs:
            return None
        copies, graphs = self._graphs[key] = self._graphs.pop(key)
        for copy, tensor in zip(copies, tensors, strict=True):
            copy.copy_(tensor)
        return graphs

    def _remember(self, function: Hashable, copies: Any, graphs: Any) -> None:
        key, tensors = _taken_apart(function, copies)
        self._graphs[key] = tensors, graphs
        if len(self._graphs) > _MOST_GRAPHS:
            del self._graphs[next(iter(self._graphs))]


def _taken_apart(function: Hashable, arguments: Any) -> tuple[Hashable, list[Tensor]]:
    leaves = list(_leaves(arguments))
    key = (function, *(leaf.shape if isinstance(leaf, Tensor) else leaf for leaf in leaves))
    return key, [leaf for leaf in leaves if isinstance(leaf, Tensor)]


def _leaves(tree: Any) -> Iterator[Any]:
    if isinstance(tree, tuple):
        for branch in tree:
            yield from _leaves(branch)
    else:
        yield tree


def _copies(tree: Any) -> Any:
    return deepcopy(tree, {id(leaf): leaf.clone() if isinstance(leaf, Tensor) else leaf for leaf in _leaves(tree)})
