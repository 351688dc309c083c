"""Time zhuyi beside its peers: the same weights or size, the same data, each peer at the best of several settings.

    python benchmarks/speed.py DATA reference t5 start training recurrent

DATA holds multi30k/. `reference` needs WORK/transformer and `recurrent` needs WORK/rnn, which quality.py trains.
`t5-shape` is t5-small with random weights and forced lengths, for a machine that has only its small files.
Contenders take turns, so that a slow moment of the machine falls on all alike. Figures are medians.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import sacrebleu
from huggingface_hub import hf_hub_download
from peers import python_with
from training_speed import compare_training

import zhuyi

WORKER = Path(__file__).parent / "contenders" / "translating.py"
T5, PROMPT = "google-t5/t5-small", "translate English to German: "
FORCED_LENGTH = 20
CORES = int(os.environ.get("OMP_NUM_THREADS") or os.cpu_count() or 1)
Contender = tuple[str, dict[str, Any]]


def race(
    contenders: dict[str, Contender], calls: list[list[str]], references: list[str], options: argparse.Namespace
) -> None:
    """Prints the best setting of each contender, whose name is what stands before a colon."""
    with ExitStack() as stack:
        workers = {}
        for name, (toolkit, settings) in contenders.items():
            python = sys.executable if toolkit == "zhuyi" else python_with(toolkit, options.work)
            command = [python, WORKER, toolkit, json.dumps(settings | {"device": options.device})]
            workers[name] = stack.enter_context(
                subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
            )

        def run(name: str, calls: list[list[str]]) -> dict[str, Any]:
            print(json.dumps(calls), file=workers[name].stdin, flush=True)
            return json.loads(workers[name].stdout.readline())

        for name in workers:
            run(name, [calls[0][:1]] * 6 + [calls[0][:8]] + calls * (options.device == "cuda"))
        rounds = [{name: run(name, calls) for name in workers} for _ in range(options.rounds)]
    seconds = {name: statistics.median(each[name]["seconds"] for each in rounds) for name in workers}
    best = {name.partition(":")[0]: name for name in sorted(workers, key=lambda name: -seconds[name])}
    for name in best.values():
        figures = {
            "contender": name,
            "sentences_per_second": round(len(references) / seconds[name], 1),
            "ms_per_sentence": round(1000 * seconds[name] / len(references), 1),
            "times_ctranslate2": round(seconds[best["CTranslate2"]] / seconds[name], 2),
            "bleu": round(sacrebleu.corpus_bleu(rounds[-1][name]["output"], [references]).score, 2),
            "peak_mb_beside_torch": rounds[-1][name]["megabytes"],
        }
        print(json.dumps(figures), flush=True)


def random_t5(work: Path) -> str:
    import transformers

    if not (folder := work / "t5-shape").exists():
        config = transformers.AutoConfig.from_pretrained(T5)
        transformers.AutoModelForSeq2SeqLM.from_config(config).save_pretrained(folder)
        for name in ("spiece.model", "tokenizer.json", "tokenizer_config.json"):
            shutil.copyfile(hf_hub_download(T5, name), folder / name)
    return str(folder)


def compare_translating(name: str, options: argparse.Namespace) -> None:
    german, english = (
        (options.data / "multi30k" / f"test_2016_flickr.{side}").read_text("utf-8").splitlines()
        for side in ("de", "en")
    )
    is_t5, is_cpu, forced = (
        name != "reference",
        options.device == "cpu",
        {"length": FORCED_LENGTH} if name == "t5-shape" else {},
    )
    if is_t5:
        model, count = random_t5(options.work) if forced else T5, 100 if is_cpu else 1000
        sources, references, singles = english[:count], german[:count], 15
        ours = {"model": model, "target": "de"} | forced
        theirs = {"pieces": hf_hub_download(T5, "spiece.model"), "prompt": PROMPT} | forced
    else:
        model, sources, references, singles = str(options.work / "transformer"), german, english, 100
        ours, theirs = {"model": model}, {"pieces": f"{model}/tokenizer.model"}
    if not (exported := options.work / f"{name}-ctranslate2").exists():
        zhuyi.load(model, device="cpu").export(exported, to="ctranslate2")
    theirs["model"] = str(exported)

    shared: dict[str, Contender] = {
        "zhuyi": ("zhuyi", ours),
        "zhuyi without pruning": ("zhuyi", ours | {"prunes": False}),
    }
    if forced:  # Which beams of random weights fall behind says nothing of a real model's.
        del shared["zhuyi"]
    if is_t5:
        settings = {"model": model, "prompt": PROMPT, "batch": 32 if is_cpu else 1000} | forced
        shared["transformers"] = ("transformers", settings)
    exact = {"zhuyi in float32": ("zhuyi", ours | {"precision": "float32"})} if options.exact else {}
    workers, sizes = (CORES, (8, 16, 32)) if is_cpu else (2, (128, 256, 512))
    for_files = {
        f"CTranslate2: batches of {size}": ("ctranslate2", theirs | {"workers": workers, "threads": 1, "batch": size})
        for size in sizes
    }
    for_one = {
        f"CTranslate2: {count} threads": ("ctranslate2", theirs | {"workers": 1, "threads": count, "batch": 1})
        for count in {1, CORES if is_cpu else 1}
    }
    print(f"{name}, a file:", flush=True)
    race(shared | exact | for_files, [sources], references, options)
    print(f"{name}, one sentence at a time:", flush=True)
    race(shared | for_one, [[line] for line in sources[:singles]], references[:singles], options)


def compare_starting(options: argparse.Namespace) -> None:
    commands = {"zhuyi translate": ["-m", "zhuyi", "translate", "你好吗？"], "import torch": ["-c", "import torch"]}

    def seconds(arguments: list[str]) -> float:
        started = time.perf_counter()
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
        return time.perf_counter() - started

    rounds = [{name: seconds(each) for name, each in commands.items()} for _ in range(options.rounds)]
    print(
        json.dumps({name: round(statistics.median(each[name] for each in rounds), 2) for name in commands}), flush=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="+", choices=["reference", "t5", "t5-shape", "start", "training", "recurrent"])
    parser.add_argument("--work", type=Path, default=Path("runs"), help="where the models and the peers go")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--exact", action="store_true", help="also time --precision float32")
    options = parser.parse_args()
    for name in options.names:
        if name == "start":
            compare_starting(options)
        elif name in ("training", "recurrent"):
            compare_training(name == "recurrent", options)
        else:
            compare_translating(name, options)


if __name__ == "__main__":
    main()
