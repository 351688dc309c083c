"""Each pretrained family: its config in our terms, and its name for each of our weights."""

from collections.abc import Callable
from typing import Any, NamedTuple

from zhuyi.errors import UnsupportedModelError, ZhuyiError
from zhuyi.models.config import TransformerConfig

Settings = dict[str, Any]

_ACTIVATIONS = {"relu": "relu", "gelu": "gelu", "swish": "silu", "silu": "silu", "gelu_new": "gelu_tanh"}
_LONGEST = 512


class Family(NamedTuple):
    settings: Callable[[Settings], Settings]
    """From the family's config.json to the fields of `TransformerConfig`."""
    prefix: str
    """What all its names but the output layer's start with."""
    modules: dict[str, str]
    """Its names for our modules that occur once."""
    layers: dict[str, str]
    """Its names for the two lists of layers."""
    inside_layers: dict[str, dict[str, str]]
    """Its names for the modules of an encoder layer, and of a decoder layer."""

    def name_of(self, ours: str, config: TransformerConfig) -> str:
        if ours in ("output_bias", "untied_output.weight"):
            return "final_logits_bias" if ours == "output_bias" else "lm_head.weight"
        module, _, leaf = ours.rpartition(".")
        if module in self.modules:
            return f"{self.prefix}{self.modules[module]}.{leaf}"
        stack, number, inner = module.split(".", 2)
        theirs = self.inside_layers[stack][inner]
        theirs += "_0" if config.gated and inner == "feed_forward.expand" else ""
        return f"{self.prefix}{self.layers[stack]}.{number}.{theirs}.{leaf}"


def family_of(config: Settings, origin: str) -> str:
    if (name := config.get("model_type")) not in list(FAMILIES):
        raise UnsupportedModelError(
            f"{origin} is a model of type '{name}', which zhuyi cannot translate with. "
            "Supported: marian (OPUS-MT), t5 (T5, Flan-T5, MADLAD) and m2m_100 (M2M100, NLLB)."
        )
    return str(name)


def _activation(name: str) -> str:
    if name not in _ACTIVATIONS:
        raise ZhuyiError(f"The activation '{name}' is not supported. Supported: {', '.join(_ACTIVATIONS)}.")
    return _ACTIVATIONS[name]


def _bart_like(config: Settings) -> Settings:
    for size in ("attention_heads", "ffn_dim"):
        if config[f"encoder_{size}"] != config[f"decoder_{size}"]:
            raise ZhuyiError(f"Only models with the same {size} in the encoder and the decoder are supported.")
    if not config.get("share_encoder_decoder_embeddings", True):
        raise ZhuyiError("Only models with one vocabulary for both languages are supported; this one has two.")
    return {
        "width": config["d_model"],
        "encoder_layers": config["encoder_layers"],
        "decoder_layers": config["decoder_layers"],
        "heads": config["encoder_attention_heads"],
        "feed_forward": config["encoder_ffn_dim"],
        "max_length": min(_LONGEST, config.get("max_position_embeddings", _LONGEST)),
        "activation": _activation(config["activation_function"]),
        "scale_embedding": config["scale_embedding"],
        "interleaved_sinusoids": False,
        "bias": True,
    }


def _marian(config: Settings) -> Settings:
    defaults = {"activation_function": "gelu", "scale_embedding": False}
    return _bart_like(defaults | config) | {"norm_first": False, "output_bias": True}


def _m2m100(config: Settings) -> Settings:
    defaults, half = {"activation_function": "relu", "scale_embedding": True}, config["d_model"] // 2
    # Its slowest wave has the period 10000 exactly, and its positions count from after the padding id.
    positions = {"position_base": 10000 ** (half / (half - 1)), "first_position": config.get("pad_token_id", 1) + 1}
    return _bart_like(defaults | config) | positions


def _t5(config: Settings) -> Settings:
    gate, _, activation = config.get("feed_forward_proj", "relu").rpartition("-")
    return {
        "width": config["d_model"],
        "encoder_layers": config["num_layers"],
        "decoder_layers": config.get("num_decoder_layers") or config["num_layers"],
        "heads": config["num_heads"],
        "head_width": config["d_kv"],
        "feed_forward": config["d_ff"],
        "max_length": _LONGEST,
        "activation": "gelu_tanh" if (gate, activation) == ("gated", "gelu") else _activation(activation),
        "gated": bool(gate),
        "positions": "relative",
        "relative_buckets": config.get("relative_attention_num_buckets", 32),
        "relative_distance": config.get("relative_attention_max_distance", 128),
        "score": "dot",
        "norm": "rms",
        "norm_epsilon": config.get("layer_norm_epsilon", 1e-6),
        "scale_embedding": False,
        "scale_output": config.get("scale_decoder_outputs", config.get("tie_word_embeddings", True)),
    }


def _heads(ours: str, theirs: str, projections: str) -> dict[str, str]:
    names = zip(("query", "key", "value", "output"), projections.split(), strict=True)
    return {f"{ours}.{our_name}": f"{theirs}.{their_name}" for our_name, their_name in names}


_BART_SHARED = {
    **_heads("self_attention", "self_attn", "q_proj k_proj v_proj out_proj"),
    **_heads("cross_attention", "encoder_attn", "q_proj k_proj v_proj out_proj"),
    "residuals.0.norm": "self_attn_layer_norm",
    "feed_forward.expand": "fc1",
    "feed_forward.output": "fc2",
}
_BART_NAMES = (
    "model.",
    {"embedding": "shared", "encoder_norm": "encoder.layer_norm", "decoder_norm": "decoder.layer_norm"},
    {"encoder": "encoder.layers", "decoder": "decoder.layers"},
    {
        "encoder": _BART_SHARED | {"residuals.1.norm": "final_layer_norm"},
        "decoder": _BART_SHARED
        | {"residuals.1.norm": "encoder_attn_layer_norm", "residuals.2.norm": "final_layer_norm"},
    },
)


def _t5_layer(last: int) -> dict[str, str]:
    return {
        **_heads("self_attention", "layer.0.SelfAttention", "q k v o"),
        **_heads("cross_attention", "layer.1.EncDecAttention", "q k v o"),
        **{f"residuals.{number}.norm": f"layer.{number}.layer_norm" for number in range(last + 1)},
        "feed_forward.expand": f"layer.{last}.DenseReluDense.wi",
        "feed_forward.gated": f"layer.{last}.DenseReluDense.wi_1",
        "feed_forward.output": f"layer.{last}.DenseReluDense.wo",
    }


_T5_NAMES = (
    "",
    {
        "embedding": "shared",
        "encoder_norm": "encoder.final_layer_norm",
        "decoder_norm": "decoder.final_layer_norm",
        "source_positions.table": "encoder.block.0.layer.0.SelfAttention.relative_attention_bias",
        "target_positions.table": "decoder.block.0.layer.0.SelfAttention.relative_attention_bias",
    },
    {"encoder": "encoder.block", "decoder": "decoder.block"},
    {"encoder": _t5_layer(last=1), "decoder": _t5_layer(last=2)},
)

FAMILIES = {
    "marian": Family(_marian, *_BART_NAMES),
    "t5": Family(_t5, *_T5_NAMES),
    "m2m_100": Family(_m2m100, *_BART_NAMES),
}
