"""A network's twin, with kernels in the place of its slow parts."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import Any, NamedTuple

from torch import nn

from zhuyi.decoding.cpu.linear import Int8Linear
from zhuyi.decoding.cpu.logits import Output
from zhuyi.decoding.cpu.steps import advance
from zhuyi.decoding.cpu.transformer import FusedTransformer
from zhuyi.models.config import NetworkConfig, TransformerConfig
from zhuyi.models.model import TranslationNetwork
from zhuyi.models.transformer import Transformer
from zhuyi.models.unread import read_copy


class Twin(NamedTuple):
    network: Any
    output: Output
    advance: Callable[..., None] | None = None


def with_kernels(network: TranslationNetwork, config: NetworkConfig) -> Twin:
    """One that no fused form fits runs its own code, and shares the weights that no kernel takes."""
    if isinstance(network, Transformer) and isinstance(config, TransformerConfig) and FusedTransformer.fits(config):
        fused = FusedTransformer(network, config)
        return Twin(fused, fused.output, partial(advance, fused.decoder, fused.output))
    replaced: dict[int, Any] = {id(weight): weight for weight in network.parameters()}
    replaced |= {id(module): Int8Linear(module) for module in network.modules() if isinstance(module, nn.Linear)}
    twin = read_copy(deepcopy(network, replaced))
    return Twin(twin, Output.of(twin.output_weight, twin.output_bias))
