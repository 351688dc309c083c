"""A corpus too large for memory: tokenised once into files, which training maps and samples from."""

import logging
import shutil
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from zhuyi.text.vocabulary import Vocabulary
from zhuyi.training.corpus import Corpus, Sentences

log = logging.getLogger(__name__)

_SIDES = ("source", "target")


def cached_corpus(folder: Path, parts: Iterable[Corpus], tokenizer: Vocabulary) -> Corpus:
    """`parts` is read only if `folder` is not there yet. Its neighbours are caches of other data, and go."""
    token_type = np.min_scalar_type(len(tokenizer))
    if not folder.is_dir():
        shutil.rmtree(folder.parent, ignore_errors=True)
        (unfinished := folder.with_suffix(".partial")).mkdir(parents=True)
        with ExitStack() as stack:
            files = [
                stack.enter_context((unfinished / f"{side}.{kind}").open("wb"))
                for side in _SIDES
                for kind in ("tokens", "lengths")
            ]
            for number, part in enumerate(parts, 1):
                for side, tokens, lengths in zip((part.source, part.target), files[::2], files[1::2], strict=True):
                    tokens.write(side.tokens.astype(token_type).tobytes())
                    lengths.write(side.lengths.astype(np.int16).tobytes())
                if number % 10 == 0:
                    log.info(f"Tokenised {files[1].tell() // 2:,} pairs.")
        unfinished.rename(folder)

    def mapped(side: str) -> Sentences:
        return Sentences.end_to_end(
            np.memmap(folder / f"{side}.tokens", token_type, "r"), np.fromfile(folder / f"{side}.lengths", np.int16)
        )

    return Corpus(mapped("source"), mapped("target"), tokenizer.marks)
