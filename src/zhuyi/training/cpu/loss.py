"""The loss's arithmetic: products in 8 bits, and a softmax that reads each row of logits from memory once."""

import numpy as np
import torch
from torch import Tensor

from zhuyi.training.loss import Arithmetic
from zhuyi.vectors.byte_product import Packed, packed_product, rough_product
from zhuyi.vectors.compiling import kernel
from zhuyi.vectors.elementwise import exp
from zhuyi.vectors.scanning import highest


class ByteArithmetic(Arithmetic):
    packed: tuple[Packed, Packed]
    """`weight` for the way forward and the way back, from `pack_weights`."""

    def __init__(self, weight: Tensor) -> None:
        self.weight = weight.detach()

    def logits(self, inputs: Tensor, weight: Tensor) -> Tensor:
        return packed_product(inputs, self.packed[0], len(weight))

    def losses(
        self, logits: Tensor, labels: Tensor, smoothing: float, consistency: float
    ) -> tuple[Tensor, Tensor, Tensor]:
        if len(logits) == 2:
            return super().losses(logits, labels, smoothing, consistency)
        found = _losses(logits[0].numpy(), labels.numpy().ravel(), smoothing)
        plain, smoothed = torch.from_numpy(found).view(2, *labels.shape)
        return plain, smoothed, logits

    def gradients(self, of_logits: Tensor, inputs: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
        return packed_product(of_logits, self.packed[1], weight.shape[1]), rough_product(of_logits.T, inputs)


@kernel
def _losses(logits: np.ndarray, labels: np.ndarray, smoothing: float) -> np.ndarray:
    """It turns the logits into their gradient."""
    found, vocab = np.empty((2, len(labels)), np.float32), logits.shape[1]
    for token, label in enumerate(labels):
        row = logits[token]
        peak, chosen, total, mean = highest(row), row[label], np.float32(0), np.float32(0)
        for index in range(vocab):
            mean += row[index]
            row[index] = exp(row[index] - peak)
            total += row[index]
        found[0, token] = peak + np.log(total) - chosen
        found[1, token] = found[0, token] + smoothing * (chosen - mean / vocab)
        per_total, even_share = np.float32(1) / total, np.float32(smoothing / vocab)
        for index in range(vocab):
            row[index] = row[index] * per_total - even_share
        row[label] -= 1 - smoothing
    return found
