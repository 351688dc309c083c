"""A fake Hugging Face Hub, with a cache in the real layout."""

import hashlib
import shutil
from types import SimpleNamespace

import httpx2
import huggingface_hub
import pytest
from huggingface_hub.errors import RepositoryNotFoundError, RevisionNotFoundError


class FakeHub:
    def __init__(self, root):
        self.root = root
        self.cache = root / "cache"
        self.remote = {}
        self.fetched = []
        self.online = True

    def publish(self, repository, model_directory, revision="main"):
        commit = hashlib.sha1(f"{repository}@{revision}".encode()).hexdigest()
        self.remote[repository, revision] = shutil.copytree(model_directory, self.root / commit)
        for name in ("tf_model.h5", "modeling_custom.py"):
            (self.root / commit / name).touch()

    def find_remote_directory(self, repository, revision):
        if not self.online:
            raise ConnectionError("no network")
        if (repository, revision) not in self.remote:
            is_known = any(known == repository for known, _ in self.remote)
            response = httpx2.Response(404, request=httpx2.Request("GET", "https://hub.invalid"))
            raise (RevisionNotFoundError if is_known else RepositoryNotFoundError)("404", response=response)
        return self.remote[repository, revision]

    def get_model_info(self, repository, *, revision):
        paths = self.find_remote_directory(repository, revision or "main").iterdir()
        return SimpleNamespace(siblings=[SimpleNamespace(rfilename=path.name) for path in paths])

    def download_file(self, repository, name, *, revision):
        remote_directory = self.find_remote_directory(repository, revision or "main")
        self.fetched.append(name)
        repository_cache = self.cache / f"models--{repository.replace('/', '--')}"
        reference = repository_cache / "refs" / (revision or "main")
        snapshot = repository_cache / "snapshots" / remote_directory.name
        for directory in (reference.parent, snapshot):
            directory.mkdir(parents=True, exist_ok=True)
        reference.write_text(snapshot.name)
        return shutil.copy(remote_directory / name, snapshot)


@pytest.fixture
def fake_hub(tmp_path, monkeypatch):
    hub = FakeHub(tmp_path / "hub")
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(hub.cache))
    monkeypatch.setattr(huggingface_hub, "model_info", hub.get_model_info)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", hub.download_file)
    return hub
