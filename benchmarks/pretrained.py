"""Measure t5-small in zhuyi against transformers, and what protection and fine-tuning do.

    python benchmarks/pretrained.py DATA logits agreement placeholders fine-tuning
    python benchmarks/pretrained.py DATA protection

DATA holds multi30k/, tatoeba-zh-en/ and postgres-en-de/. `protection` needs the model that
`benchmarks/quality.py DATA transformer` leaves in runs/. Install the bench extra first.
"""

import argparse
import json
import re
import resource
import time
from collections import Counter
from pathlib import Path

import sacrebleu
import torch

import zhuyi
from zhuyi.models.network import Rows
from zhuyi.text.pairs import Pairs, read_pairs

T5 = "google-t5/t5-small"
# Written apart from zhuyi's own pattern, so that a gap in that one shows.
PRINTF = re.compile(r"%(?:\d+\$)?[-+#0]*[\d*]*(?:\.[\d*]+)?(?:ll|l|z|h)?[a-zA-Z%]")
Figures = dict[str, object]


def generate(sentences: list[str], beam: int) -> list[str]:
    """Plain transformers, English to German."""
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    model, tokenizer = AutoModelForSeq2SeqLM.from_pretrained(T5), AutoTokenizer.from_pretrained(T5)
    ordered, translations = sorted(set(sentences), key=lambda text: (len(text), text)), {}
    for batch in (ordered[start : start + 16] for start in range(0, len(ordered), 16)):
        inputs = tokenizer(
            [f"translate English to German: {text}" for text in batch], return_tensors="pt", padding=True
        )
        outputs = model.generate(**inputs, num_beams=beam, max_new_tokens=2 * inputs.input_ids.shape[1] + 20)
        translations |= zip(batch, tokenizer.batch_decode(outputs, skip_special_tokens=True), strict=True)
    return [translations[text] for text in sentences]


def bleu(translations: list[str], pairs: Pairs) -> float:
    return round(sacrebleu.corpus_bleu(translations, [pairs.targets]).score, 2)


def postgres_figures(translations: list[str], pairs: Pairs) -> Figures:
    wanted, found = ([Counter(PRINTF.findall(text)) for text in side] for side in (pairs.sources, translations))
    kept = sum((source & translation).total() for source, translation in zip(wanted, found, strict=True))
    return {"bleu": bleu(translations, pairs), "placeholders_kept": f"{kept}/{sum(each.total() for each in wanted)}"}


@torch.no_grad()
def logits(arguments: argparse.Namespace) -> Figures:
    """The largest difference of any logit, over the pieces of ten translations."""
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    pairs, figures = read_pairs([arguments.data / f"multi30k/val.{language}" for language in ("en", "de")]), {}
    for name in (T5, "google-t5/t5-base", "google/flan-t5-small"):
        ours, theirs, tokenizer = (
            zhuyi.load(name),
            AutoModelForSeq2SeqLM.from_pretrained(name),
            AutoTokenizer.from_pretrained(name),
        )
        differences = []
        for source, target in zip(pairs.sources[:10], pairs.targets, strict=False):
            inputs = tokenizer(f"translate English to German: {source}", return_tensors="pt").input_ids
            outputs = torch.tensor([[0, *tokenizer(target).input_ids[:-1]]])
            found = ours.network.logits(ours.network(Rows.one_per_row(inputs), Rows.one_per_row(outputs)))
            differences.append(float((found - theirs(inputs, decoder_input_ids=outputs).logits).abs().max()))
        figures[name] = {"difference": max(differences), "sample": ours.translate(pairs.sources[0], target="de")}
    return figures


def agreement(arguments: argparse.Namespace) -> Figures:
    sentences = (arguments.data / "multi30k/test_2016_flickr.en").read_text("utf-8").splitlines()[:300]
    ours, theirs = (
        zhuyi.load(T5, precision="float32").translate(sentences, target="de", beam=1),
        generate(sentences, beam=1),
    )
    different = [pair for pair in zip(ours, theirs, strict=True) if pair[0] != pair[1]]
    return {"identical": f"{len(sentences) - len(different)}/{len(sentences)}", "different": different}


def placeholders(arguments: argparse.Namespace) -> Figures:
    test = read_pairs(arguments.data / "postgres-en-de/test.tsv")
    return {
        "zhuyi": postgres_figures(zhuyi.load(T5, precision="float32").translate(test.sources, target="de"), test),
        "transformers": postgres_figures(generate(test.sources, beam=5), test),
    }


def fine_tuning(arguments: argparse.Namespace) -> Figures:
    folder, started = arguments.data / "postgres-en-de", time.perf_counter()
    tuned = zhuyi.train(
        folder / "memory.tsv", arguments.runs / "t5-postgres", init=T5, target="de", minutes=arguments.minutes
    )
    minutes, test = round((time.perf_counter() - started) / 60, 1), read_pairs(folder / "test.tsv")
    peak_gb = round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9, 1)  # In Linux's unit.
    return {"minutes": minutes, "peak_gb": peak_gb, **postgres_figures(tuned.translate(test.sources), test)}


def protection(arguments: argparse.Namespace) -> Figures:
    multi30k = [arguments.data / f"multi30k/test_2016_flickr.{language}" for language in ("de", "en")]
    cases = {
        "multi30k": (arguments.runs / "transformer", multi30k),
        "tatoeba": ("zh-en", arguments.data / "tatoeba-zh-en/test.tsv"),
    }
    figures: Figures = {}
    for name, (model, data) in cases.items():
        translator, test = zhuyi.load(model, precision="float32"), read_pairs(data)
        seconds, scores = {}, {}
        for protect in (True, False):
            started = time.process_time()
            translations = translator.translate(test.sources, protect=protect)
            seconds[protect] = time.process_time() - started
            scores[protect] = bleu(translations, test)
        ratio = seconds[True] / seconds[False]
        figures[name] = {"bleu": scores[True], "bleu_unprotected": scores[False], "time_ratio": round(ratio, 3)}
    return figures


def main() -> None:
    measures = {
        "logits": logits,
        "agreement": agreement,
        "placeholders": placeholders,
        "fine-tuning": fine_tuning,
        "protection": protection,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("names", nargs="+", choices=measures)
    parser.add_argument("--runs", type=Path, default=Path("runs"), help="where trained models are")
    parser.add_argument("--minutes", type=float, default=6, help="the time budget for fine-tuning")
    arguments = parser.parse_args()
    for name in arguments.names:
        print(json.dumps({name: measures[name](arguments)}, ensure_ascii=False), flush=True)


if __name__ == "__main__":
    main()
