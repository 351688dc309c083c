"""How zhuyi stands up to size, to kills and to many clients.

    python benchmarks/scale.py DATA breadth tenfold kills serving corpus

DATA is as for steering.py, which must have trained WORK/sst2; quality.py trains WORK/transformer.
"""

import asyncio
import gc
import gzip
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from itertools import count
from multiprocessing import get_context
from pathlib import Path

from measuring import main, report, spliced_pairs, timed

import zhuyi
from zhuyi.classifying.lexicon import read_lexicons
from zhuyi.text.labelled import read_labelled
from zhuyi.text.pairs import read_pairs
from zhuyi.text.sheets import write_table

ZHUYI = [sys.executable, "-m", "zhuyi"]
LINES = int(os.environ.get("LINES_IN_A_FILE", 100_000))
INTERFACES = os.environ.get("INTERFACES", "python command").split()
SERVING_SECONDS = int(os.environ.get("SERVING_SECONDS", 300))


def command(*arguments: object) -> None:
    subprocess.run([*ZHUYI, *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)


def megabytes(process: subprocess.Popen, field: str) -> int:
    return int(Path(f"/proc/{process.pid}/status").read_text().split(f"{field}:")[1].split()[0]) // 1000


def breadth(data: Path, work: Path) -> None:
    """Every feature, on one line and on many of mixed length, from Python and from the command line."""
    model, pairs = work / "transformer", read_pairs(spliced_pairs(data, work / "many.tsv", LINES))
    english, german = (
        [" ".join(side[n : n + (4 if n % 20 == 0 else 1)]) for n in range(LINES)]
        for side in (pairs.sources, pairs.targets)
    )
    terms, past = work / "terms.tsv", work / "past.tsv"
    terms.write_text("Hund\thound\nStraße\troad\nKind\tkid\n", "utf-8")
    dev = read_pairs([data / "multi30k/val.de", data / "multi30k/val.en"])
    past.write_text("".join(f"{a}\t{b}\n" for a, b in zip(dev.sources, dev.targets, strict=True)), "utf-8")
    (translator, loading), classifier = timed(zhuyi.load, model), zhuyi.load(work / "sst2")
    translator.translate(german[:50])
    report(feature="load", python_ms=1000 * loading)
    for size in (1, LINES):
        sources, targets = german[-size:], english[-size:]
        files = [work / "lines.de", work / "lines.en"]
        for path, lines in zip(files, (sources, targets), strict=True):
            path.write_text("\n".join(lines), "utf-8")
        translate = ["translate", "-m", model, "-i", files[0]]
        features: dict[str, tuple[Callable[..., object], list[object], dict[str, Path], list[object]]] = {
            "translate": (translator.translate, [sources], {}, translate),
            "glossary": (translator.translate, [sources], {"glossary": terms}, [*translate, "--glossary", terms]),
            "memory": (translator.translate, [sources], {"memory": past}, [*translate, "--memory", past]),
            "classify": (classifier.classify, [targets], {}, ["classify", "-m", work / "sst2", "-i", files[1]]),
            "align": (translator.align, [sources, targets], {}, ["align", *files, "-m", model]),
        }
        if size == 1:
            page = ["explain", sources[0], "-m", model, "-o", work / "page.html"]
            features["explain"] = (lambda text: translator.explain(text).html(), sources, {}, page)
        for name, (function, arguments, options, words) in features.items():
            if "python" in INTERFACES:
                times = [timed(function, *arguments, **options)[1] for _ in range(5 if size == 1 else 1)]
                report(feature=name, lines=size, python_ms=1000 * statistics.median(times))
            if "command" in INTERFACES:
                report(feature=name, lines=size, command_seconds=timed(command, *words)[1])


def tenfold(data: Path, work: Path) -> None:
    """The time for ten times the input, over the time for the input."""
    translator, seconds = zhuyi.load(work / "transformer"), {}
    translator.translate(["Ein Hund."] * 200)
    gc.set_threshold(200_000)  # As the command line does. One collection of PyTorch's objects outlasts a small read.
    for size in (5000, 50_000):
        table = spliced_pairs(data, work / "rows.tsv", size)
        pairs = read_pairs(table)
        rows = list(zip(pairs.sources, pairs.targets, strict=True))
        for suffix in (".csv", ".xlsx", ".jsonl"):
            with (work / f"rows{suffix}").open("wb") as stream:
                write_table(stream, suffix, ["source", "target"], rows)
        (work / "rows.tsv.gz").write_bytes(gzip.compress(table.read_bytes(), 1))
        (work / "labels.tsv").write_text("".join(f"{text}\t{len(text) % 2}\n" for text in pairs.sources), "utf-8")
        (work / "rows.po").write_text("".join(f'msgid "{a}"\nmsgstr "{b}"\n\n' for a, b in rows), "utf-8")
        units = "".join(
            f'<tu><tuv lang="en"><seg>{a}</seg></tuv><tuv lang="de"><seg>{b}</seg></tuv></tu>\n' for a, b in rows
        )
        (work / "rows.tmx").write_text(f"<tmx><body>{units.replace('&', '&amp;')}</body></tmx>", "utf-8")
        some = [text.partition(" ") for text in pairs.targets[: size // 100]]
        documents = {
            "html": "".join(f"<p><b>{first}</b> {rest}</p>" for first, _, rest in some),
            "markdown": "".join(f"- *{first}* {rest}\n" for first, _, rest in some),
            "srt": "".join(f"1\n00:00:01,000 --> 00:00:02,000\n{first}\n{rest}\n\n" for first, _, rest in some),
        }
        jobs = {
            name: (read_pairs, work / f"rows.{name}") for name in ("tsv", "tsv.gz", "csv", "xlsx", "jsonl", "po", "tmx")
        }
        jobs |= {"labels": (read_labelled, work / "labels.tsv"), "lexicon": (read_lexicons, work / "labels.tsv")}
        jobs |= {"glossary": (zhuyi.Glossary.read, table), "memory": (zhuyi.Memory.read, table)}
        jobs |= {name: (translator.translate_document, text, name) for name, text in documents.items()}
        seconds[size] = {name: timed(*job)[1] for name, job in jobs.items()}
    report(**{name: seconds[50_000][name] / each for name, each in seconds[5000].items()})


def kills(data: Path, work: Path) -> None:
    """Fifty runs, each killed at a random moment and then resumed. Forked, to skip the imports."""
    pairs, rng = spliced_pairs(data, work / "few.tsv", 60), random.Random(0)
    options = {"steps": 30, "width": 16, "checkpoint_every": 1, "device": "cpu", "progress": False, "overwrite": True}
    zhuyi.train(pairs, work / "whole", **options)
    seconds, same, killed = timed(zhuyi.train, pairs, work / "whole", **options)[1], 0, 0
    while killed < 50:
        (run := get_context("fork").Process(target=zhuyi.train, args=(pairs, work / "killed"), kwargs=options)).start()
        run.join(rng.uniform(0, seconds))
        run.kill()
        run.join()
        if run.exitcode:
            zhuyi.train(pairs, work / "killed", **options | {"overwrite": False})
            killed += 1
            same += len({(work / name / "model.safetensors").read_bytes() for name in ("whole", "killed")}) == 1
        shutil.rmtree(work / "killed")
    report(kills=killed, resumed_to_the_same_weights=same)


def serving(data: Path, work: Path) -> None:
    """64 clients on the same cores as the server. Each text ends in white space of its own, which must come back."""
    lines, translator = (
        (data / "multi30k/test_2016_flickr.de").read_text("utf-8").splitlines(),
        zhuyi.load(work / "transformer"),
    )
    translator.translate(lines[:200])
    from_a_file = len(lines) / timed(translator.translate, lines)[1]
    server = subprocess.Popen(
        [*ZHUYI, "serve", "-m", work / "transformer", "--port", "0"], stderr=subprocess.PIPE, text=True
    )
    port = int(next(line for line in server.stderr if "http://" in line).rstrip("/\n").rpartition(":")[2])
    numbers, faults, memory = count(), [], []

    async def ask(connection: tuple[asyncio.StreamReader, asyncio.StreamWriter], text: str) -> str:
        reader, writer = connection
        body = json.dumps({"q": text, "source": "de", "target": "en"}).encode()
        writer.write(b"POST /translate HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body))
        length = int((await reader.readuntil(b"\r\n\r\n")).split(b"content-length:")[1].split()[0])
        return json.loads(await reader.readexactly(length)).get("translatedText", "")

    async def client(deadline: float) -> None:
        connection = await asyncio.open_connection("127.0.0.1", port)
        while time.perf_counter() < deadline:
            number = next(numbers)
            mark = f"{number % 2**10:010b}".replace("0", " ").replace("1", "\u00a0")
            if not (await ask(connection, lines[number % len(lines)] + mark)).endswith(mark):
                faults.append(number)
            if number % 1000 == 999:
                memory.append(megabytes(server, "VmRSS"))

    async def run() -> None:
        connection, added = await asyncio.open_connection("127.0.0.1", port), []
        for line in lines[:100]:
            started = time.perf_counter()
            await ask(connection, line)
            added.append(time.perf_counter() - started - timed(translator.translate, line)[1])
        await asyncio.gather(*(client(time.perf_counter() + SERVING_SECONDS) for _ in range(64)))
        speed, quarters = next(numbers) / SERVING_SECONDS, [memory[(len(memory) - 1) * n // 4] for n in range(1, 5)]
        report(
            per_second=speed,
            share_of_file_speed=speed / from_a_file,
            faults=len(faults),
            mb=quarters,
            added_ms=1000 * statistics.median(added),
        )

    try:
        asyncio.run(run())
    finally:
        server.terminate()


def corpus(data: Path, work: Path) -> None:
    """Ten million pairs, up to the end of a few steps."""
    path = spliced_pairs(data, work / "ten-million.tsv", 10_000_000)
    started, peak = time.perf_counter(), 0
    words = ["train", path, "-o", work / "large", "--steps", "5", "--overwrite"]
    with subprocess.Popen([*ZHUYI, *words], stderr=subprocess.PIPE, text=True) as run:
        for line in run.stderr:
            if line.startswith("Run:"):
                report(minutes_to_the_first_step=(time.perf_counter() - started) / 60)
            if line.startswith("step"):
                peak = megabytes(run, "VmHWM")
    report(peak_mb=peak, exit_code=run.returncode)
    path.unlink()


if __name__ == "__main__":
    main(__doc__, [breadth, tenfold, kills, serving, corpus])
