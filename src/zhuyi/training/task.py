"""What the training loop needs to know of a kind of model."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from zhuyi.training.optimizer import Optimizer
from zhuyi.training.schedule import Metrics, Schedule


class Task(nn.Module, ABC):
    """A network with its data. A layout says which examples make a batch, and `forward` gives a batch's loss."""

    network: nn.Module
    plan: Schedule
    can_replay = False
    """Whether its batches come in few shapes, and `forward` reads nothing back from the device."""

    @abstractmethod
    def layouts(self, skip: int) -> Iterator[Any]:
        """Epoch after epoch without end, less the first `skip`. The order depends on the seed alone."""

    @abstractmethod
    def size(self, layout: Any) -> int:
        """The number of predictions in it."""

    @abstractmethod
    def collate(self, layout: Any, part: int = 0, parts: int = 1) -> Any:
        """The tensors of one of several parts of a batch, on the network's device."""

    @abstractmethod
    def forward(self, batch: Any) -> tuple[Tensor, Tensor]:
        """The loss to train on and the plain cross-entropy, each summed over the predictions."""

    def working_copies(self) -> list[Task]:
        """Those that `forward` is called on in training, all at once. Their weights are in the order of these."""
        return [self]

    def refresh(self, copies: list[Task]) -> None:
        """Bring the working copies' weights up to date."""

    def seed(self, seed: int) -> None:
        """Of the next `forward`'s dropout."""
        torch.manual_seed(seed)

    @abstractmethod
    def optimizer(self) -> Optimizer: ...

    @abstractmethod
    def score(self) -> Metrics:
        """On the dev set."""

    @abstractmethod
    def save(self, folder: Path) -> None: ...
