"""The tokenizers of pretrained families, read from the files that Hugging Face keeps them in."""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import permutations
from pathlib import Path
from typing import Any, ClassVar

import sentencepiece

from zhuyi.errors import ZhuyiError
from zhuyi.text.language_codes import english_name, match_language, require_language, short_code
from zhuyi.text.languages import language_named
from zhuyi.text.model_languages import M2M100_LANGUAGES, WMT21_LANGUAGES
from zhuyi.text.vocabulary import Direction, Marks, Vocabulary

Splitter = Callable[[Sequence[str]], list[list[str]]]

TOKENIZER_FILES = (
    *("config.json", "generation_config.json", "tokenizer_config.json", "special_tokens_map.json"),
    *("tokenizer.json", "added_tokens.json", "vocab.json"),
    *("source.spm", "target.spm", "spiece.model", "sentencepiece.bpe.model"),
)
_NOT_TEXT = re.compile(r"<pad>|<unk>|</?s>|<mask>|<extra_id_\d+>|madeupword\d+")
_BYTE_PIECES = re.compile(r"(?:<0x[0-9A-F]{2}>)+")
_M2M100_CODES = {"m2m100": M2M100_LANGUAGES, "wmt21": WMT21_LANGUAGES}
# The members of the macrolanguage zho that OPUS-MT reads, besides Mandarin. No token marks a source language.
_CHINESE_VARIETIES = ("cjy", "gan", "lzh", "nan", "wuu", "yue")


class ImportedTokenizer(Vocabulary):
    """A family says how text splits into pieces, how they are numbered, and how it names languages."""

    layouts: ClassVar[tuple[tuple[str, ...], ...]]
    """Each set of files from which the tokenizer can be made."""
    language_piece: ClassVar[re.Pattern[str]]
    default_marks: ClassVar[dict[str, int]]

    def __init__(self, files: dict[str, bytes]) -> None:
        self.files = files
        self.config = self._json("config.json")
        self.ids, self._split, self._split_target = self._load()
        self._pieces = {id_: piece for piece, id_ in self.ids.items()}
        # Sorted, because a fast tokenizer's vocabulary has a different order in each process.
        language_tokens = filter(None, map(self.language_piece.fullmatch, self.ids))
        self.language_ids = dict(sorted((token[1], self.ids[token[0]]) for token in language_tokens))
        self._size = int(self.config["vocab_size"])
        if max(self._pieces) >= self._size:
            # Tokenizers may list pieces that the network has no vector for.
            self.ids = {piece: id_ for piece, id_ in self.ids.items() if id_ < self._size}
        self.marks = self._marks()

    def __len__(self) -> int:
        return self._size

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        return self._number(self._split(texts))

    def encode_targets(self, texts: Sequence[str]) -> list[list[int]]:
        return self._number(self._split_target(texts))

    def decode(self, sequences: Iterable[Sequence[int]]) -> list[str]:
        def from_bytes(run: re.Match[str]) -> str:
            return bytes.fromhex(re.sub("<0x|>", "", run[0])).decode(errors="replace")

        joined = ("".join(self.pieces(ids)).replace("▁", " ").strip() for ids in sequences)
        return [_BYTE_PIECES.sub(from_bytes, text) for text in joined]

    def pieces(self, ids: Iterable[int]) -> list[str]:
        return [self._pieces.get(id_, f"<unused_{id_}>") for id_ in ids]

    def lacks(self, character: str) -> bool:
        (ids,) = self.encode([character])
        return self.marks.unknown in ids or not self.decode([ids])[0]

    def _load(self) -> tuple[dict[str, int], Splitter, Splitter]:
        """The id of each piece, and the splitters of sources and of targets."""
        raise NotImplementedError

    def _number(self, texts: list[list[str]]) -> list[list[int]]:
        ids, unknown = self._text_ids, self.marks.unknown
        return [[ids.get(piece, unknown) for piece in pieces] for pieces in texts]

    @cached_property
    def _text_ids(self) -> dict[str, int]:
        """A user's "</s>" must not end the sentence, nor "__fr__" change its language."""
        marks = {self.marks.end, *self.marks.unwritable}
        return {piece: id_ for piece, id_ in self.ids.items() if id_ not in marks}

    def _marks(self) -> Marks:
        given = self.config | self._json("generation_config.json")
        settings: dict[str, Any] = self.default_marks | {
            name: value for name, value in given.items() if value is not None
        }
        start = settings.get("decoder_start_token_id", settings["pad_token_id"])
        end = settings["eos_token_id"][0] if isinstance(settings["eos_token_id"], list) else settings["eos_token_id"]
        unwritable = {
            *(start, settings["pad_token_id"], *self.language_ids.values()),
            *(id_ for piece, id_ in self.ids.items() if _NOT_TEXT.fullmatch(piece)),
            *(id_ for id_ in range(self._size) if id_ not in self._pieces),
            *(ids[0] for ids in settings.get("bad_words_ids", []) if len(ids) == 1),
            *settings.get("suppress_tokens", []),
        }
        if not all(0 <= id_ < self._size for id_ in (start, end, *self.language_ids.values())):
            raise ValueError("the start, end or language pieces lie outside the vocabulary")
        return Marks(start, end, self.ids["<unk>"], tuple(sorted(n for n in unwritable - {end} if n < self._size)))

    def _json(self, name: str) -> dict[str, Any]:
        return dict(json.loads(self.files.get(name, b"{}")))

    def _from_sentencepiece(self, name: str) -> tuple[list[str], Splitter]:
        model = sentencepiece.SentencePieceProcessor(model_proto=self.files[name])
        pieces = model.id_to_piece(list(range(model.get_piece_size())))
        return pieces, lambda texts: [model.encode(text, out_type=str) for text in texts]

    def _from_tokenizer_json(self) -> tuple[dict[str, int], Splitter, Splitter]:
        from tokenizers import Tokenizer

        model = Tokenizer.from_buffer(self.files["tokenizer.json"])
        model.no_truncation()
        model.no_padding()

        def split(texts: Sequence[str]) -> list[list[str]]:
            return [model.encode(text, add_special_tokens=False).tokens for text in texts]

        return model.get_vocab(), split, split


