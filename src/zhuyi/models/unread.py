"""Large weights stay in their file until they are needed. Translating in 8 bits then never holds them all."""

from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from pathlib import Path

import torch
from torch import Tensor, nn

from zhuyi.errors import ZhuyiError

LARGEST_FILE_READ_AT_ONCE = 2**27


class Unread(nn.Parameter):
    """A matrix with a shape but no numbers."""

    read: Callable[[], Tensor]


class WeightFile:
    """An open file goes on working if it is deleted or another takes its name, but not if it is written over."""

    def __init__(self, path: Path, dtype: torch.dtype) -> None:
        self.path, self.dtype, self._opened = path.absolute(), dtype, path.stat()

    def tensor(self, fetch: Callable[[], Tensor], shape: list[int], is_float: bool) -> Tensor:
        """What `fetch` gives, or an `Unread` that will give it."""

        def read() -> Tensor:
            self._check()
            return fetch().to(self.dtype)

        if not is_float:
            return fetch()
        if len(shape) < 2 or self._opened.st_size <= LARGEST_FILE_READ_AT_ONCE:
            return read()
        unread = Unread(torch.empty(shape, dtype=self.dtype, device="meta"))
        unread.read = read
        return unread

    def _check(self) -> None:
        with suppress(FileNotFoundError):
            now, then = self.path.stat(), self._opened
            if now.st_ino == then.st_ino and (now.st_mtime_ns, now.st_size) != (then.st_mtime_ns, then.st_size):
                raise ZhuyiError(f"{self.path} was written over after the model was loaded. Load the model again.")


def numbers(tensor: Tensor) -> Tensor:
    return tensor.read() if isinstance(tensor, Unread) else tensor


def read_copy[Module: nn.Module](module: Module) -> Module:
    """With the numbers of all its weights, which go when the copy does."""
    return deepcopy(module, {id(weight): numbers(weight) for weight in module.parameters()})


@torch.inference_mode(False)  # Whoever asks first, the weights can be edited and trained.
def read_in_place[Module: nn.Module](module: Module) -> Module:
    unread = {name: weight for name, weight in module.named_parameters() if isinstance(weight, Unread)}
    module.load_state_dict({name: weight.read() for name, weight in unread.items()}, strict=False, assign=True)
    return module
