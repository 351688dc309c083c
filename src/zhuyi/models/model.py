"""A model: a network with the tokenizer and the settings that make it a translator."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from functools import cache, cached_property

import torch
from torch import Tensor, nn

from zhuyi.errors import ZhuyiError
from zhuyi.models.config import ModelConfig, NetworkConfig, RecurrentConfig
from zhuyi.models.recurrent import RecurrentTranslator
from zhuyi.models.transformer import Transformer
from zhuyi.models.unread import read_in_place
from zhuyi.text.chinese_scripts import find_script_conversion
from zhuyi.text.language_codes import is_same_language, short_code
from zhuyi.text.languages import fold_chinese, has_han
from zhuyi.text.vocabulary import Direction, Vocabulary

TranslationNetwork = Transformer | RecurrentTranslator


def build_network(config: NetworkConfig, positions: nn.Module | None = None) -> TranslationNetwork:
    return RecurrentTranslator(config) if isinstance(config, RecurrentConfig) else Transformer(config, positions)


def network_with(
    weights: dict[str, Tensor], config: NetworkConfig, positions: nn.Module | None = None
) -> TranslationNetwork:
    """A network made of `weights`, with no time or memory spent on random ones first."""
    network = _outline(config, positions)
    network.load_state_dict(weights, assign=True)
    return network.eval()


def twin_of(network: TranslationNetwork, convert: Callable[[Tensor], Tensor] = lambda each: each) -> TranslationNetwork:
    """Its modules are its own. Its weights share the memory of those that `convert` leaves as they are."""
    saved = network.state_dict(keep_vars=True).values()
    return deepcopy(network, {id(each): nn.Parameter(convert(each), requires_grad=False) for each in saved})


def weight_names(config: NetworkConfig) -> list[str]:
    return list(_outline(config).state_dict())


def _outline(config: NetworkConfig, positions: nn.Module | None = None) -> TranslationNetwork:
    with without_memory():
        return build_network(config, positions)


@contextmanager
def without_memory() -> Iterator[None]:
    """Modules made inside have shapes but no numbers."""
    with torch.device("meta"), _SkipRandomValues():
        yield


class _SkipRandomValues(torch.overrides.TorchFunctionMode):
    """Even on the meta device, `normal_` costs a second: it imports PyTorch's compiler."""

    def __torch_function__(self, func, types, args=(), kwargs=None):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN204
        return kwargs["tensor"] if func is nn.init.normal_ else func(*args, **(kwargs or {}))


@dataclass
class Model:
    config: ModelConfig
    tokenizer: Vocabulary
    outline: TranslationNetwork
    """The network, in which large weights may still be `Unread`."""

    def __post_init__(self) -> None:
        self.lacks, self.can_write = cache(self._lacks), cache(self._can_write)
        self.meanings: dict[int, list[int]] = {}
        """The translations of single pieces, which word alignment has asked for so far."""

    @cached_property
    def network(self) -> TranslationNetwork:
        return read_in_place(self.outline)

    @property
    def device(self) -> torch.device:
        return torch.device("cpu") if (device := self.outline.device).type == "meta" else device

    def encode_sources(self, texts: Sequence[str]) -> list[list[int]]:
        return self.tokenizer.encode([fold_chinese(text) for text in texts] if self.config.fold_chinese else texts)

    def _lacks(self, character: str) -> bool:
        """Whether the model has never seen this character, in any spelling that it folds together."""
        if self.config.source and short_code(self.config.source) == "en" and has_han(character):
            return True  # A vocabulary shared with a Chinese target has it, but no English source did.
        folded = fold_chinese(character) if self.config.fold_chinese else character
        return not character.isspace() and any(map(self.tokenizer.lacks, folded))

    def _can_write(self, character: str) -> bool:
        (ids,), unknown = self.tokenizer.encode_targets([character]), self.tokenizer.marks.unknown
        return all(id_ != unknown and id_ < self.outline.target_vocab_size for id_ in ids) or character.isspace()

    def direction(self, source: str | None, target: str | None) -> Direction:
        """The languages asked for, or the model's own. Refuses those that it does not have."""
        config = self.config
        for side, requested, own in (("source", source, config.source), ("target", target, config.target)):
            if not (requested and own) or is_same_language(requested, own):
                continue
            if not self.tokenizer.includes_variety(side, own, requested):
                preposition = "from" if side == "source" else "into"
                raise ZhuyiError(f"This model translates {preposition} '{own}', not '{requested}'.")
        taught = bool(config.source and config.target)
        direction = self.tokenizer.direction(source or config.source, target or config.target, taught=taught)
        model_targets = [*self.tokenizer.language_ids, config.target or "zh"]
        return direction._replace(script_conversion=find_script_conversion(target, model_targets))
