"""Subword pieces, learned with SentencePiece, that can spell any Unicode text exactly."""

import io
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import sentencepiece

from zhuyi.errors import ZhuyiError
from zhuyi.text.vocabulary import Marks, Vocabulary

TOKENIZER = "tokenizer.model"
_UNUSED, UNKNOWN, BOS, EOS = range(4)
SPECIAL_PIECES = 4
BYTE_PIECES = 256

# SentencePiece writes a space as this character, so a real one has to be spelled in bytes.
_SPACE_MARK = "\u2581"


def _of_each(convert: Callable[..., Any], items: Sequence[object]) -> list[Any]:
    """SentencePiece starts threads for a list, and starting one takes as long as dozens of sentences."""
    if threads := len(items) // 128:
        return convert(list(items), num_threads=min(threads, os.cpu_count() or 1))
    return list(map(convert, items))


class Tokenizer(Vocabulary):
    """`decode(encode(texts)) == texts`: a character that has no piece is spelled in UTF-8 bytes."""

    marks = Marks(start=BOS, end=EOS, unknown=UNKNOWN, unwritable=(_UNUSED, UNKNOWN, BOS))

    def __init__(self, serialized: bytes) -> None:
        self.files = {TOKENIZER: serialized}
        self._processor = sentencepiece.SentencePieceProcessor(model_proto=serialized)

    def __reduce__(self) -> tuple[type, tuple[bytes]]:
        return Tokenizer, (self.files[TOKENIZER],)

    @classmethod
    def learn(cls, texts: Iterable[str], size: int) -> Tokenizer:
        """Learn a byte-pair vocabulary of `size` pieces, or fewer if the texts run out of pairs."""
        model = io.BytesIO()
        try:
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=iter(texts),
                model_writer=model,
                model_type="bpe",
                vocab_size=size,
                hard_vocab_limit=False,
                character_coverage=1.0,
                byte_fallback=True,
                split_digits=True,
                normalization_rule_name="identity",
                remove_extra_whitespaces=False,
                pad_id=_UNUSED,
                unk_id=UNKNOWN,
                bos_id=BOS,
                eos_id=EOS,
                minloglevel=2,
            )
        except RuntimeError as error:
            raise ZhuyiError(f"Could not learn a vocabulary of {size} pieces: {error}") from error
        return cls(model.getvalue())

    def __len__(self) -> int:
        return int(self._processor.get_piece_size())

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        encoded = _of_each(self._processor.encode, texts)
        return [
            self._encode_with_marks(text) if _SPACE_MARK in text else ids
            for text, ids in zip(texts, encoded, strict=True)
        ]

    def decode(self, sequences: Iterable[Sequence[int]]) -> list[str]:
        return _of_each(self._processor.decode, list(map(list, sequences)))

    def pieces(self, ids: Iterable[int]) -> list[str]:
        return [self._processor.id_to_piece(id_) for id_ in ids]

    def lacks(self, character: str) -> bool:
        return character == _SPACE_MARK or any(map(self._processor.is_byte, self._processor.encode(character)))

    def ids(self, pieces: Iterable[str]) -> list[int]:
        return [self._processor.piece_to_id(piece) for piece in pieces]

    def with_first(self, ids: Iterable[int]) -> Tokenizer:
        """The same pieces, renumbered so that `ids` come straight after the special ones."""
        from sentencepiece import sentencepiece_model_pb2

        model = sentencepiece_model_pb2.ModelProto.FromString(self.files[TOKENIZER])  # type: ignore[attr-defined]
        first = {*range(SPECIAL_PIECES), *ids}
        pieces = [model.pieces[id_] for id_ in sorted(range(len(self)), key=lambda id_: id_ not in first)]
        del model.pieces[:]
        model.pieces.extend(pieces)
        return Tokenizer(model.SerializeToString())

    def _encode_with_marks(self, text: str) -> list[int]:
        head, mark, tail = text.partition(_SPACE_MARK)
        in_bytes = self.ids(f"<0x{byte:02X}>" for byte in (mark + tail).encode())
        return [*self._processor.encode(head), *in_bytes]
