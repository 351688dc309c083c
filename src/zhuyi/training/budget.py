"""Turning a time budget into a number of steps, by timing a few on a throwaway network."""

from collections.abc import Callable
from time import perf_counter

from zhuyi.training.schedule import Schedule
from zhuyi.training.step import Updater
from zhuyi.training.task import Task
from zhuyi.training.team import Team

# Scoring a dev example takes about this share of the time of training on one.
_DEV_COST = 0.7
_SECONDS_TO_FINISH = 2.0
_SHARE_FOR_TIMING, _MOST_SECONDS_OF_TIMING = 0.02, 5.0


def plan_within[AnyPlan: Schedule](
    deadline: float,
    plan_for: Callable[[float], AnyPlan],
    task_for: Callable[[AnyPlan], Task],
    dev_share: float,
    team: Team,
) -> AnyPlan:
    """The plan that ends near `deadline`, a time on `perf_counter`. `plan_for` takes a number of epochs."""
    plan = plan_for(1)
    # The batch size follows from the length, and changes the speed in turn. So it is timed twice.
    for last_round in (False, True):
        seconds_per_step = _time_steps(task_for(plan), team, deadline - perf_counter())
        steps = (deadline - perf_counter() - _SECONDS_TO_FINISH) / seconds_per_step
        scores = len(plan.lasting(max(1, int(steps))).dev_steps) + plan.fine_tunes
        steps = max(1, steps - scores * _DEV_COST * dev_share * plan.steps_per_epoch)
        if not last_round:
            plan = plan_for(steps / plan.steps_per_epoch)
    return plan.lasting(int(steps))


def _time_steps(task: Task, team: Team, budget: float) -> float:
    """Of the leader alone, whose time the team shares out."""
    update, layouts = Updater(task, Team(team.device)), task.layouts(0)

    def step() -> float:
        layout, started = next(layouts), perf_counter()
        float(update(layout, 1))  # Reading the loss waits for the device.
        return perf_counter() - started

    step()  # The first is slow: it sets up memory and threads.
    times = [step()]
    while sum(times) < min(_MOST_SECONDS_OF_TIMING, _SHARE_FOR_TIMING * budget):
        times.append(step())
    return sum(times) / len(times) / team.size
