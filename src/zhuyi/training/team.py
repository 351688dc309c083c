"""The processes of one run under `torchrun`. Without it, a team of one."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, distributed

from zhuyi.devices import choose_device
from zhuyi.errors import ZhuyiError


@dataclass(frozen=True)
class Team:
    """Only the leader touches the output folder, so the machines need no shared disk."""

    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def by_leader[Result](self, work: Callable[[], Result]) -> Result:
        """The leader does the work, and all get its result or its error."""
        if self.size == 1:
            return work()
        outcome: list[Any] = [None]
        try:
            outcome = [work() if self.leads else None]
        except (ZhuyiError, OSError) as error:
            outcome = [error]
        distributed.broadcast_object_list(outcome)
        if isinstance(outcome[0], Exception):
            raise outcome[0]
        return outcome[0]

    def copy_from_leader(self, tensors: Iterable[Tensor]) -> None:
        for tensor in tensors if self.size > 1 else ():
            distributed.broadcast(tensor, 0)

    def total(self, tensor: Tensor) -> Tensor:
        if self.size > 1:
            distributed.all_reduce(tensor)
        return tensor


@contextmanager
def joined(device_name: str) -> Iterator[Team]:
    device = choose_device(device_name)
    if "LOCAL_RANK" not in os.environ or int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Team(device)
        return
    if device.type == "cuda":
        torch.cuda.set_device(device := choose_device(f"cuda:{os.environ['LOCAL_RANK']}"))
    if is_ours := not distributed.is_initialized():
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield Team(device, distributed.get_rank(), distributed.get_world_size())
    finally:
        if is_ours:
            distributed.destroy_process_group()
