"""Showing how a run goes: a progress bar, a metrics log and a learning curve."""

import io
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from zhuyi.files import write_atomically
from zhuyi.training.run_folder import CURVE, METRICS
from zhuyi.training.schedule import DEV_SCORES, Metrics

_BLUE, _ORANGE = "#0072B2", "#D55E00"  # Distinct under every kind of colour blindness.


@contextmanager
def progress_bar(start: int, steps: int, visible: bool) -> Iterator[Callable[[int, list[Metrics]], None]]:
    """Gives a function to call after each step. Where there is no terminal, it prints plain lines."""
    console = Console(stderr=True, quiet=not visible)
    columns = (BarColumn(20), TaskProgressColumn(), TimeRemainingColumn(), TextColumn("left  {task.description}"))
    with Progress(*columns, console=console, refresh_per_second=2, speed_estimate_period=600, transient=True) as bar:
        task = bar.add_task("", total=steps, completed=start)

        def show(step: int, history: list[Metrics]) -> None:
            bar.update(task, completed=step, description=_status(history))
            if history and history[-1]["step"] == step and "dev_loss" in history[-1]:
                minutes, seconds = divmod(int(bar.tasks[0].time_remaining or 0), 60)
                line = f"step {step}/{steps}  epoch {history[-1]['epoch']:.1f}  {_status(history)}"
                console.print(f"{line}  {minutes}:{seconds:02} left", highlight=False, soft_wrap=True)

        yield show


def _status(history: list[Metrics]) -> str:
    if not history or "loss" not in history[-1]:
        return ""
    scores = (
        f"dev {name} {entry[key]:.1f}  "
        for entry in reversed(history)
        for key, name in DEV_SCORES.items()
        if key in entry
    )
    return f"loss {history[-1]['loss']:.2f}  {next(scores, '')}{history[-1]['predictions_per_second']:,.0f}/s"


def write_metrics(folder: Path, history: list[Metrics]) -> None:
    write_atomically(folder / METRICS, "".join(json.dumps(entry) + "\n" for entry in history).encode())


def write_curve(folder: Path, history: list[Metrics]) -> None:
    from matplotlib.figure import Figure

    def series(name: str) -> tuple[list[float], list[float]]:
        entries = [entry for entry in history if name in entry]
        return [entry["epoch"] for entry in entries], [entry[name] for entry in entries]

    figure = Figure(figsize=(9, 3.4), dpi=120, layout="constrained")
    loss, quality = figure.subplots(1, 2, sharex=True)
    loss.plot(*series("loss"), color=_BLUE, label="training")
    loss.plot(*series("dev_loss"), "o-", color=_ORANGE, markersize=4, label="dev")
    loss.set_title("Loss per prediction (lower is better)")
    loss.legend(frameon=False)
    (key,) = DEV_SCORES.keys() & history[-1].keys()
    epochs, scores = series(key)
    quality.plot(epochs, scores, "o-", color=_ORANGE, markersize=4)
    quality.set_title(f"Dev {DEV_SCORES[key]}: {scores[-1]:.1f}")
    for axes in (loss, quality):
        axes.set(xlabel="epoch", xlim=(0, None), ylim=(0, max(1.0, axes.get_ylim()[1])))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    write_atomically(folder / CURVE, picture.getvalue())
