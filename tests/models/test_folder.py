import json
import shutil

import pytest
import torch

import zhuyi
from zhuyi.models.folder import load_model, save_model


@pytest.fixture
def folder(trained_folder, tmp_path):
    return shutil.copytree(trained_folder, tmp_path / "copy")


def test_8_bit_storage_is_small_and_within_half_a_step_of_each_weight(trained_folder, tmp_path):
    model = load_model(trained_folder)
    save_model(model, tmp_path, int8=True)
    assert (tmp_path / "model.safetensors").stat().st_size < 0.3 * (trained_folder / "model.safetensors").stat().st_size
    for exact, stored in zip(model.network.parameters(), load_model(tmp_path).network.parameters(), strict=True):
        assert stored.dtype == torch.float32
        assert (exact - stored).abs().max() <= exact.abs().max() / 253


@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "tokenizer.model"])
@pytest.mark.parametrize("share", [None, 0, 0.5], ids=["missing", "empty", "cut short"])
def test_a_damaged_file_is_named(folder, name, share):
    content = (folder / name).read_bytes()
    (folder / name).unlink()
    if share is not None:
        (folder / name).write_bytes(content[: int(share * len(content))])
    with pytest.raises(zhuyi.ZhuyiError, match=name):
        zhuyi.load(folder)


@pytest.mark.parametrize(
    ("top", "network", "message"),
    [
        ({"format_version": 2, "new_key": 1}, {}, "Upgrade zhuyi"),
        ({"colour": "red"}, {}, "colour: unknown setting"),
        ({}, {"width": 10**9}, "width"),
        ({}, {"width": 8192, "encoder_layers": 64, "feed_forward": 65536}, "does not hold the network"),
    ],
)
def test_a_config_that_does_not_fit_is_refused(folder, top, network, message):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | top | {"network": config["network"] | network}))
    with pytest.raises(zhuyi.ZhuyiError, match=message):
        zhuyi.load(folder)


def test_corrupted_weight_values_are_detected(folder):
    content = bytearray((folder / "model.safetensors").read_bytes())
    content[-3000:-2000] = bytes(1000)
    (folder / "model.safetensors").write_bytes(content)
    with pytest.raises(zhuyi.ZhuyiError, match=r"model\.safetensors is damaged.*checksum"):
        zhuyi.load(folder)
