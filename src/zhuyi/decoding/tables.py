"""A position scheme as tables, in which kernels look up what it would compute."""

from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor

from zhuyi.models.config import TransformerConfig


@torch.no_grad()
def position_table(scheme: Any, config: TransformerConfig, device: torch.device) -> Float[Tensor, "max_length width"]:
    """What it adds to the input."""
    return scheme(torch.zeros(config.max_length, config.width, device=device))


@torch.no_grad()
def bias_by_distance(
    scheme: Any, config: TransformerConfig, device: torch.device
) -> Float[Tensor, "heads distances"] | None:
    """What it adds to the scores. The middle column is for a key at the query's own place."""
    keys = torch.arange(2 * config.max_length + 1, device=device)
    bias = scheme.score_bias(keys[config.max_length, None], keys)
    return None if bias is None else bias[:, 0].contiguous()
