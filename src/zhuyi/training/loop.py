"""The training loop, for every network, device and number of processes."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter

import torch
from torch import Tensor

from zhuyi.errors import ZhuyiError
from zhuyi.training.report import progress_bar, write_curve, write_metrics
from zhuyi.training.run_folder import RunFolder
from zhuyi.training.schedule import Metrics, Schedule
from zhuyi.training.step import Updater
from zhuyi.training.task import Task
from zhuyi.training.team import Team

log = logging.getLogger(__name__)

_LOG_ENTRIES = 200
_SECONDS_BETWEEN_CHECKPOINTS, _SECONDS_BETWEEN_READINGS = 60, 0.5
_WORK_PER_SAVE = 50  # A large model takes long to save, and is saved less often.


class _Meter:
    """Sums the loss on the device, and reads several log entries at a time, so that a GPU is seldom waited for."""

    def __init__(self) -> None:
        self.loss: Tensor | float = 0.0
        self.predictions = 0
        self.since = perf_counter()
        self._unread: list[tuple[int, Tensor | float, int]] = []

    def close_entry(self, step: int) -> None:
        self._unread.append((step, self.loss, self.predictions))
        self.loss, self.predictions = 0.0, 0

    def read(self, plan: Schedule) -> list[Metrics]:
        losses = {step: float(loss) / predictions for step, loss, predictions in self._unread}
        if diverged := [step for step, loss in losses.items() if not math.isfinite(loss)]:
            raise _diverged(diverged[0])
        speed = round(sum(predictions for *_, predictions in self._unread) / (perf_counter() - self.since))
        return [
            {
                "step": step,
                "epoch": round(step / plan.steps_per_epoch, 3),
                "loss": round(loss, 4),
                "learning_rate": plan.rate_at(step),
                "predictions_per_second": speed,
            }
            for step, loss in losses.items()
        ]


class _SavingClock:
    def __init__(self, every: int | None, last_step: int) -> None:
        self._every, self._last_step, self._saved_at, self._cost = every, last_step, perf_counter(), 0.0

    def is_due(self, step: int, is_scored: bool) -> bool:
        wait = max(0 if is_scored else _SECONDS_BETWEEN_CHECKPOINTS, _WORK_PER_SAVE * self._cost)
        is_asked_for = step == self._last_step or bool(self._every and step % self._every == 0)
        return is_asked_for or perf_counter() >= self._saved_at + wait

    @contextmanager
    def saving(self) -> Iterator[None]:
        started = perf_counter()
        yield
        self._saved_at = perf_counter()
        self._cost = self._saved_at - started


def fit(task: Task, team: Team, folder: RunFolder, checkpoint_every: int | None, progress: bool) -> None:
    """Train from the newest checkpoint, or from the start, to the plan's last step."""
    plan, update = task.plan, Updater(task, team)
    tensors = task.state_dict() | update.optimizer.state
    start, history = team.by_leader(lambda: folder.restore(tensors))
    team.copy_from_leader(tensors.values())
    if start:
        log.info(f"Resuming after step {start} of {plan.steps}.")
    elif plan.fine_tunes and team.leads:
        history.append({"step": 0, "epoch": 0, **_score(task)})

    log_every, dev_steps = math.ceil(plan.steps / _LOG_ENTRIES), plan.dev_steps
    meter, clock = _Meter(), _SavingClock(checkpoint_every, plan.steps)
    with progress_bar(start, plan.steps, progress and team.leads) as show:
        for step, layout in zip(range(start + 1, plan.steps + 1), task.layouts(skip=start), strict=False):
            meter.loss += update(layout, step)
            meter.predictions += task.size(layout)

            scores = team.leads and step in dev_steps
            saves = team.leads and clock.is_due(step, scores)
            pauses = saves or scores
            if logs := pauses or step % log_every == 0:
                meter.close_entry(step)
            if pauses or (logs and perf_counter() > meter.since + _SECONDS_BETWEEN_READINGS):
                history += meter.read(plan)
                # The last update is not yet in any loss, and a checkpoint must never replace a sound one with it.
                if pauses and not torch.nn.utils.get_total_norm(task.parameters()).isfinite():
                    raise _diverged(step)
                history[-1] |= _score(task) if scores else {}
                if saves:
                    with clock.saving():
                        folder.save_checkpoint(step, tensors, history)
                        write_metrics(folder.report_directory, history)
                meter = _Meter()
            show(step, history)
    if team.leads:
        write_metrics(folder.report_directory, history)
        write_curve(folder.report_directory, history)
        if plan.fine_tunes and "dev_bleu" in history[0]:
            log.info(
                f"Dev BLEU, greedy search: {history[0]['dev_bleu']:.1f} before, {history[-1]['dev_bleu']:.1f} after."
            )


def _score(task: Task) -> Metrics:
    scores = task.eval().score()
    task.train()
    return scores


def _diverged(step: int) -> ZhuyiError:
    return ZhuyiError(
        f"The loss or the weights stopped being finite numbers (NaN) by step {step}, so training stopped. "
        "Try again with a lower --learning-rate and --overwrite."
    )
