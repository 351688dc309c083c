import json
import shutil

import pytest

import zhuyi
from zhuyi import catalog

ZH_EN = "Helsinki-NLP/opus-mt-zh-en"
EN_ZH = "Helsinki-NLP/opus-mt-en-zh"


@pytest.fixture
def hub(fake_hub, random_model):
    for repository in (ZH_EN, EN_ZH):
        fake_hub.publish(repository, random_model(repository.partition("/")[2]).folder)
    return fake_hub


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        (None, None, ZH_EN),
        ("zh-TW", None, ZH_EN),
        (None, "English", ZH_EN),
        ("en", None, EN_ZH),
        (None, "zh-Hant", EN_ZH),
        ("zh", "ja", "facebook/m2m100_418M"),
        ("en", "bo", "google/madlad400-3b-mt"),
    ],
)
def test_best_resolves_to_a_permissive_model(fake_hub, source, target, expected):
    assert catalog.resolve_model_name("best", source=source, target=target) == expected


@pytest.mark.parametrize(
    ("languages", "message"),
    [({"target": "de"}, "needs --source"), ({"source": "en", "target": "kab"}, "No known model with a permissive")],
)
def test_best_refuses_an_incomplete_or_unsupported_pair(fake_hub, languages, message):
    with pytest.raises(zhuyi.ZhuyiError, match=message):
        zhuyi.load("best", **languages)


def test_best_announces_the_download_before_it_starts_and_only_then(hub, cli):
    hub.online = False
    announcement, error = cli("translate", "-m", "best", "--target", "zh", "Water").err.splitlines()
    assert f"{EN_ZH} (312 MB, licence Apache-2.0)" in announcement
    assert "no network" in error
    hub.online = True
    assert repr(zhuyi.load("best", target="zh", device="cpu")) == "<Translator eng to zh, marian, on cpu>"
    outcome = cli("translate", "-m", "best", "--target", "zh", "Water")
    assert outcome.code == 0
    assert "download" not in outcome.err


def test_local_model_named_best_takes_precedence(fake_hub, random_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(random_model("t5").folder, "best")
    assert zhuyi.load("best").model.config.family == "t5"


def test_models_command_lists_a_pair_with_download_status(hub, cli):
    def list_rows():
        lines = cli("models", "--source", "zh", "--target", "en", "--json").out.splitlines()
        return {row["name"]: row for row in map(json.loads, lines)}

    rows = list_rows()
    assert not {EN_ZH, "google-t5/t5-small"} & set(rows)
    assert [name for name, row in rows.items() if row["is_best"]] == [ZH_EN]
    assert rows["facebook/nllb-200-distilled-600M"]["flores_bleu"] == {"zh-en": 24.0}
    assert rows["zh-en-rnn"]["license"] == "CC-BY-2.0-FR"
    assert rows["zh-en"]["is_downloaded"]
    assert not rows[ZH_EN]["is_downloaded"]
    zhuyi.load("best")
    assert list_rows()[ZH_EN]["is_downloaded"]
    assert f"{ZH_EN} (best) 312 MB CC-BY-4.0 yes zh-en 23.5" in " ".join(cli("models").out.split())


def test_models_command_fails_for_an_unknown_language(cli):
    outcome = cli("models", "--target", "xx")
    assert outcome.code == 1
    assert "into xx" in outcome.err


def test_bundled_models_are_found_by_scanning(trained_folder, tmp_path, monkeypatch):
    directory = shutil.copytree(trained_folder, tmp_path / "en-zh")
    monkeypatch.setattr(catalog, "_BUNDLED_DIRECTORY", tmp_path)
    (model,) = [model for model in zhuyi.list_models(source="en", target="zh") if model.is_bundled]
    assert (model.name, model.license) == ("en-zh", "CC-BY-SA-4.0")
    assert model.size_bytes == sum(path.stat().st_size for path in directory.iterdir())
    assert zhuyi.load("en-zh").target == "zh"
