"""How every kernel is compiled and cached."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache

# Sums may be reordered, so that they vectorise. Infinities keep their meaning.
_FASTMATH_FLAGS = {"reassoc", "contract", "nsz", "arcp"}
_PACKAGE_DIRECTORY = Path(__file__).parents[1]
# The kernels, and the modules whose constants are compiled into them.
KERNEL_SOURCES = ("vectors/*.py", "decoding/cpu/*.py", "training/cpu/*.py", "decoding/search.py", "text/vocabulary.py")


@cache
def _hash_kernel_sources() -> str:
    paths = sorted(path for pattern in KERNEL_SOURCES for path in _PACKAGE_DIRECTORY.glob(pattern))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


class _KernelCache(FunctionCache):  # type: ignore[misc]
    """Numba's own key covers only the kernel's file, although its machine code includes the helpers in other files."""

    def _index_key(self, signature: Any, codegen: Any) -> tuple[Any, ...]:
        return (*super()._index_key(signature, codegen), _hash_kernel_sources())


def kernel[Result](function: Callable[..., Result]) -> Callable[..., Result]:
    """Compile `function` at first use and cache it on disk. It releases the GIL, so that each core can run a batch."""
    dispatcher = numba.njit(nogil=True, fastmath=_FASTMATH_FLAGS, error_model="numpy", no_cfunc_wrapper=True)(function)
    with suppress(RuntimeError):  # No cache directory is writable, so each process compiles for itself.
        dispatcher._cache = _KernelCache(function)
    return dispatcher
