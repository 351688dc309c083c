"""Getting a model's files from the Hugging Face Hub: only those needed, and only once.

A `hub_name` is a repository id with an optional revision, as in google-t5/t5-small@main.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import huggingface_hub
from huggingface_hub.errors import GatedRepoError, HFValidationError, RepositoryNotFoundError, RevisionNotFoundError

from zhuyi.errors import ZhuyiError
from zhuyi.models.layout import CONFIG, read_json
from zhuyi.pretrained.families import family_of
from zhuyi.pretrained.names import split_revision
from zhuyi.pretrained.weight_files import ENTRY_FILES, find_entry_file, list_shards, list_weight_files
from zhuyi.text.imported_tokenizers import TOKENIZER_FILES, tokenizer_class

log = logging.getLogger(__name__)

_TOKENIZER_SUFFIXES = (".json", ".txt", ".model", ".spm", ".codes", ".tiktoken", ".tokenizer", ".jinja")
_TOKENIZER_PATTERNS = ("tokenizer*", "vocab*", "*.model")


def fetch_translator(hub_name: str) -> Path:
    """Return the cached directory of a model that zhuyi can translate with. A cached model makes no request."""
    with _convert_hub_errors(hub_name):
        if model_directory := find_cached_translator(hub_name):
            return model_directory
        # An unsupported model is refused before its weights are downloaded.
        return _download_model(hub_name, TOKENIZER_FILES.__contains__, lambda path: _read_family(path, hub_name))


def fetch_text_model(hub_name: str) -> Path:
    """Return the cached directory of any model, for `transformers`. A cached model makes no request."""

    def is_tokenizer_file(name: str) -> bool:
        return name.endswith(_TOKENIZER_SUFFIXES) and "/" not in name and name not in ENTRY_FILES

    with _convert_hub_errors(hub_name):
        snapshot = _find_snapshot(hub_name)
        if snapshot and _has_weights(snapshot) and any(any(snapshot.glob(name)) for name in _TOKENIZER_PATTERNS):
            return snapshot
        return _download_model(hub_name, is_tokenizer_file, read_json)


def find_cached_translator(hub_name: str) -> Path | None:
    """Return the model's directory in the cache, if its download is complete."""
    if (snapshot := _find_snapshot(hub_name)) is None:
        return None
    family = _read_family(snapshot / CONFIG, hub_name)
    return snapshot if _has_weights(snapshot) and tokenizer_class(snapshot, family) else None


def _read_family(config_path: Path, hub_name: str) -> str:
    return family_of(read_json(config_path), hub_name)


def _find_snapshot(hub_name: str) -> Path | None:
    repository, revision = split_revision(hub_name)
    config_path = huggingface_hub.try_to_load_from_cache(repository, CONFIG, revision=revision)
    return Path(config_path).parent if isinstance(config_path, str) else None


def _has_weights(snapshot: Path) -> bool:
    paths = list_weight_files(snapshot)
    return bool(paths) and all(path.is_file() for path in paths)


def _download_model(
    hub_name: str, is_tokenizer_file: Callable[[str], bool], check_config: Callable[[Path], object]
) -> Path:
    repository, revision = split_revision(hub_name)
    info = huggingface_hub.model_info(repository, revision=revision)
    file_names = [file.rfilename for file in info.siblings or []]
    if CONFIG not in file_names or not (entry_file := find_entry_file(file_names)):
        raise ZhuyiError(f"{hub_name} has no {CONFIG} with PyTorch or safetensors weights.")

    def download_file(name: str) -> Path:
        return Path(huggingface_hub.hf_hub_download(repository, name, revision=revision))

    check_config(download_file(CONFIG))
    log.info(f"Downloading {hub_name}.")
    for name in filter(is_tokenizer_file, file_names):
        download_file(name)
    # The weights come last, so that their presence marks a complete download.
    entry_path = download_file(entry_file)
    for name in list_shards(entry_path):
        download_file(name)
    return entry_path.parent


@contextmanager
def _convert_hub_errors(hub_name: str) -> Iterator[None]:
    repository, revision = split_revision(hub_name)
    try:
        yield
    except ZhuyiError:
        raise
    except GatedRepoError as error:
        raise ZhuyiError(
            f"{repository} is gated. Accept its terms on its page, and log in with: hf auth login"
        ) from error
    except RevisionNotFoundError as error:
        raise ZhuyiError(f"{repository} has no branch, tag or commit '{revision}'.") from error
    except RepositoryNotFoundError as error:
        # The Hub answers alike for a private repository and a nonexistent one.
        raise ZhuyiError(
            f"'{repository}' is neither a local directory nor a public model on the Hugging Face Hub. "
            "If the repository is private, log in with: hf auth login"
        ) from error
    except HFValidationError as error:
        raise ZhuyiError(f"'{repository}' is neither a local directory nor a valid Hugging Face id.") from error
    except Exception as error:  # The HTTP client's and the transfer back end's errors have no common base class.
        cause = str(error).strip().partition("\n")[0]
        raise ZhuyiError(f"'{hub_name}' is not a local directory, and could not be downloaded: {cause}") from error
