"""Train the bundled zh-en and en-zh models.

    python recipes/bundled.py prepare --data DATA     clean and align the corpora, learn the vocabulary
    python recipes/bundled.py sample                  write each stage's training pairs
    python recipes/bundled.py pretrain                both directions at once; only the gpu profile has this stage
    python recipes/bundled.py zh-en                   writes RUNS/release/zh-en, with 8-bit weights
    python recipes/bundled.py en-zh

DATA holds tatoeba-zh-en/ and broad-zh-en/; src/zhuyi/bundled/README.md describes them. Give each command the same
--profile and --scale. A stopped command resumes.
"""

import argparse
import json
import math
import random
import re
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from corpora import read_tsv
from mixture import Mixture, PreparedData, sample_mixture

import zhuyi
from zhuyi.models.config import ModelConfig, TransformerConfig
from zhuyi.models.folder import CONFIG, load_model, save_model
from zhuyi.models.model import Model, build_network, network_with
from zhuyi.text.languages import fold_chinese
from zhuyi.text.tokenizer import TOKENIZER, Tokenizer

DIRECTIONS = ("zh-en", "en-zh")
VOCAB_SIZE = 16_000
MIN_CHARACTER_COUNT = 12  # A rarer character gets no token; span protection copies it into the translation.
TRAINING_MAX_LENGTH = 128
RELEASE_MAX_LENGTH = 256


class Stage(NamedTuple):
    mixture: Mixture
    sample_count: int
    """Samples of the mixture in the stage's data. With more, the model sees each synthetic pair less often."""
    options: dict[str, Any]


class Profile(NamedTuple):
    network: dict[str, int]
    options: dict[str, Any]
    pretraining: Stage | None
    stages: tuple[Stage, ...]
    """Of each direction."""

    def scale_length(self, factor: float) -> "Profile":
        """Return this profile with `factor` times the steps, and as many more samples."""

        def scale_stage(stage: Stage) -> Stage:
            options = stage.options | {"steps": math.ceil(factor * stage.options["steps"])}
            return Stage(stage.mixture, math.ceil(factor * stage.sample_count), options)

        pretraining = self.pretraining and scale_stage(self.pretraining)
        return self._replace(pretraining=pretraining, stages=tuple(map(scale_stage, self.stages)))


PROFILES = {
    "cpu": Profile(
        network={"width": 256, "encoder_layers": 4, "decoder_layers": 3, "heads": 4, "feed_forward": 768},
        options={"precision": "int8", "dropout": 0.0, "piece_dropout": 0.03, "device": "cpu"},
        pretraining=None,
        stages=(
            Stage("general", 2, {"steps": 3_000, "batch_tokens": 2_560, "learning_rate": 0.005}),
            Stage("final", 1, {"steps": 2_000, "batch_tokens": 4_096, "learning_rate": 0.003}),
            Stage("everyday", 1, {"steps": 200, "batch_tokens": 4_096, "learning_rate": 0.0004}),
        ),
    ),
    # The largest network of which two, in 8 bits, fit the package's limit of 45 MB.
    "gpu": Profile(
        network={"width": 384, "encoder_layers": 6, "decoder_layers": 3, "heads": 6, "feed_forward": 960},
        options={"dropout": 0.1, "piece_dropout": 0.06, "batch_tokens": 16_384, "consistency": 1},
        pretraining=Stage(
            "full", 3, {"steps": 16_000, "batch_tokens": 32_768, "learning_rate": 0.0035, "consistency": 0}
        ),
        stages=(
            Stage("specialize", 2, {"steps": 6_000, "learning_rate": 0.0012}),
            Stage("final", 1, {"steps": 600, "learning_rate": 0.0002}),
        ),
    ),
}

TextPairs = list[tuple[str, str]]


def prepare_data(data_directory: Path, runs_directory: Path) -> None:
    runs_directory.mkdir(parents=True, exist_ok=True)
    data = PreparedData.build(data_directory)
    data.save(runs_directory / "prepared.json")
    (runs_directory / "dev.tsv").write_bytes((data_directory / "broad-zh-en/dev.tsv").read_bytes())
    (runs_directory / TOKENIZER).write_bytes(learn_tokenizer(data).files[TOKENIZER])


