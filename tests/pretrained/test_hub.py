import pytest

import zhuyi


@pytest.fixture
def hub(fake_hub, random_model):
    fake_hub.publish("org/model", random_model("m2m100").folder)
    return fake_hub


def test_only_needed_files_are_fetched_and_then_it_works_offline(hub):
    translation = zhuyi.load("org/model").translate("A cat.", source="en", target="de")
    assert {path.name for path in hub.remote["org/model", "main"].iterdir()} - set(hub.fetched) == {
        "tf_model.h5",
        "modeling_custom.py",
    }
    hub.online = False
    assert zhuyi.load("org/model").translate("A cat.", source="en", target="de") == translation


def test_a_download_that_broke_off_is_finished_or_reported(hub):
    zhuyi.load("org/model")
    next(hub.cache.rglob("*-00002-*")).unlink()
    hub.online = False
    with pytest.raises(zhuyi.ZhuyiError, match="could not be downloaded: no network"):
        zhuyi.load("org/model")
    hub.online = True
    assert zhuyi.load("org/model").model.config.family == "m2m_100"


def test_an_unsupported_model_is_refused_before_its_weights_are_fetched(hub):
    (hub.remote["org/model", "main"] / "config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(zhuyi.ZhuyiError, match="Supported: marian"):
        zhuyi.load("org/model")
    assert hub.fetched == ["config.json"]


def test_a_mistyped_path_is_not_sent_to_the_hub(hub, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "models").mkdir()
    with pytest.raises(zhuyi.ZhuyiError, match="no model folder"):
        zhuyi.load("models/secret-client")
    assert not hub.fetched


def test_missing_or_private_repository_suggests_logging_in(hub):
    with pytest.raises(zhuyi.ZhuyiError, match="private, log in with: hf auth login"):
        zhuyi.load("org/private")


def test_revision_is_downloaded_and_cached_separately(hub, random_model):
    hub.publish("org/model", random_model("marian").folder, "refs/pr/3")
    for is_online in (True, False):
        hub.online = is_online
        assert zhuyi.load("org/model", revision="refs/pr/3").model.config.family == "marian"
        assert zhuyi.load("org/model@refs/pr/3").model.config.family == "marian"
        assert zhuyi.load("org/model").model.config.family == "m2m_100"


@pytest.mark.parametrize(
    "command",
    [
        "translate cat -m",
        "evaluate pairs.tsv -m",
        "align pairs.tsv -m",
        "explain cat -o page.html -m",
        "export --to huggingface -o exported -m",
        "serve --port 0 -m",
        "train pairs.tsv -o tuned --steps 1 --init",
    ],
)
def test_every_command_loads_the_given_revision(fake_hub, random_model, cli, write_table, monkeypatch, command):
    monkeypatch.chdir(write_table([("cat", "Katze"), ("dog", "Hund")]).parent)
    monkeypatch.setattr("uvicorn.Server.run", lambda self, listeners: None)
    fake_hub.publish("org/model", random_model("marian").folder, "v2")
    outcome = cli(*command.split(), "org/model", "--revision", "v3")
    assert (outcome.code, outcome.err) == (1, "Error: org/model has no branch, tag or commit 'v3'.\n")
    outcome = cli(*command.split(), "org/model", "--revision", "v2")
    assert outcome.code == 0, outcome.err


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("translate cat --revision v2", "only to a Hugging Face id"),
        ("translate cat -m org/model@v1 --revision v2", "exactly one"),
        ("serve -m org/a -m org/b --revision v2", "ID@REVISION"),
        ("train pairs.tsv -o tuned --revision v2", "needs --init"),
    ],
)
def test_inapplicable_revision_is_refused(fake_hub, cli, command, message):
    outcome = cli(*command.split())
    assert outcome.code == 1
    assert message in outcome.err
