"""What a run needs of a kind of model before there is a task: reading its data, and planning."""

from pathlib import Path
from typing import Any, Protocol

from zhuyi.text.vocabulary import Vocabulary
from zhuyi.training.run_folder import RunFolder
from zhuyi.training.task import Task


class Course(Protocol):
    """Each has its own kind of plan and of task."""

    digest: str
    """Of the data, to tell whether a stopped run is this one."""
    dev_share: float

    @property
    def languages(self) -> dict[str, str | None]: ...

    @property
    def learned_tokenizer(self) -> Vocabulary | None: ...

    def prepare(self, folder: RunFolder, stopped: Any, scratch: Path) -> None:
        """The slow part, done once the output folder is known to be free. `stopped` is a resumed run's plan."""

    def plan(self, epochs: float | None) -> Any: ...

    def task(self, plan: Any) -> Task: ...

    def describe(self, task: Any) -> str: ...
