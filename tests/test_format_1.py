"""What a release with format version 1 stored. Every later release must open it, so these files never change."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import zhuyi
from zhuyi.models.model import build_network
from zhuyi.training.optimizer import Optimizer
from zhuyi.training.run_folder import RunFolder

STORED = Path(__file__).parent / "format_1"
EXPECTED = json.loads((STORED / "expected.json").read_text("utf-8"))
RETIRED_ZH_EN_OPTIONS = {"init": "zh-en", "steps": 4, "precision": "float32", "device": "cpu"}


@pytest.mark.parametrize("name", ["transformer", "rnn"])
def test_a_translator_gives_what_it_gave(name):
    (found,) = zhuyi.load(STORED / name, precision="float32").n_best("one two", 1)
    assert [found.text, found.score] == pytest.approx(EXPECTED[name], abs=1e-3)


def test_a_classifier_gives_what_it_gave():
    found = zhuyi.load(STORED / "classifier").classify("one, but not two 三 or eight")
    assert found.probabilities == pytest.approx(EXPECTED["classifier"], abs=1e-4)


def test_a_checkpoint_resumes_to_the_stored_model(tmp_path, caplog):
    folder = shutil.copytree(STORED / "stopped", tmp_path / "run")
    with caplog.at_level("INFO", "zhuyi"):
        zhuyi.train(
            STORED / "pairs.tsv", folder, steps=60, width=16, layers=1, dropout=0, precision="float32", device="cpu"
        )
    assert "Resuming after step 57" in caplog.text
    weights = (load_file(each / "model.safetensors") for each in (folder, STORED / "transformer"))
    torch.testing.assert_close(*weights, atol=2e-3, rtol=0)


def test_run_stopped_with_retired_zh_en_resumes(tmp_path, caplog):
    """The stored run lacks its 59 MB checkpoint, so one of the same shapes is made here."""
    output_directory = shutil.copytree(STORED / "stopped_zh_en", tmp_path / "run")
    run_directory = RunFolder(output_directory)
    network = build_network(run_directory.saved_plan().model.network)
    state = {f"network.{name}": weight for name, weight in network.state_dict().items()}
    run_directory.save_checkpoint(2, state | Optimizer(network, 0, muon=True).state, [])
    with caplog.at_level("INFO", "zhuyi"):
        translator = zhuyi.train(output_directory / "pairs.tsv", output_directory, **RETIRED_ZH_EN_OPTIONS)
    assert "Resuming after step 2" in caplog.text
    torch.testing.assert_close(translator.network.state_dict(), network.state_dict(), atol=5e-3, rtol=0)
    # Of the tokenizer that release 0.1.0 saved at the end of this run.
    digest = hashlib.sha256((output_directory / "tokenizer.model").read_bytes()).hexdigest()
    assert digest == "b652ca37a69e32642e8797e74cdb97e2f11ecd53df6bcae3d18fd2ff3936cd33"


def test_run_stopped_before_first_checkpoint_restarts_from_current_zh_en(tmp_path):
    output_directory = shutil.copytree(STORED / "stopped_zh_en", tmp_path / "run")
    translator = zhuyi.train(output_directory / "pairs.tsv", output_directory, **RETIRED_ZH_EN_OPTIONS)
    assert len(translator.tokenizer) == len(zhuyi.load().tokenizer)
    assert "hungry" in translator.translate("我饿了。")
