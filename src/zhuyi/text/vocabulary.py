"""What every tokenizer offers, whether it was learned here or came with a pretrained model."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from zhuyi.text.chinese_scripts import ScriptConversion

PAD = -1
"""Fills rows up to one length. It is no piece of any vocabulary."""


class Marks(NamedTuple):
    """The pieces that are not text."""

    start: int
    end: int
    unknown: int
    unwritable: tuple[int, ...]  # The search never chooses these.


class Direction(NamedTuple):
    """The languages of a translation, and the pieces that tell a multilingual model of them."""

    source: str | None
    target: str | None
    source_prefix: tuple[int, ...] = ()
    target_prefix: tuple[int, ...] = ()
    script_conversion: ScriptConversion | None = None

    def convert_reference(self, text: str) -> str:
        """Return a given translation in the script that the model writes."""
        return self.script_conversion.convert_reference(text) if self.script_conversion else text


class Vocabulary(ABC):
    marks: Marks
    files: dict[str, bytes]
    """What to save to make it again, by file name."""
    language_ids: Mapping[str, int] = {}
    """The token of each language code, in a multilingual model."""
    languages: tuple[str | None, str | None] = (None, None)
    """The source and the target, where the tokenizer's files name a single one."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        """The pieces of each source text, with no marks around them."""

    def encode_targets(self, texts: Sequence[str]) -> list[list[int]]:
        return self.encode(texts)

    @abstractmethod
    def decode(self, sequences: Iterable[Sequence[int]]) -> list[str]: ...

    @abstractmethod
    def pieces(self, ids: Iterable[int]) -> list[str]:
        """The pieces as the vocabulary spells them, with ▁ for a space."""

    @abstractmethod
    def lacks(self, character: str) -> bool:
        """Whether the model has never seen this character in a source."""

    def language_pairs(self) -> list[tuple[str, str]]:
        """Those that a multilingual model came with. "auto" stands for one that it does not name."""
        return []

    def get_default_pair(self) -> tuple[str, str] | None:
        """Return the main one of `language_pairs`, or None if no pair is more important than the others."""
        return None

    def includes_variety(self, side: str, language: str, variety: str) -> bool:
        """Whether the model's `language` on this side, "source" or "target", includes another: zho includes yue."""
        return False

    def direction(self, source: str | None, target: str | None, *, taught: bool = False) -> Direction:
        """`taught` allows a pair that the model did not come with, but is being or was fine-tuned on."""
        return Direction(source, target)
