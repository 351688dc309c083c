"""One toolkit with one model, in a process of its own. It answers each JSON line of input with a timed run.

This file runs in the peers' environments too, so it imports each library only when asked to.
"""

import json
import resource
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

Translate = Callable[[list[str]], list[str]]
BEAM = 5


def in_zhuyi(
    model: str, device: str, target: str | None = None, precision: str = "auto", prunes: bool = True, length: int = 0
) -> Translate:
    """Here and below, a `length` is forced on every translation, for a model with random weights."""
    import numpy as np

    import zhuyi
    from zhuyi.decoding import batching, engine

    engine.PRUNING_MARGIN = engine.PRUNING_MARGIN if prunes else float("inf")
    if length:
        batching._length_limits = lambda _, lengths: np.full(len(lengths), length + 1)
    translator = zhuyi.load(model, device=device, precision=precision)
    return lambda lines: translator.translate(lines, target=target, beam=BEAM, protect=not length)


def in_ctranslate2(
    model: str, device: str, pieces: str, workers: int, threads: int, batch: int, prompt: str = "", length: int = 0
) -> Translate:
    import ctranslate2
    import sentencepiece

    tokenizer = sentencepiece.SentencePieceProcessor(pieces)
    number_format = "int8" if device == "cpu" else "float16"
    translator = ctranslate2.Translator(
        model, device, compute_type=number_format, inter_threads=workers, intra_threads=threads
    )

    forced = {"min_decoding_length": length, "max_decoding_length": length} if length else {}

    def translate(lines: list[str]) -> list[str]:
        split = (
            tokenizer.encode([prompt + line for line in lines], out_type=str)
            if len(lines) > 1
            else [tokenizer.encode(prompt + lines[0], out_type=str)]
        )
        sources = [each + ["</s>"] * bool(prompt) for each in split]
        results = translator.translate_batch(sources, beam_size=BEAM, max_batch_size=batch, **forced)
        return [tokenizer.decode(result.hypotheses[0]) for result in results]

    return translate


def in_transformers(model: str, device: str, prompt: str, batch: int, length: int = 0) -> Translate:
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    network = transformers.AutoModelForSeq2SeqLM.from_pretrained(model).to(device)
    network = network.bfloat16() if device == "cuda" else network

    def translate(lines: list[str]) -> list[str]:
        order, found = sorted(lines, key=len), {}
        for some in (order[start : start + batch] for start in range(0, len(order), batch)):
            inputs = tokenizer([prompt + line for line in some], return_tensors="pt", padding=True).to(device)
            outputs = network.generate(
                **inputs, num_beams=BEAM, early_stopping=True, min_new_tokens=length, max_new_tokens=length or 128
            )
            found |= zip(some, tokenizer.batch_decode(outputs, skip_special_tokens=True), strict=True)
        return [found[line] for line in lines]

    return translate


def peak_megabytes() -> int:
    if (status := Path("/proc/self/status")).exists():  # There, getrusage counts the parent's memory too.
        return int(status.read_text().split("VmHWM:")[1].split()[0]) // 1000
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 10**6


def main() -> None:
    toolkit, settings = sys.argv[1], json.loads(sys.argv[2])
    if toolkit != "ctranslate2":
        import torch  # noqa: F401
    for_torch = peak_megabytes() if toolkit != "ctranslate2" else 0
    makers: dict[str, Any] = {"zhuyi": in_zhuyi, "ctranslate2": in_ctranslate2, "transformers": in_transformers}
    translate = makers[toolkit](**settings)
    for calls in map(json.loads, sys.stdin):
        started = time.perf_counter()
        output = [line for lines in calls for line in translate(lines)]
        answer = {"seconds": time.perf_counter() - started, "output": output, "megabytes": peak_megabytes() - for_torch}
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
