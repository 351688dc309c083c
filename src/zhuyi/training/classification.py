"""Training a classifier: its batches, its loss and its dev score."""

from collections.abc import Iterator
from itertools import chain, count, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from zhuyi.classifying.model import ClassifierModel, Prepared
from zhuyi.classifying.network import ClassifierNetwork, Inputs
from zhuyi.models.config import ClassifierConfig
from zhuyi.training.optimizer import Optimizer
from zhuyi.training.schedule import Metrics, Schedule
from zhuyi.training.task import Task

_MOST_TEXTS = 32
_ENCODER_RATE_FACTOR = 0.25  # Times the rate, times each weight's size.


class ClassifierPlan(Schedule):
    model: ClassifierConfig


class Examples(NamedTuple):
    texts: Prepared
    labels: np.ndarray


def layouts(lengths: np.ndarray, batch_tokens: int, rng: np.random.Generator) -> list[list[int]]:
    """One epoch: texts of about the same length, as many as fit."""
    order, batches, start = np.argsort(-lengths * rng.uniform(1, 1.2, len(lengths)), kind="stable").tolist(), [], 0
    while start < len(order):
        size = int(np.clip(batch_tokens // lengths[order[start]], 1, min(_MOST_TEXTS, 1 + len(order) // 8)))
        batches.append(order[start : start + size])
        start += size
    return [batches[index] for index in rng.permutation(len(batches))]


class ClassificationTask(Task):
    network: ClassifierNetwork
    plan: ClassifierPlan

    def __init__(self, model: ClassifierModel, plan: ClassifierPlan, examples: Examples, dev: Examples) -> None:
        super().__init__()
        self.model, self.network, self.plan, self.examples, self.dev = model, model.network, plan, examples, dev

    def layouts(self, skip: int) -> Iterator[list[int]]:
        rngs = (np.random.default_rng([self.plan.seed, epoch]) for epoch in count())
        epochs = (layouts(self.examples.texts.lengths, self.plan.batch_tokens, rng) for rng in rngs)
        return islice(chain.from_iterable(epochs), skip, None)

    def size(self, layout: list[int]) -> int:
        return len(layout)

    def collate(self, layout: list[int], part: int = 0, parts: int = 1) -> tuple[Inputs, Tensor, float]:
        """A part with no text of its own takes one that does not count."""
        chosen = layout[part::parts] or layout[:1]
        inputs = self.model.inputs(self.examples.texts, chosen)
        return inputs, torch.from_numpy(self.examples.labels[chosen]).to(inputs.real.device), float(part < len(layout))

    def forward(self, batch: tuple[Inputs, Tensor, float]) -> tuple[Tensor, Tensor]:
        inputs, labels, counts = batch
        with self.plan.autocast(labels.device):
            logits = self.network(inputs, labels).float()
        smoothed = cross_entropy(logits, labels, reduction="sum", label_smoothing=self.plan.label_smoothing)
        return counts * smoothed, counts * cross_entropy(logits, labels, reduction="sum")

    def optimizer(self) -> Optimizer:
        return Optimizer(
            self.network,
            self.plan.weight_decay,
            pretrained=self.network.encoder,
            pretrained_factor=_ENCODER_RATE_FACTOR,
        )

    @torch.no_grad()
    def score(self) -> Metrics:
        texts, labels = self.dev
        batches = layouts(texts.lengths, self.plan.batch_tokens, np.random.default_rng(0))
        logits = torch.cat([self.network(self.model.inputs(texts, batch)) for batch in batches]).cpu()
        wanted = torch.from_numpy(labels[np.concatenate(batches)])
        return {
            "dev_loss": round(float(cross_entropy(logits, wanted)), 4),
            "dev_accuracy": round(100 * float((logits.argmax(1) == wanted).float().mean()), 2),
        }

    def save(self, folder: Path) -> None:
        self.model.save(folder)
