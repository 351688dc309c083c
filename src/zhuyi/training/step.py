"""One update of the weights, on one process or on several."""

import logging
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from zhuyi.training.gradients import Gradients
from zhuyi.training.task import Task
from zhuyi.training.team import Team

log = logging.getLogger(__name__)

_MOST_TURNS = 64


class Updater:
    """Each process takes its part of the same batch, so a team learns what one process would."""

    def __init__(self, task: Task, team: Team) -> None:
        self.task, self.team, self.optimizer = task.train(), team, task.optimizer()
        self.gradients = Gradients(task, team)
        self.exchange = DistributedDataParallel(_Weights(self.gradients.weights)) if team.size > 1 else None

    def __call__(self, layout: Any, step: int) -> Tensor:
        """Make update number `step`, counted from 1, and give the plain loss."""
        loss, gradients = self._within_memory(layout, step)
        if self.exchange:
            torch.autograd.backward(self.exchange(), gradients)
        else:
            for weight, gradient in zip(self.gradients.weights, gradients, strict=True):
                weight.grad = gradient
        rate, count = (torch.full((), float(n), device=self.team.device) for n in (self.task.plan.rate_at(step), step))
        if self.gradients.replays and not self.exchange:
            self.gradients.replays.run(self.optimizer.update, rate, count)
        else:
            self.optimizer.update(rate, count)
            self.task.zero_grad()
        return self.team.total(loss)

    def _within_memory(self, layout: Any, step: int) -> tuple[Tensor, list[Tensor]]:
        while True:
            try:
                return self.gradients(layout, step)
            except torch.OutOfMemoryError:
                # The processes of a team must all cut a batch alike.
                if self.team.size > 1 or self.gradients.turns == _MOST_TURNS:
                    raise
            self.gradients.take_twice_the_turns()
            log.warning(f"The device's memory ran out. Going on with each batch in {self.gradients.turns} parts.")


class _Weights(nn.Module):
    """DistributedDataParallel gives each weight the processes' mean of the gradient that comes back through this."""

    def __init__(self, weights: list[nn.Parameter]) -> None:
        super().__init__()
        self.weights = nn.ParameterList(weights)

    def forward(self) -> list[Tensor]:
        return [weight.view_as(weight) for weight in self.weights]
