"""Glossaries, memories and lexicons that follow their files: an edit counts from the next call on."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

from zhuyi.text.pairs import FilePath


def current[Content](read: Callable[..., Content], path: FilePath, *arguments: object) -> Content:
    """`read(path, *arguments)`, which is called again only once the file has changed."""
    status = Path(path).stat()
    slot = _slot(read, Path(path).absolute(), arguments)
    if slot.get("version") != (version := (status.st_mtime_ns, status.st_size, status.st_ino)):
        slot.clear()
        slot.update(content=read(Path(path), *arguments), version=version)
    return slot["content"]


@lru_cache(maxsize=8)
def _slot(*key: object) -> dict[str, Any]:
    return {}
