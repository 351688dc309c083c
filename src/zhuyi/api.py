"""`zhuyi.load`, `zhuyi.train` and `zhuyi.explain`."""

import logging
import os
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch
from torch import nn

from zhuyi.catalog import resolve_model_name
from zhuyi.classifier import Classifier
from zhuyi.classifying.lexicon import Lexicons, listed
from zhuyi.classifying.model import ClassifierModel
from zhuyi.default_translator import DefaultTranslator
from zhuyi.devices import choose_device
from zhuyi.errors import UnsupportedModelError, ZhuyiError, needs_extra
from zhuyi.explaining.explanation import Explanation
from zhuyi.explaining.trace import LayerChoice
from zhuyi.messages import news_on_stderr
from zhuyi.models.config import LoadOptions, ReadOptions, TrainOptions, parse
from zhuyi.opening import is_classifier, open_model
from zhuyi.pretrained.names import full_id
from zhuyi.text.pairs import Data, FilePath
from zhuyi.translator import Translator


def load(
    model: FilePath | None = None,
    *,
    source: str | None = None,
    target: str | None = None,
    revision: str | None = None,
    device: str = "auto",
    precision: str = "auto",
    positions: nn.Module | None = None,
    lexicon: Lexicons = None,
) -> Any:
    """A `Translator` or a `Classifier`: from a directory, a Hugging Face id, a bundled model's name or "best".

    `source` and `target` set a translator's direction for every call that does not name its own.
    With no `model` they choose between the bundled zh-en and en-zh. Without them, each call's text chooses.
    `revision` is a branch, tag or commit of a Hugging Face repository.
    `positions` is for a translator that was trained with your own position module.
    A `lexicon` edits a classifier or, with no model, is one.
    """
    if lexicon is not None or is_classifier(model):
        reject_translator_options(source=source, target=target, revision=revision)
        return load_classifier(model, lexicon=lexicon, device=device)
    return load_translator(
        model, positions, source=source, target=target, revision=revision, device=device, precision=precision
    )


def reject_translator_options(**options: object) -> None:
    """Raise if any of `options`, which a classifier does not take, is not None."""
    if names := [name for name, value in options.items() if value is not None]:
        raise ZhuyiError(f"{', '.join(names)}: for translators only.")


def load_translator(
    model: FilePath | None,
    positions: nn.Module | None = None,
    *,
    source: str | None = None,
    target: str | None = None,
    revision: str | None = None,
    **loading: str,
) -> Translator:
    options = parse(LoadOptions, loading)
    device, is_auto = choose_device(options.device), options.precision == "auto"
    resolved_name = resolve_model_name(model, source=source, target=target, revision=revision)

    def open_translator(name: FilePath) -> Translator:
        opened = open_model(name, torch.float32 if is_auto else getattr(torch, options.precision), positions)
        if device != opened.device:
            opened.network.to(device)
        return Translator(opened, os.fspath(name), approximate=is_auto, source=source, target=target)

    if model is None and not (source or target):
        return DefaultTranslator(open_translator)
    return open_translator(resolved_name)


def load_classifier(
    model: FilePath | None, *, lexicon: Lexicons = None, encoding: str | None = None, device: str = "auto"
) -> Classifier:
    if model is None:
        return Classifier(lexicon=lexicon, encoding=encoding)
    if not is_classifier(model):
        raise ZhuyiError(f"'{model}' is not the folder of a classifier. Train one with --arch classifier.")
    opened = ClassifierModel.load(Path(model))
    opened.network.to(choose_device(device))
    return Classifier(opened, os.fspath(model), lexicon=lexicon, encoding=encoding)


def train(
    data: Data,
    output: FilePath,
    *,
    dev: Data | None = None,
    revision: str | None = None,
    progress: bool = True,
    **options: Any,
) -> Any:
    """Train a `Translator` or a `Classifier` into the folder `output`, or go on with a run that was stopped there.

    Args:
        data: A table, two line-aligned files, or a list of (source, target) or (text, label) pairs.
        dev: The same, to follow progress on. Left out, some of `data` is held out.
        revision: A branch, tag or commit of the Hugging Face repository that `init` names.
        progress: Whether to show progress on standard error.
        options: Those of `zhuyi train --help`, with `_` for `-`. `positions` may also be a module.

    Under `torchrun`, only the first process gets the model back.
    """
    from zhuyi.training.run import run_training

    positions = options.pop("positions") if isinstance(options.get("positions"), nn.Module) else None
    if options.get("init") is not None:
        options["init"] = os.fspath(options["init"])
    elif positions is not None:
        options["positions"] = "custom"
    if options.get("lexicon") is not None:
        options["lexicon"] = [
            each if isinstance(each, Mapping) else os.fspath(each) for each in listed(options["lexicon"])
        ]
    reading = parse(ReadOptions, {name: options.pop(name) for name in ReadOptions.model_fields if name in options})
    training = resolve_init(parse(TrainOptions, options), reading, revision)
    # A program that has set up logging itself gets the messages there.
    with news_on_stderr() if progress and not logging.getLogger("zhuyi").hasHandlers() else nullcontext():
        leads = run_training(data, Path(output), dev, reading, training, positions, progress)
    return load(Path(output), device=training.device, positions=positions) if leads else None


def resolve_init(options: TrainOptions, reading: ReadOptions, revision: str | None) -> TrainOptions:
    """Return `options` with `init` resolved. The revision becomes part of it, so a resumed run must repeat it."""
    if not options.init:
        if revision is not None:
            raise ZhuyiError("--revision needs --init.")
        return options
    name = resolve_model_name(options.init, source=reading.source, target=reading.target, revision=revision)
    return options.model_copy(update={"init": os.fspath(name)})


def explain(model: Any, tokenizer: Any, text: str, *, layers: LayerChoice = None, lang: str = "en") -> Explanation:
    """The attention of a live `transformers` model on `text`. Our own have `.explain`."""
    with needs_extra("hf"):
        from zhuyi.explaining.hugging_face import trace_pretrained
    return Explanation(trace_pretrained(model, tokenizer, text, layers), lang)


def explain_by_name(
    name: str | None, text: str, layers: LayerChoice, lang: str, loading: dict[str, Any], options: dict[str, Any]
) -> Explanation:
    """A translator runs in zhuyi. Any other model, and a T5 that is given no language, in `transformers`."""
    asks_for_translation = any(map((loading | options).get, ("source", "target", "glossary", "memory")))
    try:
        translator = load_translator(name, **loading)
        config = translator.model.config
        if config.family != "t5" or asks_for_translation or config.target:
            return translator.explain(text, layers=layers, lang=lang, **options)
    except UnsupportedModelError:
        if asks_for_translation:
            raise
    with needs_extra("hf"):
        from zhuyi.pretrained.any_model import load_pretrained
    resolved_name = resolve_model_name(name, revision=loading.get("revision"))
    model, tokenizer = load_pretrained(full_id(os.fspath(resolved_name)))
    return explain(model.to(choose_device(loading.get("device", "auto"))), tokenizer, text, layers=layers, lang=lang)
