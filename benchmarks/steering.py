"""The figures of the classifier, the glossary and the translation memory.

    python benchmarks/steering.py DATA classifiers encoder glossary memory million

DATA holds sentiment/, lexicons/, terms-en-de/, postgres-en-de/ and multi30k/.
"""

import json
import random
import statistics
import subprocess
from pathlib import Path

import sacrebleu
from contenders.translating import peak_megabytes
from measuring import main, report, spliced_pairs, timed
from peers import python_with

import zhuyi
from zhuyi.text.labelled import read_labelled
from zhuyi.text.pairs import read_pairs
from zhuyi.text.units import unit_places


def bleu(translations: list[str], references: list[str]) -> float:
    return sacrebleu.corpus_bleu(translations, [references]).score


def warm_t5() -> zhuyi.Translator:
    translator = zhuyi.load("google-t5/t5-small")
    translator.translate("A start.", target="de", memory={"A start!": "Ein Anfang!"})
    return translator


def changed_by_deleting(classifier: zhuyi.Classifier, texts: list[str]) -> dict[str, float]:
    """The percentage of labels that change without the deciding words, and without as many random units."""
    results, rng = classifier.classify(texts), random.Random(0)
    deciding = [[(word.start, word.end) for word in result.words] for result in results]
    counts = [sum(len(unit_places(word.text)) for word in result.words) for result in results]
    at_random = [rng.sample(unit_places(text), count) for text, count in zip(texts, counts, strict=True)]

    def without(text: str, places: list[tuple[int, int]]) -> str:
        for start, end in sorted(places, reverse=True):
            text = text[:start] + text[end:]
        return text

    def changed(places: list[list[tuple[int, int]]]) -> float:
        shorter = classifier.classify(map(without, texts, places, strict=True))
        return 100 * statistics.mean(new.label != old.label for new, old in zip(shorter, results, strict=True))

    return {"changed_without_deciding": changed(deciding), "changed_without_random": changed(at_random)}


def classifiers(data: Path, work: Path) -> None:
    vader, afinn = data / "lexicons/vader/vader_lexicon.txt", data / "lexicons/afinn/AFINN-en-165.txt"
    for name, lexicon in (("sst2", [vader, afinn]), ("sst2", None), ("hotel", None)):
        train, dev, test = (data / "sentiment" / name / f"{split}.csv" for split in ("train", "dev", "test"))
        options = {"dev": dev, "arch": "classifier", "lexicon": lexicon, "overwrite": True, "progress": False}
        model, training = timed(zhuyi.train, train, work / f"{name}{'-lexicon' * bool(lexicon)}", **options)
        texts = read_labelled(test).texts
        accuracy, speed = 100 * model.evaluate(test)["accuracy"], len(texts) / timed(model.classify, texts)[1]
        report(
            data=name,
            lexicon=bool(lexicon),
            accuracy=accuracy,
            training_seconds=training,
            texts_per_second=speed,
            **changed_by_deleting(model, texts),
        )
    report(
        data="sst2",
        lexicon_alone=100 * zhuyi.load(lexicon=vader).evaluate(data / "sentiment/sst2/test.csv")["accuracy"],
    )
    for name in ("sst2", "hotel"):
        peers = Path(__file__).parent / "contenders" / "classifying.py"
        subprocess.run([python_with("classifiers", work), peers, data / "sentiment" / name], check=True)


def encoder(data: Path, work: Path) -> None:
    train, dev, test = (data / "sentiment/sst2" / f"{split}.csv" for split in ("train", "dev", "test"))
    model = zhuyi.train(
        train, work / "sst2-bert", dev=dev, arch="classifier", init="distilbert/distilbert-base-uncased"
    )
    report(accuracy=100 * model.evaluate(test)["accuracy"])


def glossary(data: Path, work: Path) -> None:
    translator, rows = (
        warm_t5(),
        list(map(json.loads, (data / "terms-en-de/test.jsonl").read_text("utf-8").splitlines())),
    )
    runs = [
        [timed(translator.translate, row["source"], target="de", glossary=terms) for terms in (None, row["terms"])]
        for row in rows
    ]
    for name, run in zip(("none", "glossary"), zip(*runs, strict=True), strict=True):
        texts = [text for text, _ in run]
        used = statistics.mean(
            term in text for text, row in zip(texts, rows, strict=True) for term in row["terms"].values()
        )
        report(
            steering=name,
            bleu=bleu(texts, [row["reference"] for row in rows]),
            terms_used=100.0 * used,
            seconds=sum(each for _, each in run),
        )


def memory(data: Path, work: Path) -> None:
    translator, test = warm_t5(), read_pairs(data / "postgres-en-de/test.tsv")
    related = zhuyi.Memory.read(data / "postgres-en-de/memory.tsv")
    unrelated = zhuyi.Memory.read([data / "multi30k/train.en", data / "multi30k/train.de"])
    for name, each in (("none", None), ("memory", related), ("memory, cached", related), ("unrelated", unrelated)):
        texts, seconds = timed(translator.translate, test.sources, target="de", memory=each)
        report(steering=name, bleu=bleu(texts, test.targets), seconds=seconds)


def million(data: Path, work: Path) -> None:
    opened, seconds = timed(zhuyi.Memory.read, spliced_pairs(data, work / "million.tsv", 1_000_000))
    lookups = [timed(opened.matches, line)[1] for line in (data / "multi30k/val.en").read_text("utf-8").splitlines()]
    report(
        entries=len(opened),
        seconds=seconds,
        peak_mb=peak_megabytes(),
        mean_ms=1000 * statistics.mean(lookups),
        slowest_ms=1000 * max(lookups),
    )


if __name__ == "__main__":
    main(__doc__, [classifiers, encoder, glossary, memory, million])
