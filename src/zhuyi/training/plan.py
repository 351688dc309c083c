"""Deriving size, regularisation and length from the data and the device."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch

from zhuyi.models.config import ModelConfig, RecurrentConfig, TrainOptions, TransformerConfig, parse
from zhuyi.models.recurrent import RecurrentTranslator
from zhuyi.models.transformer import Transformer
from zhuyi.text.vocabulary import Vocabulary
from zhuyi.training.batches import Batches
from zhuyi.training.corpus import Corpus
from zhuyi.training.schedule import Schedule, given_or, precision_for
from zhuyi.training.splitting import halves_of, split_pieces

# Corpus sizes, in tokens, at which the next size of network starts to pay.
_MEDIUM_CORPUS, _LARGE_CORPUS = 50_000, 5_000_000
_FEWEST_STEPS, _MOST_EPOCHS = 300, 40
_MOST_FINE_TUNING_EPOCHS = 3
_NARROWEST_FOR_INT8 = 256  # Below, rounding takes as long as it saves.
_RATE_FOR_IMPORTED, _RATE_FOR_OUR_OWN = 0.002, 0.0001  # The first is relative to each weight's size.
_PATIENCE = {"cpu": 4_000_000, "mps": 12_000_000, "cuda": 500_000_000}  # Tokens.


class Plan(Schedule):
    model: ModelConfig
    piece_dropout: float = 0.0
    word_dropout: float = 0.0
    consistency: float = 0.0

    def batches(self, corpus: Corpus, tokenizer: Vocabulary | None = None) -> Batches:
        """Give `tokenizer` for batches to train on: with it, the sources' pieces are split at random."""
        network = self.model.network
        batches = Batches(corpus, self.batch_tokens, _packs(network.arch), self.seed, network.target_vocab_size)
        if not (tokenizer and self.piece_dropout):
            return batches
        split = partial(split_pieces, halves_of(tokenizer), self.piece_dropout, network.max_length)
        return replace(batches, respell=split)


def plan_from_scratch(
    options: TrainOptions, epochs: float | None, corpus: Corpus, vocab_size: int, device: torch.device, **model: object
) -> Plan:
    """`epochs` is None if no length was asked for. `model` holds further fields of `ModelConfig`."""
    fewest_steps = 1 if epochs else _FEWEST_STEPS
    epochs = epochs or _usual_epochs(corpus, device)
    is_recurrent = options.arch == "rnn"
    batch_tokens = options.batch_tokens or _batch_tokens(epochs * corpus.size / (2 if is_recurrent else 1), device)
    length = _length(options, epochs, fewest_steps, corpus, batch_tokens, options.arch)
    dropout = _dropout(options, corpus, length["steps"] / length["steps_per_epoch"])
    shared = {
        "vocab_size": vocab_size,
        "target_vocab_size": int(corpus.target.for_one_pass().max()) + 1,
        "max_length": options.max_length,
        "dropout": given_or(options.dropout, dropout),
    }
    size = _size(corpus, device)
    network = _recurrent(options, size, shared) if is_recurrent else _transformer(options, size, shared)
    model["length_ratio"] = round(len(corpus.target.tokens) / len(corpus.source.tokens), 3)
    model["longest_source"] = _longest_source(corpus, options.max_length)
    suits_int8 = not network.has_custom_parts and network.width >= _NARROWEST_FOR_INT8
    return Plan(
        model=parse(ModelConfig, {"network": network, **model}),
        learning_rate=options.learning_rate or round(0.08 / math.sqrt(network.width), 5),
        weight_decay=given_or(options.weight_decay, _weight_decay(length["steps"])),
        label_smoothing=given_or(options.label_smoothing, 0.1),
        piece_dropout=options.piece_dropout,
        word_dropout=options.word_dropout,
        consistency=options.consistency,
        precision=precision_for(options, device, suits_int8),
        **length,
    )


