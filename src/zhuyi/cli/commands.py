"""The commands that make, score and convert models."""

import json
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from zhuyi.cli.options import Json, Lexicon, Loading, Model, Output, Reading, Revision, Searching, Steering, keywords
from zhuyi.models.config import LoadOptions, ReadOptions, TrainOptions


def train(
    data: list[Path],
    /,
    *,
    output: Output,
    dev: Annotated[list[Path] | None, Parameter(consume_multiple=True, negative="")] = None,
    revision: Revision = None,
    reading: Reading = None,
    options: Annotated[
        TrainOptions | None, Parameter(name="*", group="Training (derived from the data unless given)")
    ] = None,
) -> None:
    """Train a translator or a classifier on your own text. Run it again to resume.

    Args:
        data: One table of source and target (or text and label), or two line-aligned text files.
        output: The folder for the model.
        dev: Data to follow progress on, in the same form. Left out, some of DATA is held out.
    """
    from zhuyi.api import resolve_init
    from zhuyi.training.run import run_training

    reading = reading or ReadOptions()
    run_training(data, output, dev, reading, resolve_init(options or TrainOptions(), reading, revision))


def evaluate(
    data: list[Path],
    /,
    *,
    model: Model = None,
    revision: Revision = None,
    lexicon: Lexicon = None,
    as_json: Json = False,
    reading: Reading = None,
    steering: Steering = None,
    search: Searching = None,
    loading: Loading = None,
) -> None:
    """Score a translator with sacreBLEU's BLEU and chrF, or a classifier with accuracy and F1.

    Args:
        data: One table of source and reference (or text and label), or two line-aligned text files.
        as_json: Print one JSON object.
    """
    from zhuyi.api import load_classifier, load_translator, reject_translator_options
    from zhuyi.opening import is_classifier

    reading = reading or ReadOptions()
    if lexicon or is_classifier(model):
        reject_translator_options(revision=revision, **keywords(steering, search))
        loading = loading or LoadOptions()
        classifier = load_classifier(model, lexicon=lexicon, encoding=reading.encoding, device=loading.device)
        found = classifier.evaluate(data, columns=reading.columns)
        print(json.dumps(found) if as_json else "accuracy {accuracy:.2%}\nF1 {f1:.2%}".format(**found))
    else:
        translator = load_translator(
            model, source=reading.source, target=reading.target, revision=revision, **keywords(loading)
        )
        scores = translator.evaluate(data, **keywords(reading, steering, search))
        print(json.dumps(scores) if as_json else "BLEU {bleu:.2f}\nchrF {chrf:.2f}\n{signature}".format(**scores))


def export(
    *,
    model: Model = None,
    revision: Revision = None,
    source: str | None = None,
    target: str | None = None,
    to: Literal["ctranslate2", "huggingface"],
    output: Output,
) -> None:
    """Write a model in another library's format.

    Args:
        source: The source language, for choosing a model such as best.
        target: The target language, likewise.
        to: ctranslate2 takes any Transformer; huggingface takes imported and fine-tuned models.
        output: A new folder.
    """
    from zhuyi.api import load_translator

    load_translator(model, source=source, target=target, revision=revision, device="cpu").export(output, to=to)
