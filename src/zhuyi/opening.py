"""Opening a MODEL: a folder of ours, a bundled model, a Hugging Face folder or a Hugging Face id."""

import os
from pathlib import Path

import torch
from torch import nn

from zhuyi.catalog import find_bundled_models
from zhuyi.errors import ZhuyiError
from zhuyi.models.folder import load_model
from zhuyi.models.layout import CONFIG, read_json
from zhuyi.models.model import Model
from zhuyi.pretrained.importing import import_model
from zhuyi.pretrained.names import full_id as full_id
from zhuyi.pretrained.names import is_hub_name


def is_classifier(name: str | os.PathLike[str] | None) -> bool:
    return (
        bool(name) and (config := Path(name or "", CONFIG)).is_file() and read_json(config).get("arch") == "classifier"
    )


def open_model(
    name: str | os.PathLike[str], dtype: torch.dtype = torch.float32, positions: nn.Module | None = None
) -> Model:
    """`name` is a result of `resolve_model_name`."""
    folder = _find_model_directory(name)
    if is_classifier(folder):
        raise ZhuyiError(f"{name} is a classifier, and this needs a translator.")
    is_imported = (folder / CONFIG).is_file() and "model_type" in read_json(folder / CONFIG)
    return import_model(folder, dtype) if is_imported else load_model(folder, dtype, positions)


def _find_model_directory(name: str | os.PathLike[str]) -> Path:
    bundled_models = find_bundled_models()
    # A user's own model of the same name comes first; a directory of data of that name does not.
    if isinstance(name, str) and name in bundled_models and not Path(name, CONFIG).exists():
        return bundled_models[name]
    if Path(name).is_dir():
        return Path(name)
    if isinstance(name, str) and is_hub_name(name):
        from zhuyi.pretrained.hub import fetch_translator

        return fetch_translator(full_id(name))
    raise ZhuyiError(
        f"There is no model folder '{name}'. The bundled models are {', '.join(bundled_models)}; "
        "a Hugging Face id looks like google-t5/t5-small. See: zhuyi models"
    )
