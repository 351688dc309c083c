import json
import logging
import shutil
import signal
import subprocess
import sys
import time
from itertools import count

import pytest
import torch

import zhuyi
from zhuyi.text.pairs import read_pairs
from zhuyi.training import budget, run
from zhuyi.training.corpus import hold_out
from zhuyi.training.run_folder import RunFolder
from zhuyi.training.step import Updater

TINY = {"width": 16, "steps": 40, "batch_tokens": 64, "device": "cpu", "progress": False}
MODEL_FILES = {
    "config.json",
    "model.safetensors",
    "tokenizer.model",
    "training.json",
    "metrics.jsonl",
    "learning_curve.png",
}


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def weights(folder):
    return (folder / "model.safetensors").read_bytes()


def metrics(folder):
    return [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]


@pytest.fixture
def pairs(number_pairs):
    return number_pairs(60)


@pytest.fixture
def stop_after(monkeypatch, pairs):
    """Runs to step `last`, with a checkpoint after each, and dies in the next."""

    def call(last, folder, **options):
        real = Updater.__call__

        def dying(*arguments):
            if arguments[-1] > last:
                raise KeyboardInterrupt
            return real(*arguments)

        with monkeypatch.context() as patch:
            patch.setattr(Updater, "__call__", dying)
            with pytest.raises(KeyboardInterrupt):
                zhuyi.train(pairs, folder, checkpoint_every=1, **TINY | options)

    return call


def test_the_transformer_learns_to_reverse_and_dev_bleu_counts_chinese_characters(trained_folder, number_pairs):
    assert set(contents(trained_folder)) == MODEL_FILES
    assert (trained_folder / "learning_curve.png").read_bytes().startswith(b"\x89PNG")
    assert metrics(trained_folder)[-1]["dev_bleu"] > 80
    scores = zhuyi.load(trained_folder).evaluate(number_pairs(100, seed=9))
    assert scores["bleu"] > 80
    assert "tok:zh" in scores["signature"]


def test_the_recurrent_translator_learns_it_too(tmp_path, number_pairs):
    translator = zhuyi.train(number_pairs(1000), tmp_path, arch="rnn", width=48, steps=200, dropout=0.0)
    assert translator.evaluate(number_pairs(100, seed=9))["bleu"] > 80


def test_40_pairs_train_with_no_options(tmp_path, number_pairs):
    pairs = number_pairs(40)
    translator = zhuyi.train(pairs, tmp_path / "model")
    assert len(translator.tokenizer) < 1000
    assert translator.evaluate(pairs)["bleu"] > 70


def test_a_5000_word_line_is_left_out_and_named(tmp_path, pairs, write_table, caplog):
    endless = ("one two " * 2500, "一")
    zhuyi.train(
        write_table([*pairs, endless]), tmp_path / "model", dev=write_table([endless, *pairs[:3]], "dev.tsv"), **TINY
    )
    assert [message.split(",")[0] for message in caplog.messages if "Left out" in message] == [
        "Left out of training",
        "Left out of dev",
    ]
    assert "pairs.tsv, line 61" in caplog.text
    assert "dev.tsv, line 1" in caplog.text


def test_no_held_out_source_is_trained_on(pairs):
    training, dev = hold_out(read_pairs([(source, target + end) for source, target in pairs for end in "。！"]), seed=1)
    assert len(training) + len(dev) == 2 * len(pairs)
    assert dev.sources
    assert not set(training.sources) & set(dev.sources)


@pytest.mark.parametrize(
    "options", [{}, {"arch": "rnn"}, {"precision": "bfloat16"}, {"precision": "int8", "batch_tokens": 512}], ids=str
)
def test_17_steps_and_23_more_give_the_weights_of_40(tmp_path, pairs, stop_after, caplog, options):
    caplog.set_level(logging.INFO, "zhuyi")
    zhuyi.train(pairs, tmp_path / "straight", **TINY | options)
    stop_after(17, tmp_path / "resumed", **options)
    zhuyi.train(pairs, tmp_path / "resumed", **TINY | options)
    assert "Resuming after step 17 of 40" in caplog.text
    assert weights(tmp_path / "resumed") == weights(tmp_path / "straight")
    assert [entry["loss"] for entry in metrics(tmp_path / "resumed")] == [
        entry["loss"] for entry in metrics(tmp_path / "straight")
    ]
    assert set(contents(tmp_path / "resumed")) == MODEL_FILES


def test_a_really_killed_process_resumes_exactly(tmp_path, pairs, write_table, cli):
    command = [
        "train",
        write_table(pairs),
        "--width",
        16,
        "--steps",
        50,
        "--checkpoint-every",
        1,
        "--device",
        "cpu",
        "-o",
    ]
    process = subprocess.Popen([sys.executable, "-m", "zhuyi", *map(str, command), tmp_path / "killed"])
    while process.poll() is None and not list(tmp_path.glob("killed/checkpoints/step-*")):
        time.sleep(0.005)
    process.kill()
    assert process.wait() == -signal.SIGKILL
    assert "Resuming" in cli(*command, tmp_path / "killed").err
    cli(*command, tmp_path / "straight")
    assert weights(tmp_path / "killed") == weights(tmp_path / "straight")
    assert set(contents(tmp_path / "killed")) == MODEL_FILES


def test_a_checkpoint_cut_short_gives_way_to_the_one_before(tmp_path, pairs, stop_after, caplog):
    caplog.set_level(logging.INFO, "zhuyi")
    zhuyi.train(pairs, tmp_path / "straight", **TINY)
    stop_after(17, tmp_path / "resumed")
    newest = max(tmp_path.glob("resumed/checkpoints/step-*"))
    newest.write_bytes(newest.read_bytes()[:-100])
    zhuyi.train(pairs, tmp_path / "resumed", **TINY)
    assert f"{newest} is damaged or cut short" in caplog.text
    assert "Resuming after step 16" in caplog.text
    assert weights(tmp_path / "resumed") == weights(tmp_path / "straight")


