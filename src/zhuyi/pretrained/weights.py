"""Reading the weight files of a Hugging Face directory: safetensors or PyTorch's, whole or in shards."""

import pickle
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from zhuyi.errors import ZhuyiError
from zhuyi.models.folder import read_safetensors
from zhuyi.models.unread import WeightFile
from zhuyi.pretrained.legacy_checkpoint import LegacyCheckpoint, is_legacy_checkpoint
from zhuyi.pretrained.weight_files import ENTRY_FILES, list_weight_files


def read_weights(model_directory: Path, dtype: torch.dtype) -> dict[str, Tensor]:
    """Return the tensors by name. The matrices of a large file are `Unread`."""
    if not (paths := list_weight_files(model_directory)):
        raise ZhuyiError(f"{model_directory} has no weights. It needs one of: {', '.join(ENTRY_FILES)}.")
    weights: dict[str, Tensor] = {}
    for path in paths:
        if not path.is_file():
            raise ZhuyiError(f"{model_directory} lacks {path.name}, a part of its weights.")
        if path.suffix == ".safetensors":
            weights |= read_safetensors(path, dtype)
        elif is_legacy_checkpoint(path):
            weights |= _read_legacy_checkpoint(path, dtype)
        else:
            weights |= _read_zip_checkpoint(path, dtype)
    return weights


def _read_legacy_checkpoint(path: Path, dtype: torch.dtype) -> dict[str, Tensor]:
    weight_file = WeightFile(path, dtype)
    checkpoint = LegacyCheckpoint(path)
    return {
        name: weight_file.tensor(
            partial(checkpoint.read_tensor, view), list(view.shape), view.storage.dtype.is_floating_point
        )
        for name, view in checkpoint.views.items()
    }


def _read_zip_checkpoint(path: Path, dtype: torch.dtype) -> dict[str, Tensor]:
    try:
        # `weights_only` prevents the file from running code.
        state_dict = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
        weight_file = WeightFile(path, dtype)
        return {
            name: weight_file.tensor(tensor.clone, list(tensor.shape), tensor.is_floating_point())
            for name, tensor in state_dict.items()
        }
    except (
        pickle.UnpicklingError,
        RuntimeError,
        EOFError,
        AttributeError,
        ValueError,
        KeyError,
        IndexError,
        OSError,
    ) as error:
        raise ZhuyiError(f"{path} is damaged, or holds more than weights. Nothing in it was run.") from error
