"""What the benchmarks share."""

import argparse
import json
import random
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from zhuyi.text.pairs import read_pairs


def timed[Result](work: Callable[..., Result], *arguments: Any, **options: Any) -> tuple[Result, float]:
    started = time.perf_counter()
    return work(*arguments, **options), time.perf_counter() - started


def report(**figures: object) -> None:
    print(
        json.dumps({name: round(each, 2) if isinstance(each, float) else each for name, each in figures.items()}),
        flush=True,
    )


def spliced_pairs(data: Path, path: Path, count: int) -> Path:
    """As many different pairs as wanted, each the start of one Multi30k pair and the end of another."""
    pairs, rng = read_pairs([data / "multi30k/train.en", data / "multi30k/train.de"]), random.Random(0)
    words = [
        [text.replace('"', "").split() for text in pair] for pair in zip(pairs.sources, pairs.targets, strict=True)
    ]
    starts = [[" ".join(side[: len(side) // 2 + 1]) for side in pair] for pair in words]
    ends = [[" ".join(side[len(side) // 2 + 1 :]) for side in pair] for pair in words]
    with path.open("w", encoding="utf-8") as stream:
        for done in range(0, count, 10_000):
            halves = zip(*(rng.choices(each, k=min(10_000, count - done)) for each in (starts, ends)), strict=True)
            stream.writelines(f"{start[0]} {end[0]}\t{start[1]} {end[1]}\n" for start, end in halves)
    return path


def main(description: str | None, parts: list[Callable[[Path, Path], None]]) -> None:
    by_name = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="+", choices=by_name)
    parser.add_argument("--work", type=Path, default=Path("runs"), help="where the models and the peers go")
    options = parser.parse_args()
    options.work.mkdir(exist_ok=True)
    for name in options.names:
        by_name[name](options.data, options.work)
