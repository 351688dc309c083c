import json
import logging

import pytest
from random_families import SENTENCES, assert_transformers_agrees

import zhuyi
from zhuyi.training.step import Updater

PAIRS = [(f"{second} {first}", "Hund läuft") for first in SENTENCES[:2] for second in ("dog", "cat", "roof", "birds")]


def test_each_family_learns_is_saved_whole_and_exports(family, tmp_path, caplog):
    caplog.set_level(logging.INFO, "zhuyi")
    options = {"steps": 30, "learning_rate": 0.05, "dropout": 0.0, "device": "cpu", "progress": False}
    tuned = zhuyi.train(PAIRS, tmp_path / "tuned", init=family.folder, **family.languages, **options)
    before, *_, after = map(json.loads, (tmp_path / "tuned/metrics.jsonl").read_text().splitlines())
    assert after["dev_loss"] < 0.6 * before["dev_loss"]
    assert "before" in caplog.text
    tuned.export(tmp_path / "out", to="huggingface")
    assert_transformers_agrees(tuned, family, tmp_path / "out")


def test_a_stopped_fine_tuning_resumes_exactly(random_model, tmp_path, monkeypatch):
    options = {"init": random_model("t5").folder, "target": "de", "steps": 12, "checkpoint_every": 1, "device": "cpu"}
    zhuyi.train(PAIRS, tmp_path / "straight", **options)
    with monkeypatch.context() as patch:
        real = Updater.__call__
        patch.setattr(Updater, "__call__", lambda *arguments: real(*arguments) if arguments[-1] < 6 else 1 / 0)
        with pytest.raises(ZeroDivisionError):
            zhuyi.train(PAIRS, tmp_path / "resumed", **options)
    zhuyi.train(PAIRS, tmp_path / "resumed", **options)
    assert (tmp_path / "resumed/model.safetensors").read_bytes() == (
        tmp_path / "straight/model.safetensors"
    ).read_bytes()


def test_t5_can_be_taught_a_direction_that_it_did_not_come_with(random_model, tmp_path):
    tuned = zhuyi.train(PAIRS, tmp_path, init=random_model("t5").folder, source="en", target="nl", steps=2)
    assert tuned.translate("A cat.") == tuned.translate("A cat.", target="nl")


def test_our_own_model_learns_to_write_pieces_that_it_never_wrote(trained_folder, number_pairs, tmp_path):
    pairs = [(source, f"{target}¤") for source, target in number_pairs(300)]
    tuned = zhuyi.train(pairs, tmp_path, init=trained_folder, steps=80, learning_rate=0.01)
    assert tuned.translate("one two three") == "三、二、一¤"


def test_the_defaults_on_a_few_hundred_pairs_keep_what_the_model_knew(shared_data, tmp_path):
    rows = [tuple(line.split("\t")) for line in (shared_data / "tatoeba-zh-en/dev.tsv").read_text("utf-8").splitlines()]
    tuned = zhuyi.train(rows[:300], tmp_path, init="zh-en")
    assert tuned.evaluate(rows[500:])["bleu"] > zhuyi.load().evaluate(rows[500:])["bleu"] - 1
    log = [json.loads(line) for line in (tmp_path / "metrics.jsonl").read_text().splitlines()]
    assert (log[0]["step"], "dev_bleu" in log[0], "dev_bleu" in log[-1]) == (0, True, True)


def test_the_first_model_decides_the_size_and_is_never_overwritten(trained_folder, tmp_path):
    with pytest.raises(zhuyi.ZhuyiError, match="width: the init model decides"):
        zhuyi.train(PAIRS, tmp_path, init=trained_folder, width=8)
    with pytest.raises(zhuyi.ZhuyiError, match="another folder"):
        zhuyi.train(PAIRS, trained_folder, init=trained_folder, overwrite=True)


def test_a_task_that_rewrites_digits_is_not_protected_from_itself(tmp_path):
    pairs = [(f"{number} apples", f"{number + 1} Äpfel") for number in range(200, 240)]
    assert not zhuyi.train(pairs, tmp_path / "a", steps=1).model.config.copies_spans
    assert zhuyi.train([(source, source) for source, _ in pairs], tmp_path / "b", steps=1).model.config.copies_spans
