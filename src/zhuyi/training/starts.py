"""The two ways a run can start: from scratch, or from a model to fine-tune."""

import logging
from dataclasses import replace
from typing import Protocol

import torch
from torch import nn

from zhuyi.models.config import TrainOptions
from zhuyi.models.model import Model, TranslationNetwork, build_network, network_with
from zhuyi.text.languages import base_language, fold_chinese
from zhuyi.text.pairs import Pairs
from zhuyi.text.spans import SpanFinder
from zhuyi.text.stand_ins import Masked, has_words
from zhuyi.text.tokenizer import Tokenizer
from zhuyi.text.vocabulary import Direction, Vocabulary
from zhuyi.training.corpus import Corpus, learn_vocabulary, sample
from zhuyi.training.plan import Plan, plan_fine_tuning, plan_from_scratch

log = logging.getLogger(__name__)

_PAIRS_TO_JUDGE = 1000


class Start(Protocol):
    tokenizer: Vocabulary
    direction: Direction
    max_length: int

    def respell(self, pairs: Pairs) -> Pairs:
        """The pairs as the model will see such text when it translates."""

    def plan(self, epochs: float | None, corpus: Corpus) -> Plan: ...

    def network(self, plan: Plan) -> TranslationNetwork:
        """A network with the weights of step 0."""


class FromScratch:
    tokenizer: Vocabulary
    """To be set: a new one, or that of a stopped run."""

    def __init__(self, pairs: Pairs, options: TrainOptions, device: torch.device, positions: nn.Module | None) -> None:
        self.options, self.device, self.positions = options, device, positions
        self.direction = Direction(pairs.source_language, pairs.target_language)
        source, target = (base_language(code or "") for code in self.direction[:2])
        # With one spelling of each word, the same data teaches both scripts.
        is_from_chinese = source == "zh" and target not in ("zh", "ja")
        self.folds = is_from_chinese if options.fold_chinese is None else options.fold_chinese
        self.copies_spans = _copies_spans(pairs)
        self.max_length: int = options.max_length

    def learn_vocabulary(self, pairs: Pairs, count: int) -> Vocabulary:
        return learn_vocabulary(self.respell(pairs), count, self.options.vocab_size)

    def respell(self, pairs: Pairs) -> Pairs:
        return _folded(pairs) if self.folds else pairs

    def plan(self, epochs: float | None, corpus: Corpus) -> Plan:
        source, target, *_ = self.direction
        model = {"source": source, "target": target, "fold_chinese": self.folds, "copies_spans": self.copies_spans}
        return plan_from_scratch(self.options, epochs, corpus, len(self.tokenizer), self.device, **model)

    def network(self, plan: Plan) -> TranslationNetwork:
        torch.manual_seed(plan.seed)
        return build_network(plan.model.network, self.positions).to(self.device)


class FromModel:
    def __init__(
        self, pairs: Pairs, options: TrainOptions, device: torch.device, positions: nn.Module | None, model: Model
    ) -> None:
        self.options, self.device, self.positions, self.model = options, device, positions, model
        self.direction = model.tokenizer.direction(pairs.source_language, pairs.target_language, taught=True)
        self.config = model.config.model_copy(update={"source": self.direction.source, "target": self.direction.target})
        self.tokenizer, self.weights = model.tokenizer, model.network.state_dict()
        self.max_length = min(options.max_length, model.config.network.max_length)
        targets = self.respell(pairs).targets
        if isinstance(model.tokenizer, Tokenizer):
            self._make_writable(model.tokenizer, targets)
        elif unknown := [each for each in sorted(set().union(*targets)) if not model.can_write(each)]:
            log.warning(
                f"The model has no piece for these characters, so it cannot learn to write them: {' '.join(unknown)}"
            )

    def respell(self, pairs: Pairs) -> Pairs:
        """What the model cannot read becomes a stand-in on both sides, where the target copies it."""
        find_spans = SpanFinder(self.direction.source, self.direction.target, self.model.lacks)
        sources, targets = [], []
        for source, target in zip(pairs.sources, pairs.targets, strict=True):
            masked = Masked(source, find_spans(source) if self.config.copies_spans else [], self.direction.target)
            taught = masked.teach(target)
            sources.append(masked.text if taught else source)
            targets.append(taught or target)
        pairs = replace(pairs, sources=sources, targets=targets)
        return _folded(pairs) if self.config.fold_chinese else pairs

    def plan(self, epochs: float | None, corpus: Corpus) -> Plan:
        return plan_fine_tuning(self.options, epochs, corpus, self.config, self.device)

    def network(self, plan: Plan) -> TranslationNetwork:
        copies = {name: tensor.clone() for name, tensor in self.weights.items()}
        return network_with(copies, plan.model.network, self.positions).to(self.device)

    def _make_writable(self, tokenizer: Tokenizer, targets: list[str]) -> None:
        """Our models write only the pieces of their training targets. The new ones join those."""
        writable = set(range(self.config.network.target_vocab_size)).union(*tokenizer.encode(targets))
        self.tokenizer = tokenizer.with_first(writable)
        old_ids = tokenizer.ids(self.tokenizer.pieces(range(len(tokenizer))))
        self.weights["embedding.weight"] = self.weights["embedding.weight"][old_ids]
        network = self.config.network.model_copy(update={"target_vocab_size": len(writable)})
        self.config = self.config.model_copy(update={"network": network})


def _folded(pairs: Pairs) -> Pairs:
    return replace(pairs, sources=list(map(fold_chinese, pairs.sources)))


def _copies_spans(pairs: Pairs) -> bool:
    """False for a task such as reversing digits or reformatting dates, which protection would undo."""
    find_spans, examples = (
        SpanFinder(pairs.source_language, pairs.target_language, lambda _: False),
        sample(pairs, _PAIRS_TO_JUDGE),
    )
    changed = 0
    for source, target in zip(examples.sources, examples.targets, strict=True):
        masked = Masked(source, spans := find_spans(source), pairs.target_language)
        changed += bool(masked.lost(masked.teach(target) or target)) if has_words(source, spans) else source != target
    return 2 * changed < len(examples)
