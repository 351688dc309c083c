"""Getting a translator's run ready: from the user's pairs to a vocabulary, a corpus and a plan."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import cast

from torch import nn

from zhuyi.errors import ZhuyiError
from zhuyi.models.config import ReadOptions, TrainOptions
from zhuyi.models.model import Model
from zhuyi.opening import open_model
from zhuyi.text.pairs import PAIRS_IN_A_PART, Data, Pairs, as_paths, read_pairs, stream_pairs
from zhuyi.text.vocabulary import Vocabulary
from zhuyi.training.corpus import MOST_DEV_PAIRS, encode, hold_out, sample
from zhuyi.training.migrations import find_initial_model
from zhuyi.training.plan import Plan
from zhuyi.training.run_folder import RunFolder
from zhuyi.training.starts import FromModel, FromScratch, Start
from zhuyi.training.team import Team
from zhuyi.training.token_cache import cached_corpus
from zhuyi.training.translation import TranslationTask


class TranslatorCourse:
    """Large data is never held whole. It is read once for a digest and a sample, and once more to be tokenised."""

    def __init__(
        self,
        data: Data,
        dev: Data | None,
        reading: ReadOptions,
        options: TrainOptions,
        team: Team,
        positions: nn.Module | None,
    ) -> None:
        self.options, self.team, self.positions = options, team, positions
        self.base = open_model(options.init, positions=positions) if options.init else None
        source = reading.source or (self.base.config.source if self.base else None)
        target = reading.target or (self.base.config.target if self.base else None)
        listed = data if as_paths(data) else cast(Data, list(cast(Iterable[object], data)))
        self._parts = partial(stream_pairs, listed, source, target, reading.columns, reading.encoding)
        digest, self.count, self._stride, examples = hashlib.sha256(), 0, 1, None
        for part in self._parts():
            digest.update(json.dumps([part.sources, part.targets]).encode())
            self.count += len(part)
            examples = part if examples is None else examples + part.select(range(0, len(part), self._stride))
            if len(examples) > 2 * PAIRS_IN_A_PART:
                examples, self._stride = examples.select(range(0, len(examples), 2)), 2 * self._stride
        assert examples is not None
        self.languages = {"source": examples.source_language, "target": examples.target_language}
        self.is_held_out = dev is None
        if dev is None:
            self.examples, self.dev = hold_out(examples, options.seed)
        else:
            self.examples, self.dev = (
                examples,
                read_pairs(dev, examples.source_language, examples.target_language, reading.columns, reading.encoding),
            )
            digest.update(json.dumps([self.dev.sources, self.dev.targets]).encode())
        self.digest = digest.hexdigest()

    def prepare(self, folder: RunFolder, stopped: Plan | None, scratch: Path) -> None:
        given = (self.examples, self.options, self.team.device, self.positions)
        self.learned_tokenizer: Vocabulary | None = None
        if self.base and self.options.init:
            base = find_initial_model(self.options.init, self.base, stopped) if stopped else self.base
            self.start: Start = FromModel(*given, base)
        else:
            self.start = start = FromScratch(*given)
            self.learned_tokenizer = start.tokenizer = self.team.by_leader(
                lambda: (
                    folder.saved_tokenizer(stopped) if stopped else start.learn_vocabulary(self.examples, self.count)
                )
            )
        encoding = (self.start.tokenizer, self.start.direction, self.start.max_length)
        if self._stride == 1:
            self.corpus, _ = encode(self.start.respell(self.examples), *encoding, "training")
        else:
            key = hashlib.sha256(self.digest.encode() + b"".join(self.start.tokenizer.files.values()))
            key.update(self.options.model_dump_json(include={"seed", "max_length", "fold_chinese"}).encode())
            parts = (encode(self.start.respell(part), *encoding, "training")[0] for part in self._training_parts())
            self.corpus = cached_corpus(scratch / key.hexdigest()[:16], parts, self.start.tokenizer)
        self.dev_corpus, self.dev = encode(self.start.respell(sample(self.dev, MOST_DEV_PAIRS)), *encoding, "dev")
        self.dev_share = self.dev_corpus.size / self.corpus.size

    def plan(self, epochs: float | None) -> Plan:
        return self.start.plan(epochs, self.corpus)

    def task(self, plan: Plan) -> TranslationTask:
        model = Model(plan.model, self.start.tokenizer, self.start.network(plan))
        return TranslationTask(model, plan, self.corpus, self.dev_corpus, self.dev)

    def describe(self, task: TranslationTask) -> str:
        config, weights = task.plan.model, sum(weight.numel() for weight in task.parameters())
        return (
            f"Data: {len(self.corpus):,} training pairs, {len(self.dev):,} "
            f"{'held out for dev' if self.is_held_out else 'dev pairs'}, "
            f"a vocabulary of {config.network.vocab_size:,} pieces.\n"
            f"Model: {config.family or config.network.arch}, width {config.network.width}, "
            f"{weights / 1e6:.1f}M weights, dropout {config.network.dropout}."
        )

    def _training_parts(self) -> Iterator[Pairs]:
        held, count = set(self.dev.sources if self.is_held_out else ()), 0
        for part in self._parts(keep_incomplete=True):  # What is left out was reported the first time.
            whole = [index for index, pair in enumerate(zip(part.sources, part.targets, strict=True)) if all(pair)]
            count += len(whole)
            if kept := part.select(index for index in whole if part.sources[index] not in held):
                yield kept
        if count != self.count:
            raise ZhuyiError(
                "Large data is read twice, and changed in between. Give a file that stays as it is, not a pipe."
            )
