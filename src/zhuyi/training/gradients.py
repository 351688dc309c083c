"""A process's share of a batch's gradient: a part on each core of a CPU, or one captured graph on a GPU."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from zhuyi.devices import a_core_each
from zhuyi.replay import Replays
from zhuyi.training.task import Task
from zhuyi.training.team import Team

Found = tuple[Tensor, list[Tensor]]
"""The plain loss, and the gradient of each weight."""


class Gradients:
    def __init__(self, task: Task, team: Team) -> None:
        self.task, self.team, self.weights = task, team, _trained(task)
        self.workers = task.working_copies()
        self.replays = Replays.on(team.device) if task.can_replay else None
        self.turns = 1
        """How many parts each worker takes, one after the other, to fit the memory."""
        self._kept: Found | None = None
        self._threads = ThreadPoolExecutor(len(self.workers))

    def __call__(self, layout: Any, step: int) -> Found:
        # A team takes the mean of its processes' gradients, and the sum is wanted.
        scale = torch.full((), self.team.size / self.task.size(layout), device=self.team.device)
        if self.replays:
            self.replays.run(self._keep, self._batch(layout, step, 0), scale)
            assert self._kept
            return self._kept[0].clone(), self._kept[1]
        self.task.refresh(self.workers)
        work = partial(self._of_worker, layout, step, scale)
        total, *others = a_core_each(work, range(len(self.workers)), self._threads)
        for found in others:
            _add(total, found)
        return total

    def take_twice_the_turns(self) -> None:
        self.turns, self.replays, self._kept = 2 * self.turns, None, None
        self.task.zero_grad()

    def _batch(self, layout: Any, step: int, number: int) -> Any:
        """This process's part of that number, with dropout seeded for it.

        Dropout depends on the seed and the step alone, so a checkpoint needs no generator state.
        """
        count = self.turns * len(self.workers)
        part, worker = self.team.rank * count + number, self.workers[number % len(self.workers)]
        worker.seed(int(np.random.SeedSequence([self.task.plan.seed, step, part]).generate_state(1)[0]))
        return self.task.collate(layout, part, self.team.size * count)

    def _of_worker(self, layout: Any, step: int, scale: Tensor, index: int) -> Found:
        def of_part(number: int) -> Found:
            loss, gradients = _backward(self.workers[index], self._batch(layout, step, number), scale)
            return loss, [gradient.float().contiguous() for gradient in gradients]

        total = of_part(index)
        for turn in range(1, self.turns):
            _add(total, of_part(turn * len(self.workers) + index))
        return total

    def _keep(self, batch: Any, scale: Tensor) -> None:
        """The graphs of all shapes write to the same tensors, which the optimiser's graph reads."""
        self._kept = self._kept or (torch.zeros_like(scale), list(map(torch.zeros_like, self.weights)))
        self.task.refresh(self.workers)
        loss, gradients = _backward(self.workers[0], batch, scale)
        self._kept[0].copy_(loss)
        torch._foreach_copy_(self._kept[1], gradients)


def _trained(task: Task) -> list[nn.Parameter]:
    return [weight for weight in task.parameters() if weight.requires_grad]


def _backward(worker: Task, batch: Any, scale: Tensor) -> Found:
    smoothed, plain = worker(batch)
    return plain.detach(), list(torch.autograd.grad(smoothed * scale, _trained(worker), materialize_grads=True))


def _add(total: Found, more: Found) -> None:
    torch._foreach_add_([total[0], *total[1]], [more[0], *more[1]])
