"""Our Transformer, described in CTranslate2's terms."""

from typing import Any

import numpy as np
import torch
from ctranslate2 import specs
from torch import Tensor, nn

from zhuyi.attention.layers import CrossAttention, SelfAttention
from zhuyi.attention.positions import RelativePositions
from zhuyi.errors import ZhuyiError
from zhuyi.models.config import TransformerConfig
from zhuyi.models.model import Model
from zhuyi.models.transformer import Transformer

_ACTIVATIONS = {"relu": "RELU", "gelu": "GELU", "gelu_tanh": "GELUTanh", "silu": "SWISH"}
_NEVER = -1e4  # A bias that rules a piece out, and still fits float16.


@torch.no_grad()
def build_spec(model: Model) -> Any:
    config, network, marks = model.config.network, model.network, model.tokenizer.marks
    if not (isinstance(config, TransformerConfig) and isinstance(network, Transformer)):
        raise ZhuyiError("CTranslate2 holds Transformers only, and this model is recurrent.")
    if config.positions == "custom":
        raise ZhuyiError("CTranslate2 cannot hold a position module of your own.")
    shared = {
        "num_heads": config.heads,
        "pre_norm": config.norm_first,
        "activation": specs.Activation[_ACTIVATIONS[config.activation]],
        "ffn_glu": config.gated,
        "rms_norm": config.norm == "rms",
        "relative_attention_bias": config.positions == "relative",
        **({"rotary_dim": 0, "rotary_base": config.position_base} if config.positions == "rotary" else {}),
    }
    encoder = specs.TransformerEncoderSpec(config.encoder_layers, **shared)
    decoder = specs.TransformerDecoderSpec(config.decoder_layers, **shared)
    _set_stack(encoder, network.encoder, network.encoder_norm, network.source_positions, network, config)
    _set_stack(decoder, network.decoder, network.decoder_norm, network.target_positions, network, config)

    encoder.embeddings[0].weight = _array(network.embedding.weight)
    decoder.embeddings.weight = _array(network.embedding.weight[: config.target_vocab_size])
    decoder.projection.weight = _array(network.output_weight)
    bias = (
        np.zeros(config.target_vocab_size, np.float32) if network.output_bias is None else _array(network.output_bias)
    )
    # A language's code stays writable: CTranslate2 scores it when it is given as the target prefix.
    languages = getattr(model.tokenizer, "language_ids", {}).values()
    bias[sorted(set(marks.unwritable) - set(languages))] = _NEVER
    decoder.projection.bias = bias
    if config.scale_output:
        decoder.scale_outputs = network.output_scale

    spec, pieces = specs.TransformerSpec(encoder, decoder), model.tokenizer.pieces(range(config.vocab_size))
    spec.register_source_vocabulary(pieces)
    spec.register_target_vocabulary(pieces[: config.target_vocab_size])
    spec.config.decoder_start_token = spec.config.bos_token = pieces[marks.start]
    spec.config.eos_token, spec.config.unk_token = pieces[marks.end], pieces[marks.unknown]
    spec.config.layer_norm_epsilon = config.norm_epsilon
    # Hugging Face's tokenizers add the end mark themselves. SentencePiece does not.
    spec.config.add_source_eos = model.config.family is None
    return spec


def _set_stack(
    spec: Any,
    layers: nn.ModuleList,
    norm: nn.Module,
    positions: nn.Module,
    network: Transformer,
    config: TransformerConfig,
) -> None:
    spec.scale_embeddings = network.embedding_scale if config.scale_embedding else False
    if config.norm_first:
        _set_norm(spec.layer_norm, norm)
    if hasattr(spec, "position_encodings"):
        # CTranslate2's own sinusoids are not the textbook's, so it gets a table, if only of zeros.
        spec.position_encodings.encodings = _array(
            positions(torch.zeros(config.max_length, config.width, device=network.device))
        )
    layer: Any
    for layer_spec, layer in zip(spec.layer, layers, strict=True):
        parts = [
            layer_spec.self_attention,
            *([layer_spec.attention] if hasattr(layer, "cross_attention") else []),
            layer_spec.ffn,
        ]
        for part, residual in zip(parts, layer.residuals, strict=True):
            _set_norm(part.layer_norm, residual.norm)
        _set_heads(layer_spec.self_attention, layer.self_attention, config)
        if hasattr(layer, "cross_attention"):
            _set_heads(layer_spec.attention, layer.cross_attention, config)
        if isinstance(positions, RelativePositions):
            layer_spec.self_attention.relative_attention_bias = _array(positions.table.weight)
            layer_spec.self_attention.relative_attention_max_distance = np.int32(positions.max_distance)
        _set_linear(layer_spec.ffn.linear_0, layer.feed_forward.expand)
        _set_linear(layer_spec.ffn.linear_1, layer.feed_forward.output)
        if config.gated:
            _set_linear(layer_spec.ffn.linear_0_noact, layer.feed_forward.gated)


def _set_heads(spec: Any, heads: SelfAttention | CrossAttention, config: TransformerConfig) -> None:
    """CTranslate2 joins the projections that read the same input."""
    joined = (
        [[heads.query, heads.key, heads.value]]
        if isinstance(heads, SelfAttention)
        else [[heads.query], [heads.key, heads.value]]
    )
    for linear_spec, linears in zip(spec.linear, [*joined, [heads.output]], strict=True):
        _set_linear(linear_spec, *linears)
    spec.queries_scale = 1.0 if config.score == "dot" else (heads.query.out_features // heads.heads) ** -0.5


def _set_linear(spec: Any, *linears: nn.Linear) -> None:
    spec.weight = _array(torch.cat([linear.weight for linear in linears]))
    if linears[0].bias is not None:
        spec.bias = _array(torch.cat([linear.bias for linear in linears]))


def _set_norm(spec: Any, norm: Any) -> None:
    spec.gamma = _array(norm.weight)
    if isinstance(norm, nn.LayerNorm):
        spec.beta = _array(norm.bias)


def _array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().float().cpu().numpy().copy()
