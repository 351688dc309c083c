"""The part of a run's plan that every kind of model has."""

import math
from typing import Literal, Self

import torch

from zhuyi.devices import has_fast_bfloat16, has_int8_kernels, has_matrix_units
from zhuyi.errors import ZhuyiError
from zhuyi.models.config import Schema, TrainOptions

Precision = Literal["float32", "bfloat16", "int8"]
Metrics = dict[str, float]
DEV_SCORES = {"dev_bleu": "BLEU", "dev_accuracy": "accuracy"}

_MOST_WARM_UP_STEPS = 200
_MOST_DEV_SCORES, _FEWEST_STEPS_BETWEEN_SCORES = 10, 50


class Schedule(Schema):
    """A plan holds everything that decides a run's result. It is made once, saved, and read again on resuming."""

    fine_tunes: bool = False
    steps: int
    steps_per_epoch: int
    batch_tokens: int
    learning_rate: float
    weight_decay: float
    label_smoothing: float
    precision: Precision
    seed: int

    def rate_at(self, step: int) -> float:
        """Up from zero for a short while, then down to zero in a straight line."""
        warm_up = min(_MOST_WARM_UP_STEPS, math.ceil(self.steps / 10))
        return self.learning_rate * min(step / warm_up, (self.steps + 1 - step) / (self.steps + 1 - warm_up))

    @property
    def dev_steps(self) -> frozenset[int]:
        """The steps after which the dev set is scored: evenly spread, and always the last."""
        most = _MOST_DEV_SCORES // 3 if self.fine_tunes else _MOST_DEV_SCORES  # Pretrained models are slow to score.
        count = min(most, math.ceil(self.steps / _FEWEST_STEPS_BETWEEN_SCORES))
        return frozenset(self.steps * number // count for number in range(1, count + 1))

    def lasting(self, steps: int) -> Self:
        return self.model_copy(update={"steps": steps})

    def autocast(self, device: torch.device) -> torch.autocast:
        return torch.autocast(device.type, torch.bfloat16, enabled=self.precision == "bfloat16")


def given_or(given: float | None, derived: float) -> float:
    return derived if given is None else given


def precision_for(options: TrainOptions, device: torch.device, suits_int8: bool = False) -> Precision:
    is_ours = options.arch != "classifier" and options.positions != "custom"
    if options.precision == "int8" and not (is_ours and has_int8_kernels(device)):
        raise ZhuyiError("--precision int8 is for translators with no custom module, on an x86 CPU with AVX2.")
    if options.precision != "auto":
        return options.precision
    if suits_int8 and has_int8_kernels(device) and not has_matrix_units(device):
        return "int8"
    return "bfloat16" if has_fast_bfloat16(device) else "float32"
