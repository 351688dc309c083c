"""Train and score the models whose figures are in docs/benchmarks.md, through the command line.

    python benchmarks/quality.py DATA transformer rnn rnn-plain rnn-no-attention bundled

DATA holds multi30k/, broad-zh-en/ and tatoeba-zh-en/; docs/benchmarks.md says where they come from.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

ZHUYI = [sys.executable, "-m", "zhuyi"]
MULTI30K_RUNS = {
    "transformer": ["--epochs", "5"],
    "long": ["--epochs", "40", "--dropout", "0.3", "--consistency", "2", "--piece-dropout", "0.1"],
    "rnn": ["--arch", "rnn", "--epochs", "10"],
    "rnn-plain": ["--arch", "rnn", "--epochs", "10", "--plain"],
    "rnn-no-attention": ["--arch", "rnn", "--epochs", "10", "--attention", "none"],
}


def evaluate(model: str | Path, *data: Path) -> dict[str, object]:
    return json.loads(subprocess.check_output([*ZHUYI, "evaluate", *data, "-m", model, "--json"]))


def multi30k(name: str, data: Path, runs: Path) -> dict[str, object]:
    def sides(split: str) -> list[Path]:
        return [data / "multi30k" / f"{split}.{language}" for language in ("de", "en")]

    if (runs / name).exists():
        sys.exit(f"{runs / name} exists. Remove it: a resumed run cannot be timed.")
    started = time.perf_counter()
    training = subprocess.Popen(
        [*ZHUYI, "train", *sides("train"), "--dev", *sides("val"), "-o", runs / name, *MULTI30K_RUNS[name]]
    )
    _, status, usage = os.wait4(training.pid, 0)
    if status:
        sys.exit(f"Training {name} failed.")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    cost = {"minutes": round((time.perf_counter() - started) / 60, 1), "peak_gb": round(peak_bytes / 1e9, 2)}
    return cost | evaluate(runs / name, *sides("test_2016_flickr"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="+", choices=[*MULTI30K_RUNS, "bundled"])
    parser.add_argument("--runs", type=Path, default=Path("runs"), help="where the trained models go")
    arguments = parser.parse_args()
    for name in arguments.names:
        if name == "bundled":
            results = {
                f"{model} on {test_set}": evaluate(model, arguments.data / test_set)
                for test_set in ("broad-zh-en/dev.tsv", "tatoeba-zh-en/test.tsv")
                for model in ("zh-en", "en-zh", "zh-en-rnn")
            }
        else:
            results = {name: multi30k(name, arguments.data, arguments.runs)}
        for model, figures in results.items():
            print(json.dumps({"model": model, **figures}), flush=True)


if __name__ == "__main__":
    main()
