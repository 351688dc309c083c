"""A whole run: read, prepare, plan, train and publish, or go on where a stopped run was."""

import logging
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

import torch
from torch import nn

from zhuyi.devices import in_use
from zhuyi.errors import ZhuyiError
from zhuyi.models.config import ReadOptions, TrainOptions
from zhuyi.text.pairs import Data
from zhuyi.training.budget import plan_within
from zhuyi.training.classifier_course import ClassifierCourse
from zhuyi.training.course import Course
from zhuyi.training.loop import fit
from zhuyi.training.run_folder import Request, Run, RunFolder
from zhuyi.training.team import Team, joined
from zhuyi.training.translator_course import TranslatorCourse

log = logging.getLogger(__name__)

# These may differ between a run and its resumption. A lexicon counts by what it holds, as part of the data.
_NOT_PART_OF_THE_REQUEST = {"device", "checkpoint_every", "overwrite", "lexicon"}


def run_training(
    data: Data,
    output: Path,
    dev_data: Data | None,
    reading: ReadOptions,
    options: TrainOptions,
    positions: nn.Module | None = None,
    progress: bool = True,
) -> bool:
    """Whether this process is the one that has the model's folder."""
    started, folder = perf_counter(), RunFolder(output)
    if options.init and Path(options.init).resolve() == output.resolve():
        raise ZhuyiError("The output must be another folder than the model to fine-tune, which a resumed run needs.")
    with ExitStack() as stack:
        team = stack.enter_context(joined(options.device))
        stack.enter_context(in_use(team.device))
        if not team.leads:
            logging.disable(logging.WARNING)
            stack.callback(logging.disable, logging.NOTSET)
        # Training seeds PyTorch's generator at every step. The caller gets theirs back untouched.
        stack.enter_context(
            torch.random.fork_rng([] if team.device.type == "cpu" else [team.device], device_type=team.device.type)
        )
        course = _course(data, dev_data, reading, options, team, positions)
        chosen = options.model_dump(exclude=_NOT_PART_OF_THE_REQUEST, exclude_defaults=True)
        request = Request(data_digest=course.digest, options=chosen | course.languages)
        if (leaders := team.by_leader(lambda: request)) != request:
            raise ZhuyiError(f"Process {team.rank} was given {request.difference(leaders)} from the first.")

        team.by_leader(lambda: stack.enter_context(folder.locked()))
        stage = team.by_leader(lambda: folder.stage(request, options.overwrite))
        if stage == "finished":
            log.warning(f"{output} already holds this run, finished. Nothing was changed; --overwrite trains it again.")
            return team.leads
        plan = team.by_leader(folder.saved_plan) if stage == "stopped" else None
        course.prepare(folder, plan, folder.scratch if team.leads else Path(stack.enter_context(TemporaryDirectory())))

        def begin() -> Any:
            if options.minutes:
                new = plan_within(started + 60 * options.minutes, course.plan, course.task, course.dev_share, team)
            else:
                new = course.plan(options.epochs)
            folder.begin(Run(request=request, plan=new), course.learned_tokenizer)
            return new

        plan = plan or team.by_leader(begin)
        task = course.task(plan)
        log.info(
            f"{course.describe(task)}\nRun: {plan.steps:,} steps of {plan.batch_tokens:,} tokens "
            f"({plan.steps / plan.steps_per_epoch:.1f} epochs) on {team.device}, {plan.precision}"
            + (f", in {team.size} processes." if team.size > 1 else ".")
        )
        del course  # It may hold a second copy of the weights.
        fit(task, team, folder, options.checkpoint_every, progress)
        team.by_leader(lambda: folder.publish(task.save))
        log.info(f"Saved the model, its metrics and its learning curve in {output}.")
        return team.leads


def _course(
    data: Data, dev: Data | None, reading: ReadOptions, options: TrainOptions, team: Team, positions: nn.Module | None
) -> Course:
    if options.arch == "classifier":
        return ClassifierCourse(data, dev, reading, options, team)
    return TranslatorCourse(data, dev, reading, options, team, positions)
