"""Tracing one of our own translators, the imported families included."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial

import torch
from torch import Tensor, nn

from zhuyi.alignment.forced import force
from zhuyi.alignment.likeness import Likeness
from zhuyi.alignment.links import read_alignment
from zhuyi.alignment.words import readable_words
from zhuyi.attention.layers import Attention
from zhuyi.attention.recording import Record
from zhuyi.decoding.engine import Engine
from zhuyi.errors import ZhuyiError
from zhuyi.explaining.trace import (
    Group,
    Layer,
    LayerChoice,
    Overview,
    Passage,
    Trace,
    best_candidates,
    layer_filter,
    require_layers,
    require_length,
    short_name,
    token_labels,
)
from zhuyi.models.config import RecurrentConfig
from zhuyi.text.vocabulary import Direction, Vocabulary
from zhuyi.translating.job import Job
from zhuyi.translating.results import Pass


def trace_translation(job: Job, text: str, name: str, layers: LayerChoice = None) -> Trace:
    """Translate as usual, then run the model again over what it read and wrote, and record that."""
    wanted = layer_filter(layers)
    require_length(len(job.model.encode_sources([text])[0]))
    ((translation,),) = job.translate([text])
    if not ((passes := job.passes(text)) or translation.entries):
        raise ZhuyiError("There is nothing to explain: the text has no words for the model to translate.")
    spell, end = partial(_spell, job.model.tokenizer), job.model.tokenizer.marks.end
    pieces = {entry: token_labels([*each.tokens, end], spell) for each in passes for entry in each.entries}
    return Trace(
        short_name(name),
        text,
        translation.text,
        [_passage(job.engine, job.direction, each, wanted) for each in passes],
        [entry._asdict() | {"pieces": pieces.get(entry, [])} for entry in translation.entries],
    )


@torch.inference_mode()
def _passage(engine: Engine, direction: Direction, seen: Pass, wanted: Callable[[int], bool]) -> Passage:
    model = engine.model
    network, config, tokenizer = model.network, model.config.network, model.tokenizer
    source, target = (
        readable_words(model.encode_sources([seen.source])[0], tokenizer, seen.source),
        readable_words(seen.tokens, tokenizer),
    )
    mixed: dict[str, Tensor] = {}
    with ExitStack() as hooks:
        for name, module in network.named_modules():
            if name.endswith("attention.output"):
                hooks.enter_context(module.register_forward_hook(partial(_keep, mixed, name.removesuffix(".output"))))
        forced = force(model, direction, [(source.ids, target.ids)])
    scorers = {
        name.removesuffix(".attention"): each.score
        for name, each in network.named_modules()
        if isinstance(each, Attention)
    }
    layers = [_layer(name, record, scorers[name], mixed.get(name)) for name, record in forced.records.items()]

    heads, likeness = forced.cross_attention[0].float().cpu().numpy(), Likeness(engine, [(source, target)])
    links, best_head, _ = read_alignment(direction, heads, source, target, likeness)
    steps = (target.spelling.argmax(1) + len(direction.target_prefix)).tolist()
    spell, inputs = partial(_spell, tokenizer), forced.target.tokens[0].tolist()
    written = token_labels([*inputs[1:], tokenizer.marks.end], spell)
    recurrent = isinstance(config, RecurrentConfig)
    return Passage(
        source=token_labels(forced.source.tokens[0].tolist(), spell),
        target=["BOS", *written[:-1]],
        layers=require_layers(
            [layer for layer in layers if wanted(layer.number)], 1 + max(layer.number for layer in layers)
        ),
        following=written,
        candidates=best_candidates(network.logits(forced.states[0]), spell),
        overview=Overview(source=source.words, target=target.words, links=links, steps=steps),
        focus=("cross", *divmod(best_head, len(layers[-1].weights))),
        recurrence=("plain" if config.plain else "default") if isinstance(config, RecurrentConfig) else None,
        embeddings=network.embed(forced.target.tokens[0]) if recurrent else None,
    )


def _keep(outputs: dict[str, Tensor], name: str, _: nn.Module, __: object, output: Tensor) -> None:
    outputs[name] = output[0]


def _layer(name: str, record: Record, score: object, mixed: Tensor | None) -> Layer:
    stack, number, kind = name.split(".") if "." in name else ("decoder", "0", "cross_attention")
    group: Group = "cross" if kind == "cross_attention" else "encoder" if stack == "encoder" else "decoder"
    return Layer(
        group,
        int(number),
        record.weights[0],
        record.query[0],
        record.key[0],
        record.value[0],
        scale=record.query.shape[-1] ** -0.5 if score == "scaled" else 1.0,
        bias=None if record.bias is None else record.bias[0],
        scores=record.scores[0] if callable(score) else None,
        mask=None if record.mask is None else record.mask[0, 0],
        mixed=mixed,
    )


def _spell(tokenizer: Vocabulary, ids: Sequence[int]) -> str:
    if list(ids) == [tokenizer.marks.end]:
        return "EOS"
    return tokenizer.pieces(ids)[0] if ids[0] in tokenizer.marks.unwritable else tokenizer.decode([ids])[0]
