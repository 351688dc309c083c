"""The commands that show attention."""

import sys
from pathlib import Path
from typing import Literal

from zhuyi.cli.options import (
    Encoding,
    Lexicon,
    Loading,
    Model,
    Output,
    Reading,
    Revision,
    Searching,
    Steering,
    keywords,
)
from zhuyi.files import write_atomically
from zhuyi.models.config import LoadOptions, ReadOptions


def explain(
    text: str,
    /,
    *,
    output: Output,
    model: Model = None,
    revision: Revision = None,
    source: str | None = None,
    target: str | None = None,
    layers: str | None = None,
    head: int | None = None,
    lang: Literal["en", "zh"] = "en",
    lexicon: Lexicon = None,
    encoding: Encoding = None,
    steering: Steering = None,
    search: Searching = None,
    loading: Loading = None,
) -> None:
    """Show the attention of a translator, a classifier or any Hugging Face text model on one text.

    Args:
        text: What the model reads.
        output: A page (.html), or a figure (.svg, .png, .pdf).
        source: Language of the text, for a translator that has several.
        target: Language to translate into, for a translator that has several.
        layers: The layers to include, counted from 0, such as 0,5-7.
        head: For a figure: the head to draw, counted from 0.
        lang: The language of the page.
    """
    from zhuyi.api import explain_by_name, load_classifier, reject_translator_options
    from zhuyi.explaining.explanation import output_format
    from zhuyi.opening import is_classifier

    output_format(output)  # A wrong ending is refused before the model runs.
    if lexicon or is_classifier(model):
        reject_translator_options(revision=revision)
        classifier = load_classifier(
            model, lexicon=lexicon, encoding=encoding, device=(loading or LoadOptions()).device
        )
        explanation = classifier.explain(text, lang=lang)
    else:
        load_options = {"source": source, "target": target, "revision": revision, **keywords(loading)}
        options = {"encoding": encoding, **keywords(steering, search)}
        explanation = explain_by_name(model, text, layers, lang, load_options, options)
    explanation.save(output, head=head)


def tour(*, output: Output, lang: Literal["en", "zh"] = "en") -> None:
    """Write a page that teaches attention, with live figures.

    Args:
        output: The page to write (.html).
        lang: The language of the page.
    """
    from zhuyi.tour import render_tour

    write_atomically(output, render_tour(lang).encode())


def align(
    data: list[Path],
    /,
    *,
    model: Model = None,
    revision: Revision = None,
    reading: Reading = None,
    loading: Loading = None,
) -> None:
    """Print which words answer each other, as i-j links counted from 0, a line for each pair.

    Args:
        data: One table of source and target, or two line-aligned text files.
    """
    from zhuyi.api import load_translator
    from zhuyi.text.pairs import read_pairs

    reading = reading or ReadOptions()
    translator = load_translator(
        model, source=reading.source, target=reading.target, revision=revision, **keywords(loading)
    )
    pairs = read_pairs(
        data, translator.source, translator.target, reading.columns, reading.encoding, keep_incomplete=True
    )
    for links in translator.align(
        pairs.sources, pairs.targets, source=pairs.source_language, target=pairs.target_language
    ):
        sys.stdout.write(" ".join(f"{i}-{j}" for i, j in links) + "\n")