class MarianTokenizer(ImportedTokenizer):
    layouts = (("source.spm", "target.spm", "vocab.json"),)
    language_piece = re.compile(r">>(.+)<<")
    default_marks: ClassVar = {"pad_token_id": 58100, "eos_token_id": 0}

    def _load(self) -> tuple[dict[str, int], Splitter, Splitter]:
        settings = self._json("tokenizer_config.json")
        # The names may also be those of groups, such as ROMANCE or mul, which say nothing certain.
        source, target = (str(settings.get(f"{side}_lang") or "") for side in ("source", "target"))
        self.languages = (_single_language(source), _single_language(target))
        return (
            self._json("vocab.json"),
            self._from_sentencepiece("source.spm")[1],
            self._from_sentencepiece("target.spm")[1],
        )

    def direction(self, source: str | None, target: str | None, *, taught: bool = False) -> Direction:
        codes = self.language_ids
        if not codes or (self.languages[1] and not match_language(target or "", codes)):
            return Direction(source, target)
        # A macrolanguage's own token, such as >>zho<<, mixes scripts. Its short code selects the usual one.
        requested = short_code(target) if target and target == self.languages[1] else target
        return Direction(source, target, (codes[require_language("target", requested, codes)],))

    def language_pairs(self) -> list[tuple[str, str]]:
        source, target = (short_code(language) if language else None for language in self.languages)
        targets = dict.fromkeys(filter(None, (target, *self.language_ids)))
        return [(source or "auto", code) for code in targets or ["auto"]]

    def get_default_pair(self) -> tuple[str, str] | None:
        return self.language_pairs()[0] if self.languages[1] or not self.language_ids else None

    def includes_variety(self, side: str, language: str, variety: str) -> bool:
        if side == "source":
            return (
                language == self.languages[0]
                and short_code(language) == "zh"
                and short_code(variety) in _CHINESE_VARIETIES
            )
        return language == self.languages[1] and match_language(variety, self.language_ids) is not None


class T5Tokenizer(ImportedTokenizer):
    """T5 and Flan-T5 are told the direction in English words, and MADLAD with a piece such as <2de>."""

    layouts = (("tokenizer.json",), ("spiece.model",))
    language_piece = re.compile(r"<2([a-z]{2,3}(?:[-_]\w+)*)>")
    default_marks: ClassVar = {"pad_token_id": 0, "eos_token_id": 1}

    def _load(self) -> tuple[dict[str, int], Splitter, Splitter]:
        if "tokenizer.json" in self.files:
            return self._from_tokenizer_json()
        pieces, split = self._from_sentencepiece("spiece.model")
        return {piece: id_ for id_, piece in enumerate(pieces)}, split, split

    def direction(self, source: str | None, target: str | None, *, taught: bool = False) -> Direction:
        if self.language_ids:
            prompt = f"<2{require_language('target', target, self.language_ids)}>"
        else:
            pairs = self.language_pairs()
            sources_into_english = {first for first, second in pairs if second == "en"}
            if not (source or taught) and sources_into_english and short_code(target or "") == "en":
                require_language("source", source, sources_into_english)
            source = source or "en"
            if not (taught and target):
                known = require_language("source", source, {first for first, _ in pairs})
                require_language("target", target, {second for first, second in pairs if first == known})
            prompt = f"translate {english_name(source)} to {english_name(target or '')}:"
        prefix = (self.ids.get(piece, self.marks.unknown) for piece in self._split([prompt])[0])
        return Direction(source, target, tuple(prefix))

    def language_pairs(self) -> list[tuple[str, str]]:
        """T5 learned from English into three languages. Flan-T5, which is gated, also learned back."""
        if self.language_ids:
            return list(permutations(self.language_ids, 2))
        is_flan = "gated" in self.config.get("feed_forward_proj", "")
        return [pair for pair in permutations(["en", "de", "fr", "ro"], 2) if is_flan or pair[0] == "en"]

    def get_default_pair(self) -> tuple[str, str] | None:
        return None if self.language_ids else ("en", "de")


