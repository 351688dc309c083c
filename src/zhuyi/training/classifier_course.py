"""Getting a classifier's run ready: from the user's labelled texts to counts and a plan."""

import hashlib
import json
import math
from collections import Counter
from copy import deepcopy
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch

from zhuyi.classifying.features import FEATURES, Reader, Texts
from zhuyi.classifying.lexicon import MOST_LABELS, merged, read_lexicons
from zhuyi.classifying.model import ClassifierModel
from zhuyi.classifying.network import COMMON_UNITS, ClassifierNetwork
from zhuyi.errors import ZhuyiError
from zhuyi.models.config import ClassifierConfig, ReadOptions, TrainOptions
from zhuyi.opening import full_id
from zhuyi.text.labelled import Labelled, read_labelled
from zhuyi.text.pairs import Data
from zhuyi.training.classification import ClassificationTask, ClassifierPlan, Examples, layouts
from zhuyi.training.corpus import DEV_SHARE, MOST_DEV_PAIRS
from zhuyi.training.run_folder import RunFolder
from zhuyi.training.schedule import given_or, precision_for
from zhuyi.training.team import Team

_MOST_COUNTS = 4_000_000  # Features times labels.
_MOST_CHARACTERS, _FEWEST_OCCURRENCES = 50_000_000, 20
_RATE, _TEXTS_FOR_FULL_RATE = 0.005, 1000  # On fewer texts the network would learn accidents, and the counts do better.
_EPOCHS, _FEWEST_STEPS, _MOST_USUAL_STEPS = 3, 60, 5000
_ENOUGH_ENCODER_STEPS = 200  # An encoder is slow, so past this it gets a single epoch.


class ClassifierCourse:
    learned_tokenizer = None

    def __init__(self, data: Data, dev: Data | None, reading: ReadOptions, options: TrainOptions, team: Team) -> None:
        self.options, self.device, self.languages = options, team.device, dict[str, str | None]()
        self.lexicon = merged(read_lexicons(options.lexicon, reading.encoding))
        given = [read_labelled(each, reading.columns, reading.encoding) for each in (data, dev) if each is not None]
        self.digest = hashlib.sha256(json.dumps([given, list(self.lexicon.items())]).encode()).hexdigest()
        self.labels = [label for label, _ in Counter(given[0].labels).most_common()]
        if not 2 <= len(self.labels) <= min(MOST_LABELS, max(3, 0.8 * len(given[0].texts))):
            raise ZhuyiError(
                f"The {len(given[0].texts):,} texts have {len(self.labels):,} different labels. "
                f"A classifier needs from 2 to {MOST_LABELS:,}, with several texts for each. "
                "If the wrong column was read, name both with --columns."
            )
        self.is_held_out = dev is None
        self.training, self.dev = given if dev is not None else _hold_out(given[0], options.seed)
        self.numbers = {label.casefold(): number for number, label in enumerate(self.labels)}
        if unknown := {label for label in self.dev.labels if label.casefold() not in self.numbers}:
            raise ZhuyiError(f"The dev set has labels that the training data lacks: {', '.join(sorted(unknown)[:20])}.")
        self.dev_share = len(self.dev.texts) / len(self.training.texts)

    def prepare(self, folder: RunFolder, stopped: ClassifierPlan | None, scratch: Path) -> None:
        if (characters := sum(map(len, self.training.texts))) > _MOST_CHARACTERS:
            raise ZhuyiError(
                f"A classifier trains on up to {_MOST_CHARACTERS:,} characters, and these are {characters:,}."
            )
        self.reader, self.encoder = Reader(self.lexicon, self.labels), cast(Any, None)
        self.read = self.reader(self.training.texts)
        self.tables = _count(self.read, self._numbered(self.training), len(self.labels))
        if self.options.init:
            from zhuyi.classifying.encoder import Encoder

            self.encoder = Encoder.pretrained(full_id(self.options.init))

    def plan(self, epochs: float | None) -> ClassifierPlan:
        options, batch_tokens = self.options, self.options.batch_tokens or (1024 if self.encoder else 8192)
        per_epoch = len(layouts(self.read.lengths, batch_tokens, np.random.default_rng([options.seed, 0])))
        usual = int(np.clip(_EPOCHS * per_epoch, _FEWEST_STEPS, _MOST_USUAL_STEPS))
        if self.encoder:
            usual = min(usual, max(per_epoch, _ENOUGH_ENCODER_STEPS))
        config = ClassifierConfig(
            labels=self.labels,
            features=len(self.tables["hashes"]),
            width=options.width or 32,
            dropout=given_or(options.dropout, 0.1),
            encoder=self.encoder and self.encoder.settings,
        )
        return ClassifierPlan(
            model=config,
            fine_tunes=bool(self.encoder),
            steps=options.steps or (math.ceil(epochs * per_epoch) if epochs else usual),
            steps_per_epoch=per_epoch,
            batch_tokens=batch_tokens,
            learning_rate=options.learning_rate
            or _RATE * (1 if self.encoder else min(1, len(self.read.lengths) / _TEXTS_FOR_FULL_RATE)),
            weight_decay=given_or(options.weight_decay, 0.05),
            label_smoothing=given_or(options.label_smoothing, 0),
            precision=precision_for(options, self.device) if self.encoder else "float32",
            seed=options.seed,
        )

    def task(self, plan: ClassifierPlan) -> ClassificationTask:
        torch.manual_seed(plan.seed)
        network = ClassifierNetwork(plan.model, deepcopy(self.encoder))
        network.load_state_dict({name: torch.from_numpy(each) for name, each in self.tables.items()}, strict=False)
        model = ClassifierModel(plan.model, self.lexicon, network.to(self.device))
        training, dev = (
            Examples(model.prepare(part.texts, read), self._numbered(part))
            for part, read in ((self.training, self.read), (self.dev, self.reader(self.dev.texts)))
        )
        return ClassificationTask(model, plan, training, dev)

    def describe(self, task: ClassificationTask) -> str:
        return (
            f"Data: {len(self.training.texts):,} training texts, {len(self.dev.texts):,} "
            f"{'held out for dev' if self.is_held_out else 'dev texts'}; labels: {', '.join(self.labels[:10])}"
            f"{', ...' * (len(self.labels) > 10)}.\n"
            f"Model: classifier, {task.plan.model.features:,} features, {len(self.lexicon):,} lexicon entries."
        )

    def _numbered(self, part: Labelled) -> np.ndarray:
        return np.array([self.numbers[label.casefold()] for label in part.labels])


