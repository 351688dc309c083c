"""From texts to the keys and values of their units: by a trained model, by a lexicon, or by a model with edits."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from zhuyi.attention.operation import attention_scores, attention_weights
from zhuyi.classifying.features import Reader, Texts, touching
from zhuyi.classifying.lexicon import LABEL_SCORE, Lexicon, own_labels, polarities, with_endings
from zhuyi.classifying.model import ClassifierModel, Prepared
from zhuyi.classifying.network import Evidence
from zhuyi.text.batches import batches_by_length

_BATCH_NUMBERS, _ENCODER_BATCH_UNITS = 16_000, 1000
_EDIT_STRENGTH = 8.0  # An edit with a label's score outweighs the strongest learned words.
_WEIGHT_OF_BAD = 1.5  # People use good words even in bad reviews, and seldom the reverse.
_BARE_NEGATION = -1.0  # The score of a negation with no known word after it.


class Weighed(NamedTuple):
    """One text's units. The logits are `weights @ values`."""

    weights: np.ndarray
    values: np.ndarray
    scores: np.ndarray
    keys: np.ndarray
    query: np.ndarray
    phrases: dict[int, int]
    """From the first unit of each hand-written entry to its end."""


class Weigher:
    def __init__(self, model: ClassifierModel | None, lexicon: Lexicon) -> None:
        self.model, self.labels = model, model.config.labels if model else own_labels(lexicon)
        # What the model was trained with is no edit.
        edits = {
            phrase: verdict for phrase, verdict in lexicon.items() if not model or model.lexicon.get(phrase) != verdict
        }
        self.reader = Reader(edits if model else with_endings(edits), self.labels) if edits or not model else None

    @torch.inference_mode()
    def __call__(self, texts: Sequence[str]) -> list[Weighed]:
        by_hand = self.reader(texts) if self.reader else None
        read = self.model.reader(texts) if self.model else by_hand
        assert read is not None
        nothing = np.zeros(0, np.float32)
        found = [Weighed(nothing, np.zeros((0, len(self.labels))), nothing, nothing, nothing, {})] * len(texts)
        if not read.lengths.any():
            return found
        ends = np.zeros(len(read.factor), int)
        for places in (read.negations,) * (not self.model) + ((by_hand.entries,) if by_hand else ()):
            ends[places[:, 0]] = places[:, 1] - places[:, 0]
        starts, lengths = read.starts.tolist(), read.lengths.tolist()
        for batch, evidence in self._trained(texts, read, by_hand) if self.model else self._alone(texts, read):
            query, keys, values, mask, bias = evidence.arguments()
            weights = attention_weights(query, keys, mask, score="dot", bias=bias)
            scores = attention_scores(query, keys, score="dot", bias=bias)
            arrays, asked = (
                [each.cpu().numpy() for each in (weights[:, 0], values, scores[:, 0], keys)],
                query[0].cpu().numpy(),
            )
            for row, index in enumerate(batch):
                sizes = ends[starts[index] : starts[index] + lengths[index]]
                phrases = {first: first + int(sizes[first]) for first in sizes.nonzero()[0].tolist()} if by_hand else {}
                found[index] = Weighed._make([*(each[row, : lengths[index]] for each in arrays), asked, phrases])
        return found

    def _batches(self, read: Texts) -> Iterator[list[int]]:
        has_encoder = self.model and self.model.network.encoder
        filled = np.flatnonzero(read.lengths)
        budget = _ENCODER_BATCH_UNITS if has_encoder else _BATCH_NUMBERS // len(self.labels)
        return (filled[batch].tolist() for batch in batches_by_length(read.lengths[filled].tolist(), budget))

    def _trained(self, texts: Sequence[str], read: Texts, edits: Texts | None) -> Iterator[tuple[list[int], Evidence]]:
        """An edit takes its words' place: what the model learned of them is set aside, and they get the top score."""
        assert self.model
        if not (self.reader and edits):
            prepared = self.model.prepare(texts, read)
            yield from (
                (batch, self.model.network.evidence(self.model.inputs(prepared, batch)))
                for batch in self._batches(read)
            )
            return
        written, is_edited = self.reader.spread_values(edits)
        prepared = self.model.prepare(texts, read, forgotten=touching(is_edited, read.lengths))
        written *= _EDIT_STRENGTH * edits.factor[:, None]
        for batch in self._batches(read):
            query, keys, values, bias, real = self.model.network.evidence(self.model.inputs(prepared, batch))
            edited, new_values, focus = (
                prepared.padded(each, batch).to(keys.device) for each in (is_edited, written, edits.focus)
            )
            learned = attention_scores(query, keys, score="dot")[:, 0]
            top = (learned + bias).masked_fill(~real, -torch.inf).amax(1, keepdim=True)
            values = torch.where(edited.unsqueeze(-1), new_values * real.sum(1).sqrt()[:, None, None], values)
            yield batch, Evidence(query, keys, values, torch.where(edited, top - learned + focus.log(), bias), real)

    def _alone(self, texts: Sequence[str], read: Texts) -> Iterator[tuple[list[int], Evidence]]:
        """Only entries are keys. A key is one number, how much the context lets its entry count."""
        assert self.reader
        values, is_key = np.zeros((len(read.factor), len(self.labels)), np.float32), np.zeros(len(read.factor), bool)
        firsts, _, numbers = read.entries.T
        values[firsts], is_key[firsts] = LABEL_SCORE * self.reader.values[numbers] * read.factor[firsts, None], True
        if (poles := polarities(self.labels)) is not None:
            values[read.negations[:, 0]], is_key[read.negations[:, 0]] = _BARE_NEGATION / 2 * poles, True
            values[values @ poles < 0] *= _WEIGHT_OF_BAD
        prepared = Prepared(texts, read.starts, read.lengths, ())
        for batch in self._batches(read):
            keys: Tensor = prepared.padded(read.focus, batch).log()
            real = prepared.padded(is_key, batch) & prepared.real(batch)
            scaled = prepared.padded(values, batch) * real.sum(1).sqrt()[:, None, None]
            yield batch, Evidence(torch.ones(1, 1), keys.unsqueeze(-1), scaled, torch.zeros_like(keys), real)