class M2M100Tokenizer(ImportedTokenizer):
    layouts: ClassVar[tuple[tuple[str, ...], ...]] = (("sentencepiece.bpe.model", "vocab.json"),)
    language_piece = re.compile(r"__([a-z]+)__")
    default_marks: ClassVar = {"pad_token_id": 1, "eos_token_id": 2, "decoder_start_token_id": 2}

    def _load(self) -> tuple[dict[str, int], Splitter, Splitter]:
        ids, (_, split) = self._json("vocab.json"), self._from_sentencepiece("sentencepiece.bpe.model")
        codes = _M2M100_CODES[self._json("tokenizer_config.json").get("language_codes", "m2m100")]
        return ids | {f"__{code}__": id_ for id_, code in enumerate(codes, len(ids))}, split, split

    def direction(self, source: str | None, target: str | None, *, taught: bool = False) -> Direction:
        codes = self.language_ids
        if target:  # An unknown language is reported before a missing one.
            require_language("target", target, codes)
        source_id = codes[require_language("source", source, codes)]
        target_id = codes[require_language("target", target, codes)]
        return Direction(source, target, (source_id,), (target_id,))

    def language_pairs(self) -> list[tuple[str, str]]:
        return list(permutations(self.language_ids, 2))


class NLLBTokenizer(M2M100Tokenizer):
    layouts = (("tokenizer.json",), ("sentencepiece.bpe.model",))
    language_piece = re.compile(r"([a-z]{3}_[A-Z][a-z]{3})")

    def _load(self) -> tuple[dict[str, int], Splitter, Splitter]:
        if "tokenizer.json" in self.files:
            return self._from_tokenizer_json()
        pieces, split = self._from_sentencepiece("sentencepiece.bpe.model")
        settings = self._json("tokenizer_config.json") | self._json("special_tokens_map.json")
        # Four marks take the place of SentencePiece's three, and the languages follow the pieces.
        pieces = ["<s>", "<pad>", "</s>", "<unk>", *pieces[3:], *settings.get("additional_special_tokens", [])]
        numbered = {entry["content"]: int(id_) for id_, entry in settings.get("added_tokens_decoder", {}).items()}
        return {piece: id_ for id_, piece in enumerate(pieces)} | numbered, split, split


_FAMILIES: dict[str, tuple[type[ImportedTokenizer], ...]] = {
    "marian": (MarianTokenizer,),
    "t5": (T5Tokenizer,),
    "m2m_100": (M2M100Tokenizer, NLLBTokenizer),
}


def tokenizer_class(folder: Path, family: str) -> type[ImportedTokenizer] | None:
    """The first of the family's tokenizers whose files are all in `folder`."""
    for kind in _FAMILIES[family]:
        if any(all((folder / name).is_file() for name in layout) for layout in kind.layouts):
            return kind
    return None


def read_imported_tokenizer(folder: Path, family: str) -> ImportedTokenizer:
    kind = tokenizer_class(folder, family)
    if kind is None:
        layouts = dict.fromkeys(" + ".join(layout) for each in _FAMILIES[family] for layout in each.layouts)
        raise ZhuyiError(f"{folder} has no tokenizer. It needs {' or '.join(layouts)}.")
    try:
        return kind({name: (folder / name).read_bytes() for name in TOKENIZER_FILES if (folder / name).is_file()})
    except (ValueError, KeyError, TypeError, RuntimeError) as error:
        raise ZhuyiError(f"The tokenizer in {folder} is damaged or incomplete: {error!r}") from error


def _single_language(name: str) -> str | None:
    return name if language_named(name) or (name.islower() and len(short_code(name)) == 2) else None
