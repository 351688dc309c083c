"""Measure the explainer on real Hugging Face models, and the error of word alignments.

    python benchmarks/seeing.py DATA models sizes alignment

DATA holds alignment-en-fr/ and multi30k/. Needs the bench extra, and Chromium on PATH.
"""

import argparse
import json
import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from playwright.sync_api import Page, sync_playwright

import zhuyi
from zhuyi.pretrained.any_model import load_pretrained
from zhuyi.text.pairs import read_pairs

BERT, T5 = "google-bert/bert-base-uncased", "google-t5/t5-small"
MODELS = [BERT, "openai-community/gpt2", T5, "HuggingFaceTB/SmolLM2-135M-Instruct"]
TEXT = "translate English to German: The animal did not cross the street because it was too tired."
Figures = dict[str, object]


@contextmanager
def opened(explanation: zhuyi.Explanation) -> Iterator[tuple[Page, int]]:
    """The page in Chromium, and its size in bytes."""
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        explanation.save(path := Path(folder, "page.html"))
        arguments = ["--disable-background-networking", "--disable-component-update"]
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=arguments).new_page()
        page.goto(path.as_uri())
        yield page, path.stat().st_size


def page_error(explanation: zhuyi.Explanation) -> float:
    """The largest difference from Python's weights, over the last step of every head."""
    script = """() => [...document.querySelectorAll('.maps button')].map(button => {
        button.click();
        document.querySelector('.opened .follow').click();
        document.querySelector('.steps .tokens button:last-child').click();
        return [...document.querySelectorAll('.key')].map(
            row => [+row.dataset.key, +row.querySelector('.weight').dataset.weight]);
    })"""
    layers = sorted(
        explanation.trace.passages[0].layers, key=lambda layer: ["encoder", "decoder", "cross"].index(layer.group)
    )
    with opened(explanation) as (page, _):
        heads = zip(page.evaluate(script), (head[-1] for layer in layers for head in layer.weights), strict=True)
        return max(abs(weight - float(expected[key])) for shown, expected in heads for key, weight in shown)


def models(_: Path) -> Figures:
    figures: Figures = {}
    for name in MODELS:
        model, tokenizer = load_pretrained(name)
        explanation = zhuyi.explain(model, tokenizer, TEXT)
        (passage,), inputs = explanation.trace.passages, {"input_ids": tokenizer(TEXT, return_tensors="pt").input_ids}
        model.set_attn_implementation("eager")
        if name == T5:
            inputs["decoder_input_ids"] = model.generate(**inputs, max_new_tokens=len(passage.target))[:, :-1]
        with torch.no_grad():
            output = model(**inputs, output_attentions=True)
        eager = [
            output[f"{layer.group}_attentions" if name == T5 else "attentions"][layer.number][0]
            for layer in passage.layers
        ]
        figures[name] = {
            "from_eager": max(
                float((layer.weights - weights).abs().max())
                for layer, weights in zip(passage.layers, eager, strict=True)
            ),
            "page_from_python": round(page_error(explanation), 6),
            "has_vectors": '"weights":' not in explanation.html(),
        }
    return figures


def sizes(data: Path) -> Figures:
    model, tokenizer = load_pretrained(BERT)
    pieces, figures = tokenizer.tokenize((data / "multi30k/val.en").read_text("utf-8")[:5000]), {}
    for tokens in (128, 512):
        started = time.perf_counter()
        explanation = zhuyi.explain(model, tokenizer, tokenizer.convert_tokens_to_string(pieces[: tokens - 2]))
        explanation.html()
        seconds = time.perf_counter() - started
        with opened(explanation) as (page, size):
            painted, ready = page.evaluate(
                """() => new Promise(done => new PerformanceObserver(paints => done([
                    Math.max(...[...paints.getEntries(), ...performance.getEntriesByName('overview')].map(
                        entry => entry.startTime)),
                    performance.getEntriesByType('navigation')[0].loadEventEnd,
                ])).observe({type: 'paint', buffered: true}))"""
            )
        figures[f"{len(explanation.trace.passages[0].source)} tokens"] = {
            "mb": round(size / 1e6, 2),
            "seconds_to_make": round(seconds, 1),
            "seconds_to_overview": round(painted / 1000, 2),
            "seconds_to_all": round(ready / 1000, 2),
        }
    return figures


def alignment(data: Path) -> Figures:
    pairs, gold = (
        read_pairs(data / "alignment-en-fr/pairs.tsv"),
        (data / "alignment-en-fr/gold.txt").read_text().splitlines(),
    )
    translator, started = zhuyi.load(T5), time.perf_counter()
    found = translator.align(pairs.sources, pairs.targets, target="fr")
    seconds = time.perf_counter() - started

    def error_rate(numbers: list[int]) -> float:
        def marked(marks: str) -> set[tuple[int, int, int]]:
            return {
                (n, int(i) - 1, int(j) - 1) for n in numbers for i, j in re.findall(rf"(\d+)[{marks}](\d+)", gold[n])
            }

        links, sure, possible = {(n, *link) for n in numbers for link in found[n]}, marked("-"), marked("-p")
        return round(100 - 100 * (len(links & sure) + len(links & possible)) / (len(links) + len(sure)), 2)

    # The form of the rule was chosen on every fourth pair.
    unseen = [number for number in range(len(gold)) if number % 4]
    return {
        "error_rate": error_rate(list(range(len(gold)))),
        "on_unseen_pairs": error_rate(unseen),
        "seconds": round(seconds, 1),
    }


def main() -> None:
    measures = {"models": models, "sizes": sizes, "alignment": alignment}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="+", choices=measures)
    arguments = parser.parse_args()
    for name in arguments.names:
        print(json.dumps({name: measures[name](arguments.data)}), flush=True)


if __name__ == "__main__":
    main()
