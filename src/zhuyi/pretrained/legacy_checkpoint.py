"""A reader for the format that `torch.save` wrote before PyTorch 1.6, which `weights_only` refuses.

The file is five pickles (magic number, format version, system information, state dict, storage keys). Each storage
follows, in the order of the keys, as a 64-bit element count and its elements, all little-endian.
"""

import math
import threading
import weakref
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from zhuyi.errors import ZhuyiError
from zhuyi.pretrained.restricted_pickle import build_dict, load_restricted

_MAGIC_NUMBER = 0x1950A86A20F9469CFC6C
_FORMAT_VERSION = 1001
_PICKLE_PROTO_OPCODE = b"\x80"
_COUNT_BYTES = 8
_MAX_HEADER_BYTES = 2**22  # A tensor takes about 200 bytes of header.
_MAX_DIMENSIONS = 8
# Tensors may share a storage: a tied embedding is stored once under four names.
_MAX_TENSOR_BYTES_PER_FILE_BYTE = 8
_STORAGE_DTYPES = {
    "torch.DoubleStorage": torch.float64,
    "torch.FloatStorage": torch.float32,
    "torch.HalfStorage": torch.float16,
    "torch.BFloat16Storage": torch.bfloat16,
    "torch.LongStorage": torch.int64,
    "torch.IntStorage": torch.int32,
    "torch.ShortStorage": torch.int16,
    "torch.CharStorage": torch.int8,
    "torch.ByteStorage": torch.uint8,
    "torch.BoolStorage": torch.bool,
}


@dataclass(frozen=True)
class Storage:
    key: str
    dtype: torch.dtype
    element_count: int


@dataclass(frozen=True)
class TensorView:
    """The position of a tensor in its storage. `offset` and `strides` count elements."""

    storage: Storage
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    @property
    def extent(self) -> int:
        """The number of storage elements from the tensor's first to its last."""
        if 0 in self.shape:
            return 0
        return 1 + sum((size - 1) * stride for size, stride in zip(self.shape, self.strides, strict=True))

    @property
    def required_bytes(self) -> int:
        """The memory needed to read the tensor. A stride of 0 makes it larger than its extent."""
        return max(self.extent, math.prod(self.shape)) * self.storage.dtype.itemsize


def is_legacy_checkpoint(path: Path) -> bool:
    with path.open("rb") as stream:
        return path.suffix != ".safetensors" and stream.read(1) == _PICKLE_PROTO_OPCODE


class LegacyCheckpoint:
    """Validates the whole layout on opening, and reads each tensor of `views` on request."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._stream = path.open("rb")
        weakref.finalize(self, self._stream.close)
        self._lock = threading.Lock()
        self._file_bytes = path.stat().st_size
        self._storages: dict[str, Storage] = {}
        try:
            header = BytesIO(self._stream.read(_MAX_HEADER_BYTES))
            self.views = self._read_views(header)
            storage_keys = load_restricted(header, {})
            self._byte_offsets = self._locate_storages(storage_keys, header.tell())
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            raise ZhuyiError(
                f"{path} is damaged, or holds more than weights: {str(error)[:200]}. Nothing in it was run."
            ) from error

    def read_tensor(self, view: TensorView) -> Tensor:
        """Return a contiguous tensor that shares memory with no other."""
        elements = torch.empty(view.extent, dtype=view.storage.dtype)
        with self._lock:
            self._stream.seek(self._byte_offsets[view.storage.key] + view.offset * elements.itemsize)
            byte_count = self._stream.readinto(elements.view(torch.uint8).numpy().data)
        if byte_count != elements.nbytes:
            raise ZhuyiError(f"{self._path} was truncated after it was opened. Load the model again.")
        return elements.as_strided(view.shape, view.strides).contiguous()

    def _read_views(self, header: BytesIO) -> dict[str, TensorView]:
        magic_number, version, _ = (load_restricted(header, {}) for _ in range(3))
        if (magic_number, version) != (_MAGIC_NUMBER, _FORMAT_VERSION):
            raise ValueError("it does not start with PyTorch's magic number and format version")
        views = load_restricted(header, _ALLOWED_GLOBALS, self._register_storage)
        if not isinstance(views, dict) or not all(isinstance(view, TensorView) for view in views.values()):
            raise ValueError("it is not a dictionary of tensors")
        required_bytes = sum(view.required_bytes for view in views.values())
        if required_bytes > _MAX_TENSOR_BYTES_PER_FILE_BYTE * self._file_bytes:
            raise ValueError(f"its tensors need {required_bytes:,} bytes, and the file has {self._file_bytes:,}")
        return views

    def _register_storage(self, persistent_id: Any) -> Storage:
        match persistent_id:
            case ("storage", torch.dtype() as dtype, str(key), str(), element_count, None) if _is_size(element_count):
                storage = Storage(key, dtype, element_count)
                if self._storages.setdefault(key, storage) == storage:
                    return storage
        raise ValueError("a storage reference is invalid, or contradicts an earlier one")

    def _locate_storages(self, storage_keys: Any, byte_offset: int) -> dict[str, int]:
        """Return the file offset of each storage's first element. The first storage starts at `byte_offset`."""
        if not all(isinstance(key, str) for key in storage_keys) or sorted(storage_keys) != sorted(self._storages):
            raise ValueError("its list of storages does not match its tensors")
        byte_offsets = {}
        for key in storage_keys:
            storage = self._storages[key]
            self._stream.seek(byte_offset)
            byte_offsets[key] = byte_offset + _COUNT_BYTES
            byte_offset = byte_offsets[key] + storage.element_count * storage.dtype.itemsize
            if byte_offset > self._file_bytes:
                raise ValueError(f"it is truncated at {self._file_bytes:,} bytes, and needs at least {byte_offset:,}")
            if int.from_bytes(self._stream.read(_COUNT_BYTES), "little") != storage.element_count:
                raise ValueError(f"a storage does not have the declared {storage.element_count:,} elements")
        return byte_offsets


def _is_size(value: object) -> bool:
    return type(value) is int and 0 <= value < 2**48


def _build_view(storage: Any, offset: Any, shape: Any, strides: Any, *autograd_state: Any) -> TensorView:
    if not (
        isinstance(storage, Storage)
        and len(shape) == len(strides) <= _MAX_DIMENSIONS
        and all(map(_is_size, (offset, *shape, *strides)))
        and _is_size(math.prod(filter(None, shape)))
    ):
        raise ValueError("a tensor has an invalid storage, offset, shape or strides")
    view = TensorView(storage, offset, tuple(shape), tuple(strides))
    if view.extent and offset + view.extent > storage.element_count:
        raise ValueError(f"a tensor of shape {view.shape} exceeds its storage of {storage.element_count:,} elements")
    return view


def _build_state_dict(items: Any = None) -> dict[str, Any]:
    """Python 2 passes an OrderedDict's items as a list."""
    state_dict = build_dict(items or ())
    if items:
        items.clear()  # Otherwise a small file could have one memoized list copied many times.
    return state_dict


_ALLOWED_GLOBALS = {
    "collections.OrderedDict": _build_state_dict,
    "torch._utils._rebuild_tensor": _build_view,
    "torch._utils._rebuild_tensor_v2": _build_view,
    "torch._utils._rebuild_parameter": lambda view, *autograd_state: view,
    **_STORAGE_DTYPES,
}
