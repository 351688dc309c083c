"""zhuyi (注意): train, run and look inside attention models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from zhuyi.public import *  # noqa: F403


def __getattr__(name: str) -> Any:
    """The public names load on first use, so that `zhuyi --help` need not import PyTorch."""
    if name == "__all__" or not name.startswith("_"):
        public = import_module("zhuyi.public")
        if name == "__all__" or name in public.__all__:
            globals()[name] = getattr(public, name)
            return globals()[name]
    raise AttributeError(f"module 'zhuyi' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__getattr__("__all__"), "__version__"]
