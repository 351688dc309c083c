"""Cross-entropy with label smoothing, without ever holding a whole batch's logits."""

import math
from typing import Any

import torch
from jaxtyping import Float, Int
from torch import Tensor

from zhuyi.text.vocabulary import PAD

# Logits in a chunk: on a CPU they stay in its cache, and on a GPU they bound the memory.
_CPU_CHUNK, _GPU_CHUNK = 2**21, 2**27
_FEWEST_ROWS = 250  # Each chunk passes over all the weights, which fewer rows would not repay.


class Arithmetic:
    """The three costly parts of the loss, for one chunk of rows. Kernels can stand in for each."""

    def logits(self, inputs: Tensor, weight: Tensor) -> Tensor:
        return inputs @ weight.T

    def losses(
        self, logits: Float[Tensor, "passes tokens vocab"], labels: Tensor, smoothing: float, consistency: float
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Each token's plain loss and its smoothed one, and the logits' gradient. The logits are used up."""
        log_probabilities = logits.log_softmax(-1, dtype=torch.promote_types(logits.dtype, torch.float32))
        plain = -log_probabilities.gather(2, labels)
        smoothed = plain.lerp(-log_probabilities.mean(2, keepdim=True), smoothing)
        if len(logits) == 2:
            divergences, gradient = _with_consistency(log_probabilities, consistency)
            smoothed += consistency * divergences
        else:
            gradient = log_probabilities.exp_()
        gradient.sub_(smoothing / logits.shape[2]).scatter_add_(2, labels, torch.full_like(plain, smoothing - 1))
        return plain, smoothed, gradient

    def gradients(self, of_logits: Tensor, inputs: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
        """Of the inputs and of the weight."""
        return of_logits @ weight, of_logits.T @ inputs


def cross_entropy(
    states: Float[Tensor, "passes tokens width"],
    weight: Float[Tensor, "vocab width"],
    bias: Float[Tensor, " vocab"] | None,
    labels: Int[Tensor, " tokens"],
    smoothing: float,
    consistency: float = 0.0,
    arithmetic: Arithmetic | None = None,
) -> tuple[Tensor, Tensor]:
    """Two sums over the labels that are not padding, for the logits `states @ weight.T + bias`.

    The first is the smoothed loss, to train on. The second is the plain one, to report.
    For two passes with different dropout, the first also has `consistency` times both Kullback-Leibler
    divergences between them (R-Drop; Liang et al., 2021). The bias, which only Marian has, is not trained.
    """
    return _CrossEntropy.apply(states, weight, bias, labels, smoothing, consistency, arithmetic or Arithmetic())


class _CrossEntropy(torch.autograd.Function):
    """The gradient of the logits is probabilities - targets, so it is had while they are at hand."""

    @staticmethod
    def forward(
        ctx: Any,
        states: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        labels: Tensor,
        smoothing: float,
        consistency: float,
        arithmetic: Arithmetic,
    ) -> tuple[Tensor, Tensor]:
        (passes, count, width), real = states.shape, (labels != PAD).unsqueeze(1)
        states, labels = states * real, labels.clamp(min=0).view(1, -1, 1).expand(passes, -1, -1)
        exact = torch.promote_types(weight.dtype, torch.float32)
        states_grad, weight_grad = torch.empty_like(states), torch.zeros_like(weight, dtype=exact)
        plain, smoothed = weight_grad.new_empty(labels.shape), weight_grad.new_empty(labels.shape)
        most = max(_FEWEST_ROWS, (_CPU_CHUNK if states.is_cpu else _GPU_CHUNK) // len(weight)) // passes
        size = math.ceil(count / math.ceil(count / most)) if states.is_cpu else most
        for chunk in (slice(start, start + size) for start in range(0, count, size)):
            inputs = states[:, chunk].flatten(0, 1)
            logits = arithmetic.logits(inputs, weight).unflatten(0, (passes, -1))
            plain[:, chunk], smoothed[:, chunk], logits_grad = arithmetic.losses(
                logits if bias is None else logits + bias, labels[:, chunk], smoothing, consistency
            )
            if ctx.needs_input_grad[0]:
                of_inputs, of_weight = arithmetic.gradients(logits_grad.flatten(0, 1).to(logits.dtype), inputs, weight)
                states_grad[:, chunk] = of_inputs.view(passes, -1, width)
                weight_grad += of_weight
        ctx.save_for_backward(states_grad * real, weight_grad)
        reported = (plain * real).sum()
        ctx.mark_non_differentiable(reported)
        return (smoothed * real).sum(), reported

    @staticmethod
    def backward(ctx: Any, scale: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        states_grad, weight_grad = ctx.saved_tensors
        return states_grad * scale, weight_grad * scale, *[None] * 5


def _with_consistency(log_probabilities: Float[Tensor, "2 tokens vocab"], weight: float) -> tuple[Tensor, Tensor]:
    """Each pass's divergence from the other, and its probabilities plus `weight` times the gradient of both.

    For probabilities p and q, that gradient of p's logits is p (log p - log q - KL(p, q)) + p - q.
    """
    probabilities, gap = log_probabilities.exp(), log_probabilities[0] - log_probabilities[1]
    parts = torch.mul(probabilities, gap, out=log_probabilities)
    signs = 1 - 2 * torch.arange(2, device=gap.device).view(2, 1, 1)
    divergences = parts.sum(2, keepdim=True) * signs
    gradient = parts.mul_(weight * signs).addcmul_(probabilities, 1 + weight * (1 - divergences))
    for one, other in ((0, 1), (1, 0)):
        gradient[one].sub_(probabilities[other], alpha=weight)
    return divergences, gradient
