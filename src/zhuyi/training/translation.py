"""Training a translator: its batches, its loss and its dev score."""

from collections.abc import Iterator
from contextlib import nullcontext
from copy import copy, deepcopy
from pathlib import Path

import torch
from torch import Tensor, nn

from zhuyi.decoding.batching import search_all
from zhuyi.decoding.engine import Engine
from zhuyi.devices import has_fast_bfloat16, has_int8_kernels, has_triton
from zhuyi.models.config import SearchOptions
from zhuyi.models.folder import save_model
from zhuyi.models.model import Model, TranslationNetwork
from zhuyi.models.network import Dropout, Rows
from zhuyi.text.pairs import Pairs
from zhuyi.text.scoring import bleu_metric
from zhuyi.text.vocabulary import PAD
from zhuyi.training.batches import Batch
from zhuyi.training.corpus import Corpus
from zhuyi.training.loss import Arithmetic, cross_entropy
from zhuyi.training.optimizer import Optimizer
from zhuyi.training.packing import Layout, with_common_shape
from zhuyi.training.plan import Plan
from zhuyi.training.schedule import Metrics
from zhuyi.training.task import Task

# A rare piece is seen only a few times in a run, so its vector has to move further each time.
_ADAM_RATE_FACTOR = 1.6
# Each working copy makes a whole gradient, and waits for the others to run its Python.
_MOST_COPIES, _FEWEST_TOKENS_FOR_A_CORE, _MOST_WEIGHTS_TO_COPY = 8, 256, 80_000_000


class TranslationTask(Task):
    network: TranslationNetwork
    plan: Plan

    def __init__(self, model: Model, plan: Plan, corpus: Corpus, dev: Corpus, dev_pairs: Pairs) -> None:
        super().__init__()
        self.model, self.network, self.plan = model, model.network, plan
        self.batches, self.dev, self.dev_pairs = plan.batches(corpus, model.tokenizer), dev, dev_pairs
        self.can_replay = not plan.model.network.has_custom_parts  # They may read values back.
        self.generator: torch.Generator | None = None
        self.arithmetic = Arithmetic()
        self._has_kernels = plan.precision == "int8" and has_int8_kernels(self.network.device)

    def layouts(self, skip: int) -> Iterator[Layout]:
        return self.batches.stream(skip)

    def size(self, layout: Layout) -> int:
        return int(layout.corpus.target.lengths[[pair for row in layout.rows for pair in row]].sum())

    def collate(self, layout: Layout, part: int = 0, parts: int = 1) -> Batch:
        layout, device = layout._replace(rows=layout.rows[part::parts] or [[]]), self.network.device
        is_replayed = device.type == "cuda" and not self.batches.packed
        return self.batches.collate(with_common_shape(layout) if is_replayed else layout, device)

    def working_copies(self) -> list[Task]:
        """One for each core of a CPU, in the plan's number format."""
        plan, device = self.plan, self.network.device
        if plan.model.network.has_custom_parts:  # They may have state and types of their own.
            return [self]
        count = min(torch.get_num_threads(), _MOST_COPIES, max(1, plan.batch_tokens // _FEWEST_TOKENS_FOR_A_CORE))
        is_small = sum(weight.numel() for weight in self.parameters()) <= _MOST_WEIGHTS_TO_COPY
        return [self._working_copy() for _ in range(count if device.type == "cpu" and is_small else 1)]

    def _working_copy(self) -> TranslationTask:
        twin, dtype = copy(self), torch.bfloat16 if self.plan.precision == "bfloat16" else torch.float32
        parts: dict[int, object] = {id(each): nn.Parameter(each.detach().to(dtype)) for each in self.parameters()}
        twin._modules = {"network": deepcopy(self.network, parts)}
        if self.network.device.type == "cuda":  # Seeding all generators at each step is slow.
            twin.generator = torch.cuda.default_generators[self.network.device.index]
            if has_triton():
                from zhuyi.training.gpu.loss import TritonArithmetic

                twin.arithmetic = TritonArithmetic()
        if self.network.device.type == "cpu":
            twin.generator = torch.Generator()
            for module in twin.modules():
                if isinstance(module, Dropout):
                    module.generator = twin.generator
        if self._has_kernels:
            from zhuyi.training.cpu.layers import put_kernels_in
            from zhuyi.training.cpu.loss import ByteArithmetic

            twin.arithmetic = ByteArithmetic(twin.network.output_weight)
            put_kernels_in(twin.network)
        return twin

    @torch.no_grad()
    def refresh(self, copies: list[Task]) -> None:
        """In any format but bfloat16 they share the weights' memory."""
        if self._has_kernels:
            from zhuyi.training.cpu.layers import pack_weights

            pack_weights([[twin.arithmetic, *twin.network.modules()] for twin in copies])
        for twin in copies if self.plan.precision == "bfloat16" and copies != [self] else ():
            torch._foreach_copy_(list(twin.parameters()), list(self.parameters()))

    def seed(self, seed: int) -> None:
        (self.generator or torch).manual_seed(seed)

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        network, plan, (source, target, labels) = self.network, self.plan, batch
        passes = 2 if plan.consistency and self.training else 1
        if passes == 2:
            source, target = (Rows(*(each.repeat(2, 1) for each in rows)) for rows in (source, target))
        if plan.word_dropout and self.training:
            # A decoder that cannot rely on the words so far has to read the source.
            draws = torch.rand(target.tokens.shape, device=network.device, generator=self.generator)
            hidden = (draws < plan.word_dropout) & (target.position > 0)
            target = target._replace(tokens=target.tokens.masked_fill(hidden, PAD))
        with plan.autocast(network.device) if network.output_weight.dtype == torch.float32 else nullcontext():
            states, output = network(source, target).flatten(0, 1), (network.output_weight, network.output_bias)
            smoothed, plain = cross_entropy(
                states.unflatten(0, (passes, -1)),
                *output,
                labels.flatten(),
                plan.label_smoothing,
                plan.consistency,
                self.arithmetic,
            )
        return smoothed / passes, plain / passes

    def optimizer(self) -> Optimizer:
        if self.plan.model.family:
            return Optimizer(self.network, self.plan.weight_decay, pretrained=self.network)
        return Optimizer(
            self.network,
            self.plan.weight_decay,
            muon=True,
            adam_factor=_ADAM_RATE_FACTOR,
            muon_dtype=self._muon_dtype(),
            strips=self.plan.precision == "int8" and self.plan.model.network.arch == "transformer",
        )

    def _muon_dtype(self) -> torch.dtype:
        device = self.network.device
        if self.plan.precision == "float32":
            return torch.float32
        if device.type == "cuda":
            return torch.float16
        return torch.bfloat16 if has_fast_bfloat16(device) else torch.float32

    @torch.no_grad()
    def score(self) -> Metrics:
        model, dev = self.model, self.dev
        loss = sum(self(self.collate(layout))[1] for layout in self.plan.batches(dev).layouts(0))
        sources, prefix = [dev.source[index] for index in range(len(dev))], model.direction(None, None).target_prefix
        engine = Engine(model, approximate=self._has_kernels)
        best = [found[0].tokens for found in search_all(engine, sources, SearchOptions(beam=1), prefix)]
        bleu = bleu_metric(self.dev_pairs.targets, self.dev_pairs.target_language)
        return {
            "dev_loss": round(float(loss) / len(dev.target.tokens), 4),
            "dev_bleu": round(bleu.corpus_score(model.tokenizer.decode(best), None).score, 2),
        }

    def save(self, folder: Path) -> None:
        save_model(self.model, folder)
