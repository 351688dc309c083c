"""The output folder during a run: its lock, its plan, and checkpoints to resume from."""

import json
import logging
import shutil
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

import safetensors
from filelock import FileLock, Timeout
from torch import Tensor

from zhuyi.classifying.model import READING
from zhuyi.errors import ZhuyiError
from zhuyi.files import PARTIAL_SUFFIX, write_atomically
from zhuyi.models.checksums import create_verifying_reader
from zhuyi.models.config import Schema, parse
from zhuyi.models.folder import (
    CONFIG,
    IMPORTED_TOKENIZER,
    WEIGHTS,
    read_tokenizer,
    serialize,
    tokenizer_files,
)
from zhuyi.text.tokenizer import TOKENIZER
from zhuyi.text.vocabulary import Vocabulary
from zhuyi.training.classification import ClassifierPlan
from zhuyi.training.plan import Plan
from zhuyi.training.schedule import Metrics

log = logging.getLogger(__name__)

RUN, METRICS, CURVE, CHECKPOINTS = "training.json", "metrics.jsonl", "learning_curve.png", "checkpoints"
_LOCK = ".lock"
_CHECKPOINT_PATTERN = "step-*.safetensors"
_CHECKPOINTS_KEPT = 2


class Request(Schema):
    """What was asked for. The same request goes on with the same run."""

    data_digest: str
    options: dict[str, Any]

    def difference(self, other: Request) -> str:
        if self.data_digest != other.data_digest:
            return "different data"
        changed = sorted(
            name for name in self.options | other.options if self.options.get(name) != other.options.get(name)
        )
        return f"different settings ({', '.join(changed)})"


class Run(Schema):
    """training.json."""

    format_version: Literal[1] = 1
    request: Request
    plan: Plan | ClassifierPlan


