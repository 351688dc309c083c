import io
import os
import random
import re
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
import torch
from hypothesis import HealthCheck, settings
from shape_checks import check_shapes_on_import
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

# The named shapes in these modules' annotations are checked on every call.
with check_shapes_on_import(
    "zhuyi.attention", "zhuyi.models.network", "zhuyi.models.recurrent", "zhuyi.models.transformer"
):
    import zhuyi
    import zhuyi.public
    from zhuyi.cli.main import run
    from zhuyi.models.config import RecurrentConfig, TransformerConfig
    from zhuyi.models.model import build_network

pytest_plugins = ["chromium", "fake_hub", "random_families"]

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")

NUMBERS = dict(zip(["one", "two", "three", "four", "five", "six", "seven", "eight"], "一二三四五六七八", strict=True))
NETWORKS = {
    "sinusoidal": {},
    "learned": {"positions": "learned"},
    "rotary": {"positions": "rotary"},
    "relative": {"positions": "relative"},
    "no positions": {"positions": "none"},
    "rnn": {"arch": "rnn"},
    "rnn plain": {"arch": "rnn", "plain": True},
    "rnn additive, one way": {"arch": "rnn", "attention": "additive", "bidirectional": False},
    "rnn without attention": {"arch": "rnn", "attention": "none"},
}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def make_network():
    """Builds a tiny network with every weight random: a fresh Transformer's layers add nothing."""

    def make(arch="transformer", custom=None, **given):
        given = {"vocab_size": 14, "target_vocab_size": 12, "width": 16, **given}
        if arch == "rnn":
            config = RecurrentConfig(embedding_width=8, **given)
        else:
            config = TransformerConfig(encoder_layers=2, decoder_layers=2, heads=2, feed_forward=32, **given)
        network = build_network(config, custom).eval()
        for weight in network.parameters():
            torch.nn.init.normal_(weight, std=0.4)
        return network

    return make


@pytest.fixture(params=NETWORKS)
def network(request, make_network):
    return make_network(**NETWORKS[request.param])


@pytest.fixture(scope="session")
def number_pairs():
    """Gives English number words with the same numbers in Chinese, in reverse order."""

    def make(count, seed=0):
        rng = random.Random(seed)
        rows = [rng.choices(list(NUMBERS), k=rng.randint(2, 4)) for _ in range(count)]
        return [(" ".join(row), "、".join(NUMBERS[word] for word in reversed(row))) for row in rows]

    return make


@pytest.fixture
def write_table(tmp_path):
    def write(pairs, name="pairs.tsv"):
        path = tmp_path / name
        path.write_text("".join(f"{source}\t{target}\n" for source, target in pairs), encoding="utf-8")
        return path

    return write


@pytest.fixture(scope="session")
def trained_folder(tmp_path_factory, number_pairs):
    folder = tmp_path_factory.mktemp("trained") / "model"
    zhuyi.train(number_pairs(1000), folder, source="en", width=48, steps=250, dropout=0.0, device="cpu")
    return folder


@pytest.fixture(scope="session")
def from_the_hub():
    """Calls a loader. Outside CI, a test that needs a download is skipped when there is no network."""

    def call(load, *arguments, **options):
        try:
            return load(*arguments, **options)
        except (OSError, zhuyi.ZhuyiError) as error:
            if os.environ.get("CI") or not (isinstance(error, OSError) or "could not be downloaded" in str(error)):
                raise
            pytest.skip(str(error))

    return call


@pytest.fixture(scope="session")
def t5_small(from_the_hub):
    return from_the_hub(zhuyi.load, "google-t5/t5-small", device="cpu")


@pytest.fixture
def capture_on_cpu():
    """Does what a CUDA graph does: notes the operations and their tensors once, and then only repeats them."""

    class Recording(TorchDispatchMode):
        def __init__(self):
            super().__init__()
            self.calls, self.before = [], {}

        def __torch_dispatch__(self, operation, types, arguments=(), options=None):
            assert not re.search(r"_local_scalar_dense|\.item|nonzero", str(operation)), (
                "a graph cannot read values back"
            )
            for tensor in filter(torch.is_tensor, tree_leaves((arguments, options))):
                storage = tensor.untyped_storage()
                if storage.data_ptr() not in self.before:
                    self.before[storage.data_ptr()] = storage, storage.clone()
            result = operation(*arguments, **options or {})
            self.calls.append((operation, arguments, options or {}, result))
            return result

    def capture(step):
        with Recording() as recording:
            step()
        for storage, before in recording.before.values():  # Capturing runs nothing.
            storage.copy_(before)

        @torch.no_grad()
        def replay():
            for operation, arguments, options, result in recording.calls:
                for old, new in zip(tree_leaves(result), tree_leaves(operation(*arguments, **options)), strict=True):
                    if torch.is_tensor(old) and old.untyped_storage().data_ptr() != new.untyped_storage().data_ptr():
                        old.data.copy_(new)

        return replay

    return capture


@dataclass
class Outcome:
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs a command line in this process."""

    def call(*arguments, stdin=b""):
        capsys.readouterr()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        code = run([str(argument) for argument in arguments])
        return Outcome(code, *capsys.readouterr())

    return call