@pytest.mark.parametrize("finished", [False, True])
def test_other_data_or_settings_overwrite_nothing(tmp_path, pairs, stop_after, finished):
    stop_after(5, tmp_path)
    if finished:
        zhuyi.train(pairs, tmp_path, **TINY)
    before = contents(tmp_path)
    with pytest.raises(zhuyi.ZhuyiError, match=r"different data.*--overwrite"):
        zhuyi.train(pairs[1:], tmp_path, **TINY)
    with pytest.raises(zhuyi.ZhuyiError, match=r"different settings \(seed\)"):
        zhuyi.train(pairs, tmp_path, seed=2, **TINY)
    assert contents(tmp_path) == before


def test_a_finished_run_says_so_and_stays_usable_while_it_is_replaced(tmp_path, pairs, stop_after, caplog):
    zhuyi.train(pairs, tmp_path, **TINY)
    before = contents(tmp_path)
    zhuyi.train(pairs, tmp_path, **TINY)
    assert "finished" in caplog.text
    assert contents(tmp_path) == before
    stop_after(5, tmp_path, width=32, overwrite=True)
    assert zhuyi.load(tmp_path).model.config.network.width == 16
    assert zhuyi.train(pairs, tmp_path, **TINY | {"width": 32}).model.config.network.width == 32


def test_someone_elses_files_are_kept(tmp_path, pairs):
    (tmp_path / "checkpoints").mkdir()
    (tmp_path / "checkpoints" / "notes.txt").write_text("mine")
    (tmp_path / "config.json").write_text("{}")
    with pytest.raises(zhuyi.ZhuyiError, match=r"already holds config\.json"):
        zhuyi.train(pairs, tmp_path, **TINY)
    zhuyi.train(pairs, tmp_path, overwrite=True, **TINY)
    assert set(contents(tmp_path)) == MODEL_FILES | {"checkpoints/notes.txt"}


def test_a_second_run_on_one_folder_is_refused(tmp_path, pairs):
    with RunFolder(tmp_path).locked(), pytest.raises(zhuyi.ZhuyiError, match="Another run"):
        zhuyi.train(pairs, tmp_path, **TINY)


def test_a_loss_that_is_not_a_number_stops_the_run(tmp_path, pairs):
    with pytest.raises(zhuyi.ZhuyiError, match="lower --learning-rate"):
        zhuyi.train(pairs, tmp_path, learning_rate=1e30, **TINY)
    assert not (tmp_path / "model.safetensors").exists()


def test_minutes_become_steps_once_and_resuming_keeps_them(tmp_path, pairs, stop_after, monkeypatch):
    clock = count()
    for module in (budget, run):
        monkeypatch.setattr(module, "perf_counter", lambda: next(clock))  # A step seems to take a second.
    stop_after(5, tmp_path, steps=None, minutes=1)
    planned = json.loads((tmp_path / "checkpoints" / "training.json").read_text())["plan"]["steps"]
    assert 35 < planned < 60
    monkeypatch.delattr(run, "plan_within")
    zhuyi.train(pairs, tmp_path, **TINY | {"steps": None, "minutes": 1})
    assert metrics(tmp_path)[-1]["step"] == planned


def test_your_own_positions_are_trained_saved_and_asked_for(tmp_path, pairs):
    class Ramp(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.slope = torch.nn.Parameter(torch.zeros(16))

        def forward(self, x, positions):
            return x + positions.unsqueeze(-1) * self.slope

    zhuyi.train(pairs, tmp_path / "model", positions=Ramp(), **TINY)
    moved = shutil.move(tmp_path / "model", tmp_path / "移动了")
    assert zhuyi.load(moved, positions=Ramp()).network.source_positions.slope.any()
    with pytest.raises(zhuyi.ZhuyiError, match="positions="):
        zhuyi.load(moved)


def test_training_leaves_the_callers_random_numbers_alone(tmp_path, pairs):
    before = torch.get_rng_state()
    zhuyi.train(pairs, tmp_path, **TINY)
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"epoch": 3}, "epoch: unknown setting"),
        ({"epochs": 3}, "only one of"),
        ({"heads": 3}, "does not divide"),
        ({"plain": True}, "for arch 'rnn' only"),
        ({"vocab_size": 100}, "too small"),
        ({"device": "tpu"}, "no device 'tpu'"),
    ],
)
def test_a_bad_option_is_named_and_leaves_no_folder(tmp_path, pairs, options, message):
    with pytest.raises(zhuyi.ZhuyiError, match=message):
        zhuyi.train(pairs, tmp_path / "model", **TINY | options)
    assert not (tmp_path / "model").exists()


def test_interrupted_overwrite_keeps_old_model_directory(trained_folder, number_pairs, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    def read_files():
        return {path.name: path.read_bytes() for path in output_directory.iterdir() if path.is_file()}

    output_directory = shutil.copytree(trained_folder, tmp_path / "model")
    old_files = read_files()
    options = {"width": 16, "steps": 4, "checkpoint_every": 2, "overwrite": True, "device": "cpu"}
    with monkeypatch.context() as patch:
        patch.setattr("zhuyi.training.run_folder.RunFolder.publish", interrupt)
        with pytest.raises(KeyboardInterrupt):
            zhuyi.train(number_pairs(40), output_directory, **options)
    assert read_files() == old_files
    zhuyi.train(number_pairs(40), output_directory, **options)
    assert {path.name for path in output_directory.iterdir()} == set(old_files)
    assert all(content != old_files[name] for name, content in read_files().items())