def plan_fine_tuning(
    options: TrainOptions, epochs: float | None, corpus: Corpus, model: ModelConfig, device: torch.device
) -> Plan:
    """A short run with small steps, so that a model learns a domain and keeps what it knew."""
    usual_epochs = min(_MOST_FINE_TUNING_EPOCHS, max(1, round(_PATIENCE[device.type] / 10 / corpus.size)))
    epochs = epochs or usual_epochs
    batch_tokens = options.batch_tokens or _batch_tokens(4 * epochs * corpus.size, device)
    network = model.network.model_copy(update={"dropout": given_or(options.dropout, 0.1)})
    longest_source = max(model.longest_source, _longest_source(corpus, network.max_length))
    return Plan(
        model=model.model_copy(update={"network": network, "longest_source": longest_source}),
        fine_tunes=True,
        learning_rate=options.learning_rate or (_RATE_FOR_IMPORTED if model.family else _RATE_FOR_OUR_OWN),
        weight_decay=given_or(options.weight_decay, 0),
        label_smoothing=given_or(options.label_smoothing, 0),
        piece_dropout=options.piece_dropout,
        word_dropout=options.word_dropout,
        consistency=options.consistency,
        precision=precision_for(options, device),
        **_length(options, epochs, 1, corpus, batch_tokens, network.arch),
    )


def _length(
    options: TrainOptions, epochs: float, fewest_steps: int, corpus: Corpus, batch_tokens: int, arch: str | None
) -> dict[str, Any]:
    steps_per_epoch = Batches(corpus, batch_tokens, _packs(arch), options.seed, 0).per_epoch
    steps = options.steps or max(math.ceil(epochs * steps_per_epoch), fewest_steps)
    return {"steps": steps, "steps_per_epoch": steps_per_epoch, "batch_tokens": batch_tokens, "seed": options.seed}


def _packs(arch: str | None) -> bool:
    return (RecurrentTranslator if arch == "rnn" else Transformer).packs_sentences


def _longest_source(corpus: Corpus, max_length: int) -> int:
    return min(max_length - 1, max(16, int(np.quantile(corpus.source.lengths, 0.999))))


def _usual_epochs(corpus: Corpus, device: torch.device) -> float:
    """As many as a device gets through while one waits, and at least one."""
    return min(_MOST_EPOCHS, max(1, round(_PATIENCE[device.type] / corpus.size)))


def _batch_tokens(tokens_in_run: float, device: torch.device) -> int:
    """Larger batches run faster, but a Transformer needs about a thousand updates, and a GRU twice that."""
    largest = 16_384 if device.type == "cuda" and tokens_in_run > 100_000_000 else 4096
    return min(largest, max(256, 2 ** math.floor(math.log2(tokens_in_run / 1000))))


def _weight_decay(steps: int) -> float:
    """Strong weight decay holds back learning by rote. A long run has more steps to apply it in, and needs less."""
    return round(min(0.35, max(0.1, 1000 / steps)), 2)


def _dropout(options: TrainOptions, corpus: Corpus, epochs: float) -> float:
    """The more often a network sees a small corpus, the more it learns by rote."""
    if corpus.size > _LARGE_CORPUS:
        return 0.1
    return round(min(0.3, max(0.1, epochs / 100) + (0.1 if options.arch == "rnn" else 0)), 2)


def _size(corpus: Corpus, device: torch.device) -> int:
    """0, 1 or 2. The largest networks would take a CPU days."""
    return (corpus.size > _MEDIUM_CORPUS) + (corpus.size > _LARGE_CORPUS and device.type == "cuda")


def _transformer(options: TrainOptions, size: int, shared: dict[str, float]) -> TransformerConfig:
    given = options.architecture_options()
    width, layers = given.get("width", (128, 256, 512)[size]), given.pop("layers", (2, 3, 6)[size])
    derived = {
        "width": width,
        "encoder_layers": layers,
        "decoder_layers": layers,
        "heads": math.gcd(width, max(4, width // 64)),
        "feed_forward": 4 * width,
    }
    return parse(TransformerConfig, shared | derived | given)


def _recurrent(options: TrainOptions, size: int, shared: dict[str, float]) -> RecurrentConfig:
    given = options.architecture_options()
    width = given.get("width", (256, 384, 1024)[size])
    derived = {"width": width, "embedding_width": min(width, (128, 256, 512)[size])}
    return parse(RecurrentConfig, shared | derived | given)