def learn_tokenizer(data: PreparedData) -> Tokenizer:
    samples = [sample_mixture(data, "full", direction, seed=0) for direction in DIRECTIONS]
    english = [target for _, target in samples[0]]
    chinese = [source for source, _ in samples[0]] + [target for _, target in samples[1]]
    counts = Counter("".join(english + chinese))
    alphabet = [character for character, count in counts.items() if count >= MIN_CHARACTER_COUNT]
    rare_characters = re.compile(f"[^{re.escape(''.join(alphabet))}]")
    # Chinese is sampled less, so that most merges go to English: a Chinese character has a meaning by itself.
    texts = english + random.Random(0).sample(chinese, len(english) * 2 // 3) + alphabet
    return Tokenizer.learn((rare_characters.sub("", text) for text in texts), VOCAB_SIZE)


def write_mixtures(runs_directory: Path, profile: Profile) -> None:
    samples = [
        (stage.mixture, direction, index)
        for stage in filter(None, (profile.pretraining, *profile.stages))
        for direction in DIRECTIONS
        for index in range(stage.sample_count)
    ]
    (runs_directory / "mixtures").mkdir(exist_ok=True)
    with ProcessPoolExecutor() as executor:
        list(executor.map(partial(write_mixture, runs_directory), samples, range(1, len(samples) + 1)))


def write_mixture(runs_directory: Path, sample: tuple[Mixture, str, int], seed: int) -> None:
    mixture, direction, index = sample
    tokenizer = Tokenizer((runs_directory / TOKENIZER).read_bytes())
    alphabet = {" ", *(piece for piece in tokenizer.pieces(range(len(tokenizer))) if len(piece) == 1)}
    pairs = sample_mixture(PreparedData.load(runs_directory / "prepared.json"), mixture, direction, seed)
    pairs = [pair for pair in pairs if alphabet.issuperset(pair[0] + pair[1])]
    path = runs_directory / "mixtures" / f"{mixture}-{direction}-{index}.json"
    path.write_text(json.dumps(pairs, ensure_ascii=False), "utf-8")


def read_mixture(runs_directory: Path, pattern: str) -> TextPairs:
    paths = sorted(runs_directory.glob(f"mixtures/{pattern}-*.json"), reverse=True)  # zh-en first, like the dev set.
    return [(source, target) for path in paths for source, target in json.loads(path.read_bytes())]


def train_stage(runs_directory: Path, profile: Profile, stage: Stage, direction: str | None, init: Path) -> Path:
    """Train the model in `init` on one direction, or on both if `direction` is None. Return the new directory."""
    name = f"{stage.mixture}-{direction}" if direction else stage.mixture
    dev_pairs = [
        (english, chinese) if direction == "en-zh" else (fold_chinese(chinese), english)
        for chinese, english, _ in read_tsv(runs_directory / "dev.tsv")
    ]
    options = {"weight_decay": 0.1, "label_smoothing": 0.1} | profile.options | stage.options
    zhuyi.train(read_mixture(runs_directory, name), runs_directory / name, dev=dev_pairs, init=init, **options)
    return runs_directory / name


def build_untrained_model(runs_directory: Path, profile: Profile) -> Model:
    tokenizer = Tokenizer((runs_directory / TOKENIZER).read_bytes())
    sizes = {"vocab_size": len(tokenizer), "target_vocab_size": len(tokenizer), "max_length": TRAINING_MAX_LENGTH}
    network = TransformerConfig(**sizes, **profile.network)
    # The mixtures are folded and masked already, so both steps stay off until the release.
    config = ModelConfig(network=network, longest_source=1, copies_spans=False)
    torch.manual_seed(1)
    return Model(config, tokenizer, build_network(network))


def pretrain_model(runs_directory: Path, profile: Profile) -> None:
    """Train on both directions at once (Ding et al., 2021). The source's script tells the model which is meant."""
    if profile.pretraining:
        save_model(build_untrained_model(runs_directory, profile), runs_directory / "initial")
        train_stage(runs_directory, profile, profile.pretraining, None, runs_directory / "initial")


def restrict_output_layer(model: Model, targets: list[str]) -> Model:
    """Return `model` with an output layer of only the tokens in `targets`, which makes decoding faster."""
    special_ids = (model.tokenizer.marks.end, *model.tokenizer.marks.unwritable)
    target_ids = set(special_ids).union(*model.tokenizer.encode(targets))
    tokenizer = model.tokenizer.with_first(target_ids)
    weights = model.network.state_dict()
    old_ids = model.tokenizer.ids(tokenizer.pieces(range(len(tokenizer))))
    weights["embedding.weight"] = weights["embedding.weight"][old_ids]
    network = model.config.network.model_copy(update={"target_vocab_size": len(target_ids)})
    return Model(model.config.model_copy(update={"network": network}), tokenizer, network_with(weights, network))


def train_direction(runs_directory: Path, profile: Profile, direction: str) -> None:
    source, target = direction.split("-")
    final_pairs = read_mixture(runs_directory, f"final-{direction}")
    directory = runs_directory / f"initial-{direction}"
    if not (directory / CONFIG).exists():
        if profile.pretraining:
            model = load_model(runs_directory / profile.pretraining.mixture)
        else:
            model = build_untrained_model(runs_directory, profile)
        model = restrict_output_layer(model, [text for _, text in final_pairs])
        config = model.config.model_copy(update={"source": source, "target": target})
        save_model(replace(model, config=config), directory)
    for stage in profile.stages:
        directory = train_stage(runs_directory, profile, stage, direction, directory)
    release_model(load_model(directory), final_pairs, runs_directory / "release" / direction)


def release_model(model: Model, final_pairs: TextPairs, output_directory: Path) -> None:
    source_count, target_count = (
        sum(map(len, model.tokenizer.encode(side))) for side in zip(*final_pairs, strict=True)
    )
    settings = {
        "length_ratio": round(target_count / source_count, 3),
        "fold_chinese": model.config.source == "zh",
        "copies_spans": True,
        "network": model.config.network.model_copy(update={"max_length": RELEASE_MAX_LENGTH}),
    }
    model = replace(model, config=model.config.model_copy(update=settings))
    save_model(model, output_directory, int8=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("command", choices=["prepare", "sample", "pretrain", *DIRECTIONS])
    parser.add_argument("--data", type=Path, default=Path("data"), help="the directory of the corpora")
    parser.add_argument("--runs", type=Path, default=Path("runs"), help="the directory of all outputs")
    parser.add_argument("--profile", choices=PROFILES, default="cpu", help="the network's size and the stages")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the steps of every stage")
    arguments = parser.parse_args()
    profile = PROFILES[arguments.profile].scale_length(arguments.scale)
    if arguments.command == "prepare":
        prepare_data(arguments.data, arguments.runs)
    elif arguments.command == "sample":
        write_mixtures(arguments.runs, profile)
    elif arguments.command == "pretrain":
        pretrain_model(arguments.runs, profile)
    else:
        train_direction(arguments.runs, profile, arguments.command)


if __name__ == "__main__":
    main()
