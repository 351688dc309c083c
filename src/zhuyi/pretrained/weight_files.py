"""Which files of a Hugging Face directory hold the weights. This module does not import PyTorch."""

from collections.abc import Collection
from pathlib import Path

from zhuyi.errors import ZhuyiError
from zhuyi.models.layout import read_json

# In order of preference. An index lists shards.
ENTRY_FILES = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)


def find_entry_file(file_names: Collection[str]) -> str | None:
    """Return the name of the file that holds the weights or lists their shards."""
    return next((name for name in ENTRY_FILES if name in file_names), None)


def list_shards(entry_path: Path) -> list[str]:
    if entry_path.suffix != ".json":
        return [entry_path.name]
    weight_map = read_json(entry_path).get("weight_map")
    if not isinstance(weight_map, dict) or not all(
        isinstance(name, str) and name == Path(name).name for name in weight_map.values()
    ):
        raise ZhuyiError(f"{entry_path} is damaged: its weight_map must name files beside it.")
    return sorted(set(weight_map.values()))


def list_weight_files(model_directory: Path) -> list[Path]:
    """Return the paths that should hold the weights. A shard that an index lists may be missing."""
    entry_file = find_entry_file([path.name for path in model_directory.iterdir()])
    return [model_directory / name for name in list_shards(model_directory / entry_file)] if entry_file else []
