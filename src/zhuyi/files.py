"""Writing a file so that it is either whole or as it was before."""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from zhuyi.errors import ZhuyiError

PARTIAL_SUFFIX = ".partial"


@contextmanager
def atomic_writer(path: Path) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only if the block ends without an error."""
    if path.exists() and not path.is_file():
        # A device or a named pipe must be written to, not replaced.
        with path.open("wb") as stream:
            yield stream
        return
    if path.exists() and not path.stat().st_mode & stat.S_IWUSR:  # A rename would ignore the file's permissions.
        raise ZhuyiError(f"{path} is read-only, so it was not replaced.")
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}{PARTIAL_SUFFIX}")
    try:
        with partial.open("wb") as stream:
            if path.exists():
                shutil.copymode(path, partial)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes) -> None:
    with atomic_writer(path) as stream:
        stream.write(content)