def _hold_out(data: Labelled, seed: int) -> tuple[Labelled, Labelled]:
    """The texts of a label that has only one or two stay in training."""
    totals, size = Counter(data.labels), min(math.ceil(DEV_SHARE * len(data.texts)), MOST_DEV_PAIRS)
    order = sorted(np.random.default_rng(seed).permutation(len(data.texts)), key=lambda n: totals[data.labels[n]] < 3)
    training, dev = (
        Labelled(*([side[n] for n in sorted(part)] for side in data)) for part in (order[size:], order[:size])
    )
    return training, dev


def _count(read: Texts, labels: np.ndarray, label_count: int) -> dict[str, np.ndarray]:
    """The network's tables: in how many texts of each label each feature occurs, and which units are common."""
    hashes, features = np.unique(read.features.ravel(), return_inverse=True)
    texts = np.arange(len(labels)).repeat(read.lengths * FEATURES)
    occurrences = np.sort(features * len(labels) + texts)
    feature, text = np.divmod(occurrences[np.diff(occurrences, prepend=-1) != 0], len(labels))
    kept = np.sort(np.argsort(-np.bincount(feature), kind="stable")[: _MOST_COUNTS // label_count])
    rows = np.zeros(len(hashes), np.int64)
    rows[kept] = 1 + np.arange(len(kept))
    counts = np.bincount(rows[feature] * label_count + labels[text], minlength=(len(kept) + 1) * label_count)
    counts[:label_count] = 0
    frequency = np.bincount(rows[features[::FEATURES]], minlength=len(kept) + 1)
    # A rare unit's vector would learn its few texts by heart.
    common, ranked = np.zeros(len(kept) + 1, np.int16), 1 + np.argsort(-frequency[1:], kind="stable")[:COMMON_UNITS]
    common[ranked] = np.arange(1, len(ranked) + 1) * (frequency[ranked] >= _FEWEST_OCCURRENCES)
    # By features, not by texts: if one label's texts are longer, every word would seem to lean to it.
    totals = counts.reshape(-1, label_count).sum(0) + 1
    shares = totals / totals.sum()
    return {"hashes": hashes[kept], "counts": counts.reshape(-1, label_count), "common": common, "label_shares": shares}
