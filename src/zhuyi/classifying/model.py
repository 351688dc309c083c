"""A trained classifier with its lexicon, and the folder that holds it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from zhuyi.classifying.features import Reader, Texts
from zhuyi.classifying.lexicon import Lexicon
from zhuyi.classifying.network import ClassifierNetwork, Inputs
from zhuyi.errors import ZhuyiError
from zhuyi.models.config import ClassifierConfig, Schema, parse
from zhuyi.models.folder import CONFIG, WEIGHTS, read_config, read_safetensors, required, save_files, serialize
from zhuyi.models.model import without_memory
from zhuyi.models.unread import numbers

READING = "reading.json"


class _Reading(Schema):
    """What a classifier reads texts with."""

    lexicon: list[tuple[tuple[str, ...], float | str]]
    encoder_tokenizer: str | None = None


class Prepared(NamedTuple):
    """Texts as arrays over all their units, from which batches are cut."""

    texts: Sequence[str]
    starts: np.ndarray
    lengths: np.ndarray
    columns: tuple[np.ndarray, ...]
    """The first fields of `Inputs`."""

    def padded(self, column: np.ndarray, chosen: Sequence[int]) -> torch.Tensor:
        """`[texts, units, ...]`. What stands in the padding is of no account."""
        places = self.starts[chosen, None] + np.arange(max(1, self.lengths[chosen].max()))
        return torch.from_numpy(column.take(places, 0, mode="clip"))

    def real(self, chosen: Sequence[int]) -> torch.Tensor:
        return torch.from_numpy(np.arange(max(1, self.lengths[chosen].max())) < self.lengths[chosen, None])


@dataclass
class ClassifierModel:
    config: ClassifierConfig
    lexicon: Lexicon
    network: ClassifierNetwork

    @cached_property
    def reader(self) -> Reader:
        return Reader(self.lexicon, self.config.labels)

    def prepare(self, texts: Sequence[str], read: Texts, forgotten: np.ndarray | None = None) -> Prepared:
        """`read` is `reader(texts)`. The features that are `forgotten` count as unknown."""
        hashes = self.network.hashes.cpu().numpy()
        distinct, places = np.unique(read.features, return_inverse=True)
        rows = hashes.searchsorted(distinct).clip(max=len(hashes) - 1)
        rows = ((rows + 1) * (hashes[rows] == distinct)).astype(np.int32)[places].reshape(read.features.shape)
        if forgotten is not None:
            rows[forgotten] = 0
        return Prepared(
            texts, read.starts, read.lengths, (rows, self.reader.spread_values(read)[0], read.factor, read.focus)
        )

    def inputs(self, prepared: Prepared, chosen: Sequence[int]) -> Inputs:
        encoder: Any = self.network.encoder
        device, pieces = (
            self.network.query.device,
            encoder.pieces([prepared.texts[n] for n in chosen]) if encoder else (),
        )
        rows, written, factor, focus = (prepared.padded(column, chosen).to(device) for column in prepared.columns)
        return Inputs(
            rows, written, factor, focus, prepared.real(chosen).to(device), tuple(each.to(device) for each in pieces)
        )

    def save(self, folder: Path) -> None:
        reading = _Reading(
            lexicon=list(self.lexicon.items()), encoder_tokenizer=getattr(self.network.encoder, "tokenizer_json", None)
        )
        save_files(
            folder,
            self.config,
            {WEIGHTS: serialize(self.network.state_dict()), READING: reading.model_dump_json().encode()},
        )

    @classmethod
    def load(cls, folder: Path) -> ClassifierModel:
        config = read_config(folder, ClassifierConfig)
        reading = parse(_Reading, required(folder, READING).read_bytes(), f"{folder / READING} is damaged")
        stored = read_safetensors(required(folder, WEIGHTS), torch.float32)
        weights = {name: numbers(each) for name, each in stored.items()}

        def outline() -> ClassifierNetwork:
            if not config.encoder:
                return ClassifierNetwork(config)
            from zhuyi.classifying.encoder import Encoder

            return ClassifierNetwork(config, Encoder.outline(config.encoder, reading.encoder_tokenizer or ""))

        try:
            # Tried without memory first, so that an absurd size in the config is refused at once.
            with without_memory():
                outline().load_state_dict(weights, assign=True)
            network = outline()
            network.load_state_dict(weights, assign=True)
        except (RuntimeError, ValueError, TypeError) as error:
            raise ZhuyiError(f"{folder / WEIGHTS} does not hold the network that {CONFIG} describes.") from error
        return cls(config, dict(reading.lexicon), network.eval())
