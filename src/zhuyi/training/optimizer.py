"""Muon for the hidden matrices and AdamW for the rest.

Muon (Jordan et al., 2024) replaces a matrix's update by the nearest orthogonal matrix, so that weak
directions are learned as fast as strong ones. PyTorch's own computes in bfloat16, which most CPUs
only emulate.
"""

import math
from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

_MOMENTUM = 0.95
_ADAM: dict[str, Any] = {"beta1": 0.9, "beta2": 0.98, "eps": 1e-8, "amsgrad": False, "maximize": False}
_SMALLEST_SIZE = 1e-3
_MAX_GRADIENT_NORM = 1.0

# Each row (a, b, c) maps every singular value s to as + bs³ + cs⁵. They are minimax fits, one after
# the other, that together take all of 0.006 ≤ s ≤ 1 to within 0.08 of 1.
_POLYNOMIALS = (
    (7.9235, -21.4795, 15.0937),
    (3.7837, -2.6907, 0.4960),
    (3.0517, -2.2065, 0.4496),
    (2.1255, -1.4709, 0.3763),
)


def orthogonalize(matrices: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
    """Bring the singular values of each of `[count, rows, columns]` near 1, with products alone."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalize(matrices.mT, dtype).mT
    x = (matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-20)).to(dtype)
    gram = x @ x.mT
    bound = gram.norm(dim=(1, 2), keepdim=True).clamp(min=1e-4)  # At least the largest s².
    x, gram = x.div_(bound.sqrt()), gram.div_(bound)
    # For a wide matrix, multiply the small factors together first and touch x once. In 16 bits that can blow up.
    wide = x.shape[2] > 1.5 * x.shape[1] and dtype == torch.float32
    product = None if wide else x
    for index, (a, b, c) in enumerate(_POLYNOMIALS):
        factor = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
        factor.diagonal(dim1=1, dim2=2).add_(a)
        product = factor if product is None else factor @ product
        if index + 1 < len(_POLYNOMIALS):
            gram = factor @ gram @ factor if wide else product @ product.mT
    assert product is not None
    return product @ x if wide else product


def orthogonalize_strips(matrices: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
    """Each strip along the longer side by itself: a quarter of the work, and as good a model in the end.

    A square matrix is attention's, and has a strip for each of its usual four heads.
    """
    _, rows, columns = matrices.shape
    if rows > columns:
        return orthogonalize_strips(matrices.mT, dtype).mT
    count = math.gcd(rows, 4 if rows == columns else 2)
    return orthogonalize(matrices.reshape(-1, rows // count, columns), dtype).reshape(matrices.shape)


class Optimizer:
    """All its memory is in `state`, by name, so a checkpoint is a plain table of tensors.

    Adam moves each weight of a `pretrained` part by steps in proportion to the size that the weight has.
    Pretrained families differ a hundredfold in that, and one rate then suits them all.
    """

    def __init__(
        self,
        network: nn.Module,
        weight_decay: float,
        *,
        muon: bool = False,
        adam_factor: float = 1.0,
        muon_dtype: torch.dtype = torch.float32,
        strips: bool = False,
        pretrained: nn.Module | None = None,
        pretrained_factor: float = 1.0,
    ) -> None:
        self.weight_decay, self.muon_dtype = weight_decay, muon_dtype
        self.orthogonalize = orthogonalize_strips if strips else orthogonalize
        self.parameters = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
        linear = {
            f"{name}.weight" for name, module in network.named_modules() if muon and isinstance(module, nn.Linear)
        }
        relative = set(map(id, pretrained.parameters())) if pretrained else set()
        self.matrices: dict[torch.Size, list[str]] = defaultdict(list)
        self.others: dict[tuple[float, bool], list[str]] = defaultdict(list)  # By rate factor, and whether they decay.
        for name, weight in self.parameters.items():
            if name in linear:
                self.matrices[weight.shape].append(name)
            else:
                factor = pretrained_factor * _size(weight) if id(weight) in relative else adam_factor
                self.others[factor, weight.dim() > 1].append(name)
        self.state = {f"mean.{name}": torch.zeros_like(weight) for name, weight in self.parameters.items()}
        self.state |= {
            f"square.{name}": torch.zeros_like(weight) for name, weight in self.parameters.items() if name not in linear
        }

    @torch.no_grad()
    def update(self, rate: Tensor, step: Tensor) -> None:
        """Move the weights against their `grad`, which is used up. `step` counts from 1.

        Both numbers are tensors, so that a captured graph can read new ones.
        """
        nn.utils.clip_grad_norm_(self.parameters.values(), _MAX_GRADIENT_NORM)
        for shape, names in self.matrices.items():
            # On a CPU, as many at a time as stay in the cores' caches.
            numbers = 2**16 if self.muon_dtype == torch.float32 else 2**18
            count = torch.get_num_threads() * math.ceil(numbers / shape.numel()) if rate.is_cpu else len(names)
            for start in range(0, len(names), count):
                self._muon(rate, *self._tensors(names[start : start + count], "mean"))
        for (factor, decays), names in self.others.items():
            weights, gradients, means, squares = self._tensors(names, "mean", "square")
            # The kernel behind `torch.optim.AdamW(fused=True)`, whose import takes a second.
            torch._fused_adamw_(
                weights,
                gradients,
                means,
                squares,
                [],
                [step] * len(names),
                lr=rate * factor,
                weight_decay=self.weight_decay * decays,
                **_ADAM,
            )

    def _tensors(self, names: list[str], *kinds: str) -> list[list[Tensor]]:
        weights: list[Tensor] = [self.parameters[name] for name in names]
        gradients = [torch.zeros_like(weight) if weight.grad is None else weight.grad for weight in weights]
        return [weights, gradients, *([self.state[f"{kind}.{name}"] for name in names] for kind in kinds)]

    def _muon(self, rate: Tensor, weights: list[Tensor], gradients: list[Tensor], means: list[Tensor]) -> None:
        torch._foreach_lerp_(means, gradients, 1 - _MOMENTUM)
        torch._foreach_lerp_(gradients, means, _MOMENTUM)  # A look ahead.
        directions = self.orthogonalize(torch.stack(gradients), self.muon_dtype).contiguous().float()
        torch._foreach_mul_(weights, 1 - rate * self.weight_decay)
        # This scale makes the update about as large as Adam's, whatever the shape.
        torch._foreach_sub_(weights, list(directions.mul_(rate * (0.2 * math.sqrt(max(weights[0].shape))))))


def _size(weight: Tensor) -> float:
    return max(_SMALLEST_SIZE, float(weight.detach().norm()) / math.sqrt(weight.numel()))
