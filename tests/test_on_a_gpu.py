"""Whole runs, which only a machine with an NVIDIA GPU can check."""

import pytest
import torch
from safetensors.torch import load_file

import zhuyi
from zhuyi.replay import Replays

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")

SENTENCES = ["我喜欢猫。", "他昨天没有来学校。", "你叫什么名字？", "这本书很有趣。", "我们明天早上八点在车站见面吧。"]


@pytest.mark.parametrize("name", ["zh-en", "zh-en-rnn"])
@pytest.mark.parametrize("precision", ["auto", "float32"])
def test_graphs_and_kernels_give_the_cpus_text(name, precision):
    expected = zhuyi.load(name, device="cpu", precision="float32").translate(SENTENCES)
    translator = zhuyi.load(name, device="cuda", precision=precision)
    assert translator.translate(SENTENCES) == expected
    translator.engine.expect_much_work()
    for _ in range(2):
        assert translator.translate(SENTENCES) == expected == [translator.translate(each) for each in SENTENCES]
    assert len(translator.n_best(SENTENCES[1], 10)) > 5
    assert "cats" in translator.translate("我很喜欢猫。", memory={"我很喜欢狗。": "I like dogs a lot."})
    assert translator.align(SENTENCES[0], expected[0])
    assert "<html" in translator.explain(SENTENCES[0]).html()


@pytest.mark.parametrize("arch", ["transformer", "rnn"])
def test_captured_training_learns_the_same(tmp_path, number_pairs, monkeypatch, arch):
    options = {"arch": arch, "width": 32, "steps": 8, "batch_tokens": 128, "precision": "float32", "dropout": 0.0}
    zhuyi.train(number_pairs(80), tmp_path / "replayed", device="cuda", **options)
    monkeypatch.setattr(Replays, "on", lambda _: None)
    zhuyi.train(number_pairs(80), tmp_path / "eager", device="cuda", **options)
    weights = (load_file(tmp_path / name / "model.safetensors") for name in ("replayed", "eager"))
    torch.testing.assert_close(*weights, atol=2e-3, rtol=0)
