"""Choosing where, and in which number format, to compute."""

import os
import shutil
import sysconfig
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from zhuyi.errors import ZhuyiError


def choose_device(name: str = "auto") -> torch.device:
    """The named device, or for "auto" the first present of CUDA, Apple's MPS and the CPU."""
    counts = {
        "cuda": torch.cuda.device_count() if torch.cuda.is_available() else 0,
        "mps": int(torch.backends.mps.is_available()),
        "cpu": 1,
    }
    present = [kind for kind, count in counts.items() if count]
    kind, _, index = (present[0] if name == "auto" else name.lower()).partition(":")
    if kind not in present or (index and not (index.isdecimal() and int(index) < counts[kind])):
        raise ZhuyiError(f"There is no device '{name}' here. Choose from: auto, {', '.join(present)}.")
    return torch.device(kind, int(index)) if index else torch.device(kind)


@contextmanager
def in_use(device: torch.device) -> Iterator[None]:
    """Kernels and graphs go to the current GPU. cuDNN's attention would plan anew for each shape, which takes long."""
    if device.type != "cuda":
        yield
        return
    backends = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
    with torch.cuda.device(device), sdpa_kernel(backends):
        yield


def has_fast_bfloat16(device: torch.device) -> bool:
    """Without hardware for it, bfloat16 is emulated and many times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def has_int8_kernels(device: torch.device) -> bool:
    """Ours are written for AVX2, which x86 processors have had since 2013."""
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx2"))


def has_triton() -> bool:
    """It comes with PyTorch's CUDA build for Linux, and builds its launchers with the system's C compiler."""
    has_compiler = any(map(shutil.which, [os.environ.get("CC", "gcc"), "clang"]))
    return bool(find_spec("triton")) and has_compiler and Path(sysconfig.get_path("include"), "Python.h").is_file()


def has_matrix_units(device: torch.device) -> bool:
    """On a CPU, only Intel's AMX makes bfloat16 faster than our 8-bit products."""
    return has_fast_bfloat16(device) and (device.type != "cpu" or bool(torch.cpu.get_capabilities().get("amx_bf16")))


def a_core_each[Item, Result](work: Callable[[Item], Result], items: Sequence[Item], threads: Executor) -> list[Result]:
    """`work` on the items side by side, which is much faster than all cores sharing every small product."""
    cores = torch.get_num_threads()
    if min(cores, len(items)) < 2:
        return list(map(work, items))

    def with_its_share(item: Item) -> Result:
        torch.set_num_threads(max(1, cores // len(items)))
        return work(item)

    try:
        return list(threads.map(with_its_share, items))
    finally:
        torch.set_num_threads(cores)
