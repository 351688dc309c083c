import os
import pickle
import struct
from collections import OrderedDict
from contextlib import suppress
from pathlib import Path

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from zhuyi.errors import ZhuyiError
from zhuyi.models import unread
from zhuyi.pretrained.weights import read_weights


class Call:
    """Pickled as a call of `function`."""

    def __init__(self, function, *arguments):
        self.call = (function, arguments)

    def __reduce__(self):
        return self.call


@pytest.fixture
def path(tmp_path):
    return tmp_path / "pytorch_model.bin"


def save_legacy(content, path, **options):
    torch.save(content, path, _use_new_zipfile_serialization=False, **options)


def make_view(offset, shape, strides):
    storage = torch.arange(12.0)._typed_storage()
    return Call(torch._utils._rebuild_tensor_v2, storage, offset, shape, strides, False, OrderedDict())


@pytest.mark.parametrize("protocol", [2, 4])
@pytest.mark.parametrize("is_lazy", [False, True])
def test_tensors_equal_those_saved(path, monkeypatch, protocol, is_lazy):
    matrix = torch.randn(6, 8)
    expected = torch.nn.Linear(3, 2).state_dict()
    expected |= {
        "matrix": matrix,
        "tied": matrix,
        "transposed": matrix.T,
        "slice": matrix[2:5, 1::3],
        "expanded": torch.arange(4).expand(2, 4),
        "scalar": matrix[3, 3],
        "empty": torch.zeros(0, 3),
        "parameter": torch.nn.Parameter(torch.randn(2, 2)),
        "mask": matrix > 0,
        **{str(dtype): matrix.to(dtype) for dtype in (torch.float16, torch.bfloat16, torch.float64, torch.int32)},
    }
    save_legacy(expected, path, pickle_protocol=protocol)
    if is_lazy:
        monkeypatch.setattr(unread, "LARGEST_FILE_READ_AT_ONCE", 0)
    actual = read_weights(path.parent, torch.float32)
    assert isinstance(actual["matrix"], unread.Unread) == is_lazy
    assert list(actual) == list(expected)
    for name, tensor in expected.items():
        converted = tensor.float() if tensor.is_floating_point() else tensor
        torch.testing.assert_close(unread.numbers(actual[name]), converted.detach(), atol=0, rtol=0)


def test_ordered_dict_with_items_as_arguments_is_read(path):
    save_legacy(Call(OrderedDict, [["weight", torch.ones(2)]]), path)  # As Python 2 pickled it.
    assert read_weights(path.parent, torch.float32)["weight"].tolist() == [1, 1]


@pytest.mark.parametrize("position", ["magic number", "state dict", "storage keys"])
@pytest.mark.parametrize("function", [os.mkdir, Path.touch, exec])
def test_code_is_not_run(path, tmp_path, position, function):
    marker = tmp_path / "marker"
    payload = Call(function, f"open({str(marker)!r}, 'w').close()" if function is exec else marker)
    pickles = {
        "magic number": 0x1950A86A20F9469CFC6C,
        "version": 1001,
        "system": {},
        "state dict": {},
        "storage keys": [],
    }
    path.write_bytes(b"".join(pickle.dumps(content, 2) for content in (pickles | {position: payload}).values()))
    with pytest.raises(ZhuyiError, match=r"not allowed\. Nothing in it was run"):
        read_weights(tmp_path, torch.float32)
    assert not marker.exists()
    pickle.loads(pickle.dumps(payload, 2))  # The payload does work in an ordinary unpickler.
    assert marker.exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"weight": make_view(8, (5,), (1,))}, "exceeds its storage"),
        ({"weight": make_view(0, (3, 4), (5, 1))}, "exceeds its storage"),
        ({"weight": make_view(-1, (2,), (1,))}, "invalid"),
        ({"weight": make_view(5, (2,), (-1,))}, "invalid"),
        ({"weight": make_view(0, (2**40, 2**40, 0), (0, 0, 0))}, "invalid"),
        ({"weight": make_view(0, (2**20, 2**20), (0, 0))}, "tensors need"),
        (dict.fromkeys(map(str, range(100)), torch.zeros(10_000)), "tensors need"),
        ({"epoch": 3}, "not a dictionary of tensors"),
        ({("a",): torch.zeros(1)}, "key has type tuple"),
        (torch.nn.Linear(1, 1), "not allowed"),
    ],
)
def test_invalid_content_is_refused(path, content, message):
    save_legacy(content, path)
    with pytest.raises(ZhuyiError, match=message):
        read_weights(path.parent, torch.float32)


def test_declared_string_length_allocates_nothing(path):
    path.write_bytes(b"\x80\x04\x8d" + struct.pack("<Q", 2**50))
    with pytest.raises(ZhuyiError, match="damaged"):
        read_weights(path.parent, torch.float32)


def test_every_truncation_is_refused(path):
    save_legacy({"first": torch.ones(2, 2), "second": torch.ones(3).half()}, path)
    for byte_count in reversed(range(path.stat().st_size)):
        os.truncate(path, byte_count)
        with pytest.raises(ZhuyiError, match="damaged"):
            read_weights(path.parent, torch.float32)


@settings(max_examples=400)
@given(st.dictionaries(st.integers(1, 500), st.integers(0, 255), min_size=1, max_size=3))
def test_corrupted_file_gives_tensors_or_a_zhuyi_error(path, replacements):
    save_legacy(torch.nn.Linear(3, 2).state_dict(), path)
    content = bytearray(path.read_bytes())
    for offset, value in replacements.items():
        content[offset] = value
    path.write_bytes(content)
    with suppress(ZhuyiError):
        assert all(map(torch.is_tensor, read_weights(path.parent, torch.float32).values()))
