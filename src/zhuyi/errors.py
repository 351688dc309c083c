"""The exception that stands for a problem the user can fix."""

from collections.abc import Iterator
from contextlib import contextmanager


class ZhuyiError(Exception):
    """Bad input, a bad option or a damaged file. The message names the cause."""


class UnsupportedModelError(ZhuyiError):
    """A Hugging Face model of a type that zhuyi cannot translate with."""


class MissingLanguageError(ZhuyiError):
    """A multilingual model was not given its source or target language."""


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Around the import of an optional library."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ZhuyiError(f"This needs {error.name}. In zhuyi's folder, run: pip install '.[{extra}]'") from error
