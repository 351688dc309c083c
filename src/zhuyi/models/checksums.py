"""A CRC-32 of each tensor in a safetensors file's metadata. The format itself does not detect corrupted values."""

import json
import zlib
from collections.abc import Callable, Mapping
from typing import Any

import safetensors
import torch
from torch import Tensor

_METADATA_KEY = "zhuyi_crc32"


def build_checksum_metadata(tensors: Mapping[str, Tensor]) -> dict[str, str]:
    return {_METADATA_KEY: json.dumps({name: _compute_checksum(tensor) for name, tensor in tensors.items()})}


def create_verifying_reader(file: Any) -> Callable[[str], Tensor]:
    """Return `file.get_tensor`, which raises SafetensorError on a wrong checksum. Other programs' files have none."""
    try:
        checksums = dict(json.loads((file.metadata() or {}).get(_METADATA_KEY, "{}")))
    except (ValueError, TypeError) as error:
        raise safetensors.SafetensorError("its checksums are unreadable") from error

    def read_tensor(name: str) -> Tensor:
        tensor = file.get_tensor(name)
        if name in checksums and _compute_checksum(tensor) != checksums[name]:
            raise safetensors.SafetensorError(f"the tensor {name} does not match its checksum")
        return tensor

    return read_tensor


def _compute_checksum(tensor: Tensor) -> int:
    return zlib.crc32(tensor.reshape(-1).view(torch.uint8).numpy().data)
