"""Tracing any text model of `transformers`, through its own eager attention function."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from transformers.masking_utils import AttentionMaskInterface, eager_mask
from transformers.pytorch_utils import Conv1D

from zhuyi.errors import ZhuyiError
from zhuyi.explaining.trace import (
    MOST_TOKENS,
    Group,
    Layer,
    LayerChoice,
    Passage,
    Trace,
    best_candidates,
    layer_filter,
    require_layers,
    require_length,
    short_name,
    token_labels,
)
from zhuyi.pretrained.any_model import quietly

_IMPLEMENTATION = "zhuyi_recording"
_MASKED = -1e4  # Libraries hide a key by adding this, or less, to its score.
_MOST_NEW_TOKENS = 256


class _Recorder:
    def __init__(self, model: Any, wanted: Callable[[int], bool]) -> None:
        self.wanted = wanted
        self.layers: list[Layer] = []
        self.counts: Counter[Group] = Counter()
        self.names = {module: name.lower() for name, module in model.named_modules()}
        self.encoder = (
            set(model.get_encoder().modules()) if getattr(model.config, "is_encoder_decoder", False) else None
        )
        self.unmixed: Tensor | None = None

    def add(self, module: nn.Module, layer: Layer, result: Tensor) -> None:
        if self.encoder is None:
            group: Group = "decoder" if getattr(module, "is_causal", False) else "encoder"
        elif module in self.encoder:
            group = "encoder"
        else:
            group = (
                "cross"
                if any(word in self.names[module] for word in ("cross", "encdec", "encoder_attn"))
                else "decoder"
            )
        self.unmixed = None
        if self.wanted(self.counts[group]):
            self.layers.append(replace(layer, group=group, number=self.counts[group]))
            self.unmixed = result
        self.counts[group] += 1

    def after_linear(self, _: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        """Models name the layer that mixes the heads as they like. It is the one that reads their results."""
        if self.unmixed is not None and inputs and inputs[0].flatten().equal(self.unmixed.flatten()):
            self.layers[-1], self.unmixed = replace(self.layers[-1], mixed=output.flatten(0, -2).clone()), None


_recorder: ContextVar[_Recorder | None] = ContextVar("recorder", default=None)


def _attend_and_record(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, attention_mask: Tensor | None, **options: Any
) -> tuple[Tensor, Tensor]:
    eager = sys.modules[type(module).__module__].eager_attention_forward
    result, weights = eager(module, query, key, value, attention_mask, **options)
    if recorder := _recorder.get():
        bias = options.get("position_bias")
        layer = Layer(
            "encoder",
            0,
            weights[0],
            query[0],
            key[0],
            value[0],
            scale=options.get("scaling") or query.shape[-1] ** -0.5,
            bias=bias[0] if bias is not None and bias.any() else None,
            mask=None if attention_mask is None else (attention_mask[0, 0] > _MASKED).expand(weights.shape[-2:]),
        )
        recorder.add(module, layer, result)
    return result, weights


transformers.AttentionInterface.register(_IMPLEMENTATION, _attend_and_record)
# Without a mask function of the same name, causal and padding masks would silently vanish.
AttentionMaskInterface.register(_IMPLEMENTATION, eager_mask)


@torch.no_grad()
def trace_pretrained(model: Any, tokenizer: Any, text: str, layers: LayerChoice = None) -> Trace:
    """An encoder-decoder first writes its answer by greedy search. The model is left as it was found."""

    def spell(ids: Sequence[int]) -> str:
        return str(tokenizer.decode(list(ids), clean_up_tokenization_spaces=False))

    wanted, ids = layer_filter(layers), tokenizer(text, verbose=False)["input_ids"]
    if not text.strip() or not ids:
        raise ZhuyiError("There is nothing to explain: the text is empty.")
    positions = getattr(model.config, "max_position_embeddings", None) or MOST_TOKENS
    require_length(len(ids), min(MOST_TOKENS, positions, tokenizer.model_max_length))
    inputs, written, name = (
        {"input_ids": torch.tensor([ids], device=model.device)},
        None,
        short_name(model.name_or_path) or type(model).__name__,
    )
    with _evaluating(model):
        if getattr(model.config, "is_encoder_decoder", False) and model.can_generate():
            with quietly():
                longest = min(_MOST_NEW_TOKENS, 2 * len(ids) + 20)
                generated = model.generate(**inputs, max_new_tokens=longest, num_beams=1, do_sample=False)
            inputs["decoder_input_ids"], written = generated[:, :-1], generated[0].tolist()
        elif getattr(model.config, "is_encoder_decoder", False):
            model = model.get_encoder()
        found, logits = _run(model, inputs, wanted)

    labels, is_decoder = token_labels(ids, spell), all(layer.group == "decoder" for layer in found)
    target = token_labels(written, spell) if written else labels if is_decoder else []
    passage = Passage(
        source=[] if is_decoder else labels,
        target=target[:-1] if written else target,
        layers=found,
        following=target[1:],
        candidates=best_candidates(logits[0], spell) if target and logits is not None and logits.dim() == 3 else [],
        focus=("cross", -1, None) if written else (found[0].group, found[0].number, None),
    )
    return Trace(name, text, tokenizer.decode(written, skip_special_tokens=True) if written else None, [passage])


def _run(model: Any, inputs: dict[str, Tensor], wanted: Callable[[int], bool]) -> tuple[list[Layer], Tensor | None]:
    recorder = _Recorder(model, wanted)
    if all(hasattr(sys.modules[kind.__module__], "eager_attention_forward") for kind in _attention_classes(model)):
        with _implementation(model, _IMPLEMENTATION), ExitStack() as hooks:
            hooks.callback(_recorder.reset, _recorder.set(recorder))
            for module in model.modules():
                if isinstance(module, nn.Linear | Conv1D):
                    hooks.enter_context(module.register_forward_hook(recorder.after_linear))
            output = model(**inputs)
    if recorder.counts:
        return require_layers(recorder.layers, max(recorder.counts.values())), getattr(output, "logits", None)

    # A model that does not use the attention interface still shows its weights.
    with _implementation(model, "eager"):
        output = model(**inputs, output_attentions=True)
    layers = []
    for field in ("attentions", "encoder_attentions", "decoder_attentions", "cross_attentions"):
        every = [each[0] for each in getattr(output, field, None) or [] if each is not None]
        is_causal = field == "attentions" and len(every) and every[0].shape[-1] > 1 and not every[0].triu(1).any()
        group: Group = "cross" if "cross" in field else "decoder" if "decoder" in field or is_causal else "encoder"
        layers += [Layer(group, number, weights) for number, weights in enumerate(every)]
    if not layers:
        raise ZhuyiError(f"{type(model).__name__} shows no attention weights.")
    chosen = [layer for layer in layers if wanted(layer.number)]
    return require_layers(chosen, 1 + max(layer.number for layer in layers)), getattr(output, "logits", None)


def _attention_classes(model: nn.Module) -> set[type]:
    return {type(module) for module in model.modules() if "Attention" in type(module).__name__}


@contextmanager
def _implementation(model: Any, name: str) -> Iterator[None]:
    before = model.config._attn_implementation
    with quietly():
        model.set_attn_implementation(name)
    try:
        yield
    finally:
        with quietly():
            model.set_attn_implementation(before)


@contextmanager
def _evaluating(model: nn.Module) -> Iterator[None]:
    """Dropout would make the weights random."""
    modes = {module: module.training for module in model.modules()}
    model.eval()
    try:
        yield
    finally:
        for module, training in modes.items():
            module.training = training
