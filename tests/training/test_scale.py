import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file

import zhuyi
from zhuyi.replay import Replays
from zhuyi.text import pairs as reading
from zhuyi.text.tokenizer import Tokenizer
from zhuyi.training import batches, step, translator_course
from zhuyi.training.corpus import Sentences
from zhuyi.training.packing import with_common_shape
from zhuyi.training.splitting import halves_of, split_pieces
from zhuyi.training.translation import TranslationTask

SMALL = {"width": 16, "steps": 6, "dropout": 0.0, "batch_tokens": 128, "precision": "float32", "device": "cpu"}
TOKENIZER = Tokenizer.learn(["the other weather 我们的天气"] * 9, 300)


def assert_same_weights(first, second):
    torch.testing.assert_close(
        *(load_file(folder / "model.safetensors") for folder in (first, second)), atol=2e-3, rtol=0
    )
    losses = [[json.loads(line)["loss"] for line in (folder / "metrics.jsonl").open()] for folder in (first, second)]
    assert losses[0] == pytest.approx(losses[1], abs=2e-3)


def stop_at(monkeypatch, last):
    real = step.Updater.__call__

    def dying(self, layout, number):
        if number == last:
            raise KeyboardInterrupt
        return real(self, layout, number)

    monkeypatch.setattr(step.Updater, "__call__", dying)


@pytest.mark.parametrize("arch", ["transformer", "classifier"])
def test_two_processes_resume_a_run_and_learn_what_one_does(tmp_path, number_pairs, write_table, monkeypatch, arch):
    data = write_table((source, target[0] if arch == "classifier" else target) for source, target in number_pairs(80))
    options = SMALL | {"arch": arch}
    zhuyi.train(data, tmp_path / "one", **options)
    stop_at(monkeypatch, 3)
    with pytest.raises(KeyboardInterrupt):
        zhuyi.train(data, tmp_path / "two", checkpoint_every=1, **options)
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    ]
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    done = subprocess.run(
        [*torchrun, "-m", "zhuyi", "train", data, "-o", tmp_path / "two", *flags], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("in 2 processes") == done.stderr.count("Resuming after step 2") == 1
    assert_same_weights(tmp_path / "one", tmp_path / "two")


@pytest.mark.parametrize("arch", ["transformer", "rnn"])
def test_running_out_of_memory_splits_the_batch_and_learns_the_same(tmp_path, number_pairs, monkeypatch, arch):
    zhuyi.train(number_pairs(80), tmp_path / "whole", arch=arch, **SMALL)
    real = TranslationTask.collate

    def cramped(self, layout, part=0, parts=1):
        if self.training and parts < 4:
            raise torch.OutOfMemoryError
        return real(self, layout, part, parts)

    monkeypatch.setattr(TranslationTask, "collate", cramped)
    zhuyi.train(number_pairs(80), tmp_path / "parts", arch=arch, **SMALL)
    assert_same_weights(tmp_path / "whole", tmp_path / "parts")


def test_a_captured_step_learns_the_same(tmp_path, number_pairs, monkeypatch, capture_on_cpu):
    options = SMALL | {"dropout": 0.1, "word_dropout": 0.1, "consistency": 1.0}
    zhuyi.train(number_pairs(80), tmp_path / "eager", **options)
    monkeypatch.setattr(Replays, "on", lambda _: Replays(capture_on_cpu))
    zhuyi.train(number_pairs(80), tmp_path / "replayed", **options)
    assert_same_weights(tmp_path / "eager", tmp_path / "replayed")


def test_a_large_corpus_is_tokenised_once_and_resumes_exactly(tmp_path, number_pairs, write_table, monkeypatch):
    for module in (reading, translator_course):
        monkeypatch.setattr(module, "PAIRS_IN_A_PART", 30)
    monkeypatch.setattr(batches, "_PAIRS_IN_A_SHARD", 50)
    data, options = write_table(number_pairs(200)), SMALL | {"steps": 20, "piece_dropout": 0.2, "checkpoint_every": 1}
    zhuyi.train(data, tmp_path / "straight", **options)
    with monkeypatch.context() as patch:
        stop_at(patch, 15)
        with pytest.raises(KeyboardInterrupt):
            zhuyi.train(data, tmp_path / "resumed", **options)
    monkeypatch.setattr(translator_course.TranslatorCourse, "_training_parts", lambda _: iter(()))
    zhuyi.train(data, tmp_path / "resumed", **options)
    assert len({(tmp_path / name / "model.safetensors").read_bytes() for name in ("straight", "resumed")}) == 1
    assert not (tmp_path / "resumed" / ".token-cache").exists()


@given(st.lists(st.text("the other我们的天气<", max_size=20), min_size=1, max_size=5), st.integers(0, 9))
def test_split_pieces_spell_the_same_text(texts, seed):
    whole = Sentences.of(TOKENIZER.encode(texts), TOKENIZER.marks.end)
    split = split_pieces(halves_of(TOKENIZER), 0.7, 16, whole, np.random.default_rng(seed))
    assert TOKENIZER.decode(split[n] for n in range(len(texts))) == texts
    assert (split.lengths <= np.maximum(whole.lengths, 16)).all()


@pytest.mark.parametrize("arch", ["transformer", "rnn"])
def test_a_part_on_each_core_learns_what_one_core_does(tmp_path, number_pairs, arch):
    before = torch.get_num_threads()
    try:
        for cores in (1, 3):
            torch.set_num_threads(cores)
            zhuyi.train(number_pairs(300), tmp_path / str(cores), arch=arch, **SMALL | {"batch_tokens": 1024})
    finally:
        torch.set_num_threads(before)
    assert_same_weights(tmp_path / "1", tmp_path / "3")


def test_padding_to_a_common_shape_changes_nothing(tmp_path, number_pairs, monkeypatch):
    zhuyi.train(number_pairs(80), tmp_path / "tight", arch="rnn", **SMALL)
    real = batches.Batches.collate
    monkeypatch.setattr(batches.Batches, "collate", lambda self, layout, to: real(self, with_common_shape(layout), to))
    zhuyi.train(number_pairs(80), tmp_path / "padded", arch="rnn", **SMALL)
    assert_same_weights(tmp_path / "tight", tmp_path / "padded")