class RunFolder:
    """Until a run ends it lives in `checkpoints/`, so a model that it is to replace stays usable."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.checkpoints = path / CHECKPOINTS
        self.scratch = path / ".token-cache"

    @property
    def report_directory(self) -> Path:
        """Where the run writes its metrics and learning curve. Those of a model to be replaced stay until `publish`."""
        return self.checkpoints if (self.path / CONFIG).exists() else self.path

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the folder against a second run. The system releases the lock if this one is killed."""
        is_new = not self.path.exists()
        if not is_new and not self.path.is_dir():
            raise ZhuyiError(f"{self.path} is a file. The output must be a folder.")
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(self.path / _LOCK).acquire(timeout=0)
        except Timeout:
            raise ZhuyiError(
                f"Another run is training into {self.path}. Wait for it, or choose another folder."
            ) from None
        try:
            with held:
                yield
        finally:
            with suppress(OSError):
                (self.path / _LOCK).unlink(missing_ok=True)
                if is_new:
                    self.path.rmdir()  # Succeeds only if the run failed before it wrote anything.

    def stage(self, request: Request, overwrite: bool) -> Literal["new", "stopped", "finished"]:
        """How far `request` has come here. Refuses to go on where that would destroy other work."""
        stopped = self._read_run(self.checkpoints / RUN, overwrite)
        if stopped and stopped.request == request:
            # Without a checkpoint, fine-tuning needs the initial model's weights, and that model may have changed.
            return "new" if stopped.plan.fine_tunes and not self._has_checkpoint() else "stopped"
        if overwrite:
            return "new"
        finished = self._read_run(self.path / RUN, overwrite) if (self.path / CONFIG).exists() else None
        if finished and finished.request == request:
            return "finished"
        if stopped:
            holds = f"an unfinished run with {stopped.request.difference(request)}"
        elif finished:
            holds = f"a model trained with {finished.request.difference(request)}"
        else:
            in_the_way = (
                self.path / name
                for name in (CONFIG, WEIGHTS, TOKENIZER, IMPORTED_TOKENIZER, READING, RUN, METRICS, CURVE)
            )
            holds = ", ".join(path.name for path in (*in_the_way, *self._saved()) if path.exists())
        if holds:
            raise ZhuyiError(
                f"{self.path} already holds {holds}. Choose another folder, or replace it with --overwrite."
            )
        return "new"

    def begin(self, run: Run, tokenizer: Vocabulary | None) -> None:
        """`tokenizer` is one that was learned for this run."""
        self._clear_checkpoints()
        for name, content in tokenizer_files(tokenizer).items() if tokenizer else ():
            write_atomically(self.checkpoints / name, content)
        write_atomically(self.checkpoints / RUN, run.model_dump_json(indent=2).encode() + b"\n")

    def saved_plan(self) -> Plan | ClassifierPlan:
        return parse(Run, (self.checkpoints / RUN).read_bytes()).plan

    def saved_tokenizer(self, plan: Plan) -> Vocabulary:
        return read_tokenizer(self.checkpoints, plan.model)

    def save_checkpoint(self, step: int, tensors: dict[str, Tensor], history: list[Metrics]) -> None:
        content = serialize(tensors, {"step": str(step), "history": json.dumps(history)})
        newest = self.checkpoints / _CHECKPOINT_PATTERN.replace("*", f"{step:09d}")
        write_atomically(newest, content)
        for old in [path for path in self._saved() if path <= newest][_CHECKPOINTS_KEPT:]:
            old.unlink()

    def restore(self, tensors: dict[str, Tensor]) -> tuple[int, list[Metrics]]:
        """Fill `tensors` from the newest whole checkpoint. Gives its step, 0 if none, and the log."""
        for path in self._saved():
            try:
                with safetensors.safe_open(path, "pt") as saved:
                    step, history = int(saved.metadata()["step"]), json.loads(saved.metadata()["history"])
                    read_tensor = create_verifying_reader(saved)
                    found = {name: read_tensor(name).view(tensor.shape) for name, tensor in tensors.items()}
            except safetensors.SafetensorError, ValueError, KeyError, TypeError, RuntimeError:
                log.warning(f"The checkpoint {path} is damaged or cut short. Going on from before it.")
                continue
            for name, tensor in tensors.items():
                tensor.copy_(found[name])
            return step, history
        return 0, []

    def publish(self, save: Callable[[Path], None]) -> None:
        """Safe to stop at any point: the checkpoints go only once the model is whole."""
        save(self.path)
        for name in (METRICS, CURVE):
            with suppress(FileNotFoundError):
                (self.checkpoints / name).replace(self.path / name)
        write_atomically(self.path / RUN, (self.checkpoints / RUN).read_bytes())
        self._clear_checkpoints()
        shutil.rmtree(self.scratch, ignore_errors=True)

    def _saved(self) -> list[Path]:
        """The checkpoints, newest first."""
        return sorted(self.checkpoints.glob(_CHECKPOINT_PATTERN), reverse=True)

    def _has_checkpoint(self) -> bool:
        for path in self._saved():
            with suppress(safetensors.SafetensorError), safetensors.safe_open(path, "pt") as saved:
                deque(map(create_verifying_reader(saved), saved.offset_keys()), maxlen=0)
                return True
        return False

    def _clear_checkpoints(self) -> None:
        leftovers = [*self.path.glob(f".*{PARTIAL_SUFFIX}"), *self.checkpoints.glob(f".*{PARTIAL_SUFFIX}")]
        run_files = [self.checkpoints / name for name in (RUN, TOKENIZER, METRICS, CURVE)]
        for path in (*run_files, *self._saved(), *leftovers):
            path.unlink(missing_ok=True)
        with suppress(OSError):  # Files that are not ours stay.
            self.checkpoints.rmdir()

    @staticmethod
    def _read_run(path: Path, overwrite: bool) -> Run | None:
        try:
            return parse(Run, path.read_bytes(), f"{path} is damaged") if path.is_file() else None
        except ZhuyiError:
            if overwrite:
                return None
            raise
