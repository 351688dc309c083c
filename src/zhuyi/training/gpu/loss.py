"""The cross-entropy and its gradient in one kernel, which reads the logits twice and overwrites them once."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from zhuyi.training.loss import Arithmetic

_ROW_ALIGNMENT = 16  # cuBLAS uses its fast kernels only where the row stride is aligned.
_BLOCK_SIZE = 2048


class TritonArithmetic(Arithmetic):
    def logits(self, inputs: Tensor, weight: Tensor) -> Tensor:
        row_stride = triton.cdiv(len(weight), _ROW_ALIGNMENT) * _ROW_ALIGNMENT
        return torch.mm(inputs, weight.T, out=inputs.new_empty(len(inputs), row_stride)[:, : len(weight)])

    def losses(
        self, logits: Tensor, labels: Tensor, smoothing: float, consistency: float
    ) -> tuple[Tensor, Tensor, Tensor]:
        pass_count, token_count, vocab_size = logits.shape
        plain, smoothed = logits.new_empty(2, pass_count, token_count, 1, dtype=torch.float32)
        _compute_losses[(token_count,)](
            logits,
            labels[0].contiguous(),
            plain,
            smoothed,
            smoothing,
            consistency,
            token_count,
            logits.stride(1),
            vocab_size,
            pass_count,
            _BLOCK_SIZE,
        )
        return plain, smoothed, logits


@triton.jit(do_not_specialize=["token_count"])
def _compute_losses(
    logits: tl.tensor,
    labels: tl.tensor,
    plain: tl.tensor,
    smoothed: tl.tensor,
    smoothing: tl.tensor,
    consistency: tl.tensor,
    token_count: tl.tensor,
    row_stride: tl.constexpr,
    vocab_size: tl.constexpr,
    pass_count: tl.constexpr,
    block_size: tl.constexpr,
) -> None:
    """One program a token. `loss._with_consistency` derives the R-Drop terms; with one pass they are absent."""
    token = tl.program_id(0).to(tl.int64)
    label = tl.load(labels + token)
    other_token = token + token_count * (pass_count - 1)
    first_row = logits + token * row_stride
    second_row = logits + other_token * row_stride

    first_log_sum, first_mean, first_gap = _reduce_row(first_row, second_row, vocab_size, pass_count, block_size)
    first_loss = first_log_sum - tl.load(first_row + label).to(tl.float32)
    first_smoothed = first_loss + smoothing * (first_log_sum - first_mean - first_loss)
    if pass_count == 2:
        second_log_sum, second_mean, second_gap = _reduce_row(second_row, first_row, vocab_size, 2, block_size)
        first_divergence = first_gap - first_log_sum + second_log_sum
        second_divergence = second_gap - second_log_sum + first_log_sum
        first_smoothed += consistency * first_divergence
        second_loss = second_log_sum - tl.load(second_row + label).to(tl.float32)
        second_smoothed = second_loss + smoothing * (second_log_sum - second_mean - second_loss)
        tl.store(plain + other_token, second_loss)
        tl.store(smoothed + other_token, second_smoothed + consistency * second_divergence)
    tl.store(plain + token, first_loss)
    tl.store(smoothed + token, first_smoothed)
    tl.debug_barrier()  # Every thread has read the label's logit before one overwrites it.

    for start in range(0, vocab_size, block_size):
        column = start + tl.arange(0, block_size)
        is_valid = column < vocab_size
        target = smoothing / vocab_size + tl.where(column == label, 1 - smoothing, 0.0)
        log_p = tl.load(first_row + column, is_valid, 0.0).to(tl.float32) - first_log_sum
        p = tl.exp(log_p)
        gradient = p - target
        if pass_count == 2:
            log_q = tl.load(second_row + column, is_valid, 0.0).to(tl.float32) - second_log_sum
            q = tl.exp(log_q)
            gradient += consistency * (p * (log_p - log_q - first_divergence) + p - q)
            second_gradient = q - target + consistency * (q * (log_q - log_p - second_divergence) + q - p)
            tl.store(second_row + column, second_gradient, is_valid)
        tl.store(first_row + column, gradient, is_valid)


@triton.jit
def _reduce_row(
    row: tl.tensor, other_row: tl.tensor, vocab_size: tl.constexpr, pass_count: tl.constexpr, block_size: tl.constexpr
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """Return logsumexp(row), mean(row) and the expectation of row - other_row under softmax(row).

    The softmax is computed online (Milakov and Gimelshein, 2018), relative to the largest logit so far.
    """
    maximum = tl.full((), -1e30, tl.float32)
    exp_sums = tl.zeros((block_size,), tl.float32)
    sums = tl.zeros((block_size,), tl.float32)
    gaps = tl.zeros((block_size,), tl.float32)
    for start in range(0, vocab_size, block_size):
        column = start + tl.arange(0, block_size)
        is_valid = column < vocab_size
        values = tl.load(row + column, is_valid, 0.0).to(tl.float32)
        masked = tl.where(is_valid, values, -float("inf"))
        new_maximum = tl.maximum(maximum, tl.max(masked))
        rescale = tl.exp(maximum - new_maximum)
        exps = tl.exp(masked - new_maximum)
        maximum = new_maximum
        exp_sums = exp_sums * rescale + exps
        sums += values
        if pass_count == 2:
            gaps = gaps * rescale + exps * (values - tl.load(other_row + column, is_valid, 0.0).to(tl.float32))
    exp_sum = tl.sum(exp_sums)
    return maximum + tl.log(exp_sum), tl.sum(sums) / vocab_size, tl.sum(gaps) / exp_sum
