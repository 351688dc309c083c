"""All the layers of an encoder or a decoder as one kernel, on just the tokens that count."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from zhuyi.decoding.cpu.linear import Matrix, by_input, pack, pack_layers, product, product_of_relu
from zhuyi.decoding.tables import bias_by_distance, position_table
from zhuyi.models.config import TransformerConfig
from zhuyi.models.transformer import Transformer
from zhuyi.models.unread import read_copy
from zhuyi.vectors.attention import Sight, attend
from zhuyi.vectors.building import PANEL
from zhuyi.vectors.compiling import kernel
from zhuyi.vectors.elementwise import ACTIVATIONS, RELU, activate, normalize
from zhuyi.vectors.lanes import add_scaled, copy

OWN, OWN_OUTPUT, QUERY, SOURCE, CROSS_OUTPUT, EXPAND, CONTRACT = range(7)


class Stack(NamedTuple):
    """The weights as plain arrays. The matrices' and the norms' first dimension is the layer."""

    embedding: np.ndarray  # As `lanes` reads float16.
    positions: np.ndarray
    score_bias: np.ndarray
    matrices: tuple[Matrix, ...]
    contract_by_input: np.ndarray
    norms: np.ndarray
    last_norm: np.ndarray
    heads: int
    embedding_scale: float
    score_scale: float
    output_scale: float
    epsilon: float
    centres: bool
    norm_first: bool
    activation: int
    gated: bool
    noted: np.ndarray  # [layers, tokens, heads, keys]: if it has room, the cross-attention's weights go here.


@torch.no_grad()
def stack_of(network: Transformer, config: TransformerConfig, embedding: Tensor, is_decoder: bool) -> Stack:
    layers: Any = network.decoder if is_decoder else network.encoder
    scheme = read_copy(network.target_positions if is_decoder else network.source_positions)
    unused, is_sparse = pack(torch.zeros(PANEL, 2), None), config.activation == "relu"

    def matrices_of(layer: Any) -> list[Matrix]:
        own, ahead = layer.self_attention, layer.feed_forward
        groups = [
            (own.query, own.key, own.value),
            (own.output,),
            (),
            (),
            (),
            (ahead.expand, ahead.gated),
            (ahead.output,),
        ]
        if is_decoder:
            cross = layer.cross_attention
            groups[QUERY : CROSS_OUTPUT + 1] = (cross.query,), (cross.key, cross.value), (cross.output,)
        return [pack_layers(*filter(None, group)) if group else unused for group in groups]

    def gain_and_shift(norm: nn.Module) -> np.ndarray:
        return np.stack(
            [getattr(norm, name, torch.zeros(config.width)).detach().numpy() for name in ("weight", "bias")]
        )

    by_kind = list(zip(*map(matrices_of, layers), strict=True))
    bias = bias_by_distance(scheme, config, embedding.device)
    return Stack(
        embedding=embedding.numpy().view(np.int16),
        positions=position_table(scheme, config, embedding.device).numpy(),
        score_bias=np.zeros((0, 0), np.float32) if bias is None else bias.numpy(),
        matrices=tuple(tuple(map(np.stack, zip(*kind, strict=True))) for kind in by_kind),  # type: ignore[misc]
        contract_by_input=np.stack([by_input(each if is_sparse else unused) for each in by_kind[CONTRACT]]),
        norms=np.array([[gain_and_shift(residual.norm) for residual in layer.residuals] for layer in layers]),
        last_norm=gain_and_shift(network.decoder_norm if is_decoder else network.encoder_norm),
        heads=config.heads,
        embedding_scale=float(network.embedding_scale),
        score_scale=config.score_scale,
        output_scale=network.output_scale if is_decoder else 1.0,
        epsilon=config.norm_epsilon,
        centres=config.norm == "layer",
        norm_first=config.norm_first,
        activation=ACTIVATIONS.index(config.activation),
        gated=config.gated,
        noted=np.zeros((len(layers), 0, 0, 0), np.float32),
    )


@kernel
def run_layers(
    stack: Stack,
    tokens: np.ndarray,
    places: np.ndarray,
    stored: np.ndarray,
    first_slot: int,
    sight: Sight,
    source: np.ndarray,
    source_sight: Sight,
) -> np.ndarray:
    """The last state of each token. Its keys and values go to `stored[layers, slots]`, from `first_slot` on."""
    _, sublayers, _, width = stack.norms.shape
    x = np.empty((len(tokens), width), np.float32)
    for row in range(len(x)):
        copy(x, row * width, stack.positions, places[row] * width, width)
        add_scaled(x, row * width, stack.embedding, tokens[row] * width, width, stack.embedding_scale)
    shape = stack.heads, stored.shape[2] // 2 // stack.heads
    scale, bias, matrices = stack.score_scale, stack.score_bias, stack.matrices

    for layer in range(len(stack.norms)):
        noted = stack.noted[layer]
        for sublayer in range(sublayers):
            norm = stack.norms[layer, sublayer]
            inputs = normalize(x, norm[0], norm[1], stack.epsilon, stack.centres) if stack.norm_first else x
            if sublayer == 0:
                projected, table = product(inputs, _of(matrices[OWN], layer)), stored[layer]
                store(table, first_slot, projected)
                found = attend(projected, places, table, table, sight, shape, scale, bias, noted[:0])
                added = product(found, _of(matrices[OWN_OUTPUT], layer))
            elif sublayer < sublayers - 1:
                queries, table = product(inputs, _of(matrices[QUERY], layer)), source[layer]
                found = attend(queries, places, table, table, source_sight, shape, scale, bias[:0], noted)
                added = product(found, _of(matrices[CROSS_OUTPUT], layer))
            else:
                hidden, contract = product(inputs, _of(matrices[EXPAND], layer)), _of(matrices[CONTRACT], layer)
                if stack.activation == RELU and not stack.gated:
                    added = product_of_relu(hidden, contract, stack.contract_by_input[layer])
                else:
                    added = product(_activated(hidden, stack.activation, stack.gated), contract)
            add_scaled(x, 0, added, 0, x.size, 1)
            if not stack.norm_first:
                x = normalize(x, norm[0], norm[1], stack.epsilon, stack.centres)

    if stack.norm_first:
        x = normalize(x, stack.last_norm[0], stack.last_norm[1], stack.epsilon, stack.centres)
    add_scaled(x, 0, x, 0, x.size, stack.output_scale - 1)
    return x


@kernel
def store(stored: np.ndarray, first_slot: int, projected: np.ndarray) -> None:
    """Put the key and the value that end each row of `projected` into `[slots, key and value]`.

    They are kept as float16: fetching them takes longer than the arithmetic.
    """
    width = stored.shape[1]
    for row in range(len(projected)):
        copy(stored, (first_slot + row) * width, projected, (row + 1) * projected.shape[1] - width, width)


@kernel
def _of(stacked: Matrix, layer: int) -> Matrix:
    return stacked[0][layer], stacked[1][layer], stacked[2][layer]


@kernel
def _activated(expanded: np.ndarray, activation: int, gated: bool) -> np.ndarray:
    if not gated:
        activate(expanded.reshape(-1), activation)
        return expanded
    width = expanded.shape[1] // 2
    hidden = np.empty((len(expanded), width), np.float32)
    for row in range(len(expanded)):
        gates, linear = expanded[row, :width], expanded[row, width:]
        activate(gates, activation)
        for column in range(width):
            hidden[row, column] = gates[column] * linear[column]
    return hidden
