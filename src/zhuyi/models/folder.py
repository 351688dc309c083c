"""The folder that holds a model: config, weights and tokenizer."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn

from zhuyi.errors import ZhuyiError
from zhuyi.files import atomic_writer
from zhuyi.models.checksums import build_checksum_metadata, create_verifying_reader
from zhuyi.models.config import FORMAT_VERSION, ModelConfig, Schema, parse
from zhuyi.models.layout import CONFIG as CONFIG
from zhuyi.models.layout import read_json
from zhuyi.models.model import Model, network_with
from zhuyi.models.rounding import to_int8
from zhuyi.models.unread import WeightFile, numbers
from zhuyi.text.imported_tokenizers import TOKENIZER_FILES, read_imported_tokenizer
from zhuyi.text.tokenizer import TOKENIZER, Tokenizer
from zhuyi.text.vocabulary import Vocabulary

WEIGHTS = "model.safetensors"
IMPORTED_TOKENIZER = "tokenizer"
"""The subfolder in which a fine-tuned model keeps its family's files."""
_SCALE_SUFFIX = ".scale"


def serialize(tensors: dict[str, Tensor], metadata: dict[str, str] | None = None) -> bytes:
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    return safetensors.torch.save(tensors, build_checksum_metadata(tensors) | (metadata or {}))


def save_model(model: Model, folder: Path, *, int8: bool = False) -> None:
    """With `int8`, matrices are stored in a quarter of the space, each row with its own scale."""
    weights = model.network.state_dict()
    if int8:
        for name, matrix in [(name, tensor) for name, tensor in weights.items() if tensor.dim() == 2]:
            weights[name], weights[name + _SCALE_SUFFIX] = to_int8(matrix)
    save_files(folder, model.config, {WEIGHTS: serialize(weights), **tokenizer_files(model.tokenizer)})


def tokenizer_files(tokenizer: Vocabulary) -> dict[str, bytes]:
    prefix = "" if isinstance(tokenizer, Tokenizer) else f"{IMPORTED_TOKENIZER}/"
    return {prefix + name: content for name, content in tokenizer.files.items()}


def save_files(folder: Path, config: Schema, files: dict[str, bytes]) -> None:
    """Everything is on the disk before anything is replaced, so a full disk leaves the old model as it was."""
    files = {CONFIG: config.model_dump_json(indent=2).encode() + b"\n"} | files
    with ExitStack() as replacing:
        for name, content in files.items():
            stream = replacing.enter_context(atomic_writer(folder / name))
            stream.write(content)
            stream.flush()
        # The config marks a folder as whole, so it goes first and comes back last.
        for old in (CONFIG, TOKENIZER, *(f"{IMPORTED_TOKENIZER}/{name}" for name in TOKENIZER_FILES)):
            if (folder / old).is_file():
                (folder / old).unlink()


def load_model(folder: Path, dtype: torch.dtype = torch.float32, positions: nn.Module | None = None) -> Model:
    """Open a model folder on the CPU, ready to translate."""
    config = read_config(folder, ModelConfig)
    tokenizer = read_tokenizer(folder, config)
    weights = read_safetensors(required(folder, WEIGHTS), dtype)
    for name in [name for name, tensor in weights.items() if tensor.dtype == torch.int8]:
        if name + _SCALE_SUFFIX in weights:
            weights[name] = weights[name] * numbers(weights.pop(name + _SCALE_SUFFIX))
    if positions is not None:  # Someone else's module may keep its tensors in any way.
        weights = {name: numbers(each) for name, each in weights.items()}
    try:
        return Model(config, tokenizer, network_with(weights, config.network, positions))
    except RuntimeError as error:
        raise ZhuyiError(f"{folder / WEIGHTS} does not hold the network that {CONFIG} describes.") from error


def read_tokenizer(folder: Path, config: ModelConfig) -> Vocabulary:
    path = folder / IMPORTED_TOKENIZER if config.family else required(folder, TOKENIZER)
    try:
        tokenizer = read_imported_tokenizer(path, config.family) if config.family else Tokenizer(path.read_bytes())
    except RuntimeError as error:
        raise ZhuyiError(f"{path} is damaged: it is not a SentencePiece model.") from error
    if len(tokenizer) != (size := config.network.vocab_size):
        raise ZhuyiError(f"{path} is damaged or another model's: it has {len(tokenizer)} pieces, not {size}.")
    return tokenizer


def read_safetensors(path: Path, dtype: torch.dtype) -> dict[str, Tensor]:
    """A large file's matrices are `Unread`."""
    with _as_safetensors(path):
        # Read, not mapped, so that a tensor's memory is free again once it has been used.
        file, stored = WeightFile(path, dtype), safetensors.safe_open(path, "pt", backend="pread")
        fetch = _as_safetensors(path)(create_verifying_reader(stored))
    parts = {name: stored.get_slice(name) for name in stored.offset_keys()}
    return {
        name: file.tensor(partial(fetch, name), part.get_shape(), "F" in part.get_dtype())
        for name, part in parts.items()
    }


@contextmanager
def _as_safetensors(path: Path) -> Iterator[None]:
    try:
        yield
    except safetensors.SafetensorError as error:
        raise ZhuyiError(f"{path} is damaged or cut short: {error}") from error


def required(folder: Path, name: str) -> Path:
    if not (folder / name).is_file():
        raise ZhuyiError(
            f"{folder} is not a whole model: it has no {name}. "
            "If its training was stopped, run the same train command again."
        )
    return folder / name


def read_config[AnySchema: Schema](folder: Path, schema: type[AnySchema]) -> AnySchema:
    settings = read_json(path := required(folder, CONFIG))
    version = settings.get("format_version")
    if not isinstance(version, int):
        raise ZhuyiError(f"{path} is not a model's config: it has no format_version.")
    if version > FORMAT_VERSION:
        raise ZhuyiError(f"{path} has format {version}, and this zhuyi reads up to {FORMAT_VERSION}. Upgrade zhuyi.")
    return parse(schema, settings, str(path))
