import os
import shutil

import pytest
import torch
from random_families import SENTENCES

import zhuyi
from zhuyi.devices import has_int8_kernels
from zhuyi.models import unread


@pytest.fixture
def load_lazily(monkeypatch):
    def load(folder, **options):
        with monkeypatch.context() as patched:
            patched.setattr(unread, "LARGEST_FILE_READ_AT_ONCE", 0)
            return zhuyi.load(folder, device="cpu", **options)

    return load


def is_unread(translator):
    return any(isinstance(weight, unread.Unread) for weight in translator.model.outline.parameters())


@pytest.mark.skipif(not has_int8_kernels(torch.device("cpu")), reason="the kernels need AVX2")
@pytest.mark.parametrize("is_long", [False, True])
def test_translating_leaves_the_weights_in_their_file(family, load_lazily, is_long):
    translators = lazy, whole = load_lazily(family.folder), zhuyi.load(family.folder, device="cpu")
    for translator in translators if is_long else ():
        translator.engine.expect_much_work()
    found, expected = (each.n_best(SENTENCES[0], 2, protect=False, **family.languages) for each in translators)
    assert found == expected
    assert is_unread(lazy)
    assert not is_unread(whole)


def test_the_network_is_whole_when_asked_for(family, load_lazily):
    network, expected = load_lazily(family.folder).network, zhuyi.load(family.folder, device="cpu").network
    torch.testing.assert_close(network.state_dict(), expected.state_dict(), atol=0, rtol=0)
    assert all(type(weight) is torch.nn.Parameter and weight.requires_grad for weight in network.parameters())


def test_an_edit_counts_after_the_weights_were_left_unread(trained_folder, load_lazily):
    translator = load_lazily(trained_folder)
    before = translator.translate("one two")
    translator.explain("one two")
    with torch.no_grad():
        for layer in translator.network.decoder:
            layer.cross_attention.output.weight.zero_()
    assert translator.translate("one two") != before


class Table(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("table", torch.randn(600, 16))

    def forward(self, x, positions):
        return x + self.table[positions]


def test_a_module_of_ones_own_gets_its_buffers(number_pairs, load_lazily, tmp_path):
    trained = zhuyi.train(number_pairs(20), tmp_path / "model", width=16, steps=1, positions=Table(), device="cpu")
    loaded = load_lazily(tmp_path / "model", positions=Table())
    assert loaded.translate("one two") == trained.translate("one two")
    assert loaded.network.source_positions.table.equal(trained.network.source_positions.table)


def test_a_loaded_model_outlives_its_folder(trained_folder, load_lazily, tmp_path):
    translator = load_lazily(folder := shutil.copytree(trained_folder, tmp_path / "model"))
    (tmp_path / "other").write_bytes(b"other weights")
    (tmp_path / "other").replace(folder / "model.safetensors")
    assert translator.translate("one two") == "二、一"
    shutil.rmtree(folder)
    assert translator.align("one two", "二 一") == zhuyi.load(trained_folder).align("one two", "二 一")


def test_weights_that_were_written_over_are_not_used(trained_folder, load_lazily, tmp_path):
    translator = load_lazily(folder := shutil.copytree(trained_folder, tmp_path / "model"))
    with (folder / "model.safetensors").open("r+b") as stream:
        stream.seek(-4, os.SEEK_END)
        stream.write(b"more")
    with pytest.raises(zhuyi.ZhuyiError, match="written over"):
        translator.translate("one two")
