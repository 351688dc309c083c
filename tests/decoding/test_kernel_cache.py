import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import zhuyi

PACKAGE_DIRECTORY = Path(zhuyi.__file__).parent
KERNEL_SOURCE = """
from zhuyi.vectors.compiling import kernel
from zhuyi.vectors.helper import FACTOR

@kernel
def scale_value(value):
    return FACTOR * value
"""
PROGRAM = "from zhuyi.vectors.probe import scale_value as f; print(f(10), sum(f.stats.cache_hits.values()))"


@pytest.fixture
def kernel_directory(tmp_path):
    """A package with the real compiling.py, one kernel, and a constant in another file."""
    directory = tmp_path / "zhuyi" / "vectors"
    directory.mkdir(parents=True)
    (directory.parent / "__init__.py").touch()
    shutil.copy(PACKAGE_DIRECTORY / "vectors" / "compiling.py", directory)
    (directory / "probe.py").write_text(KERNEL_SOURCE)
    (directory / "helper.py").write_text("FACTOR = 2")
    return directory


def run_kernel(kernel_directory, **environment):
    """Return the kernel's result and its number of cache hits, from a new process."""
    command = [sys.executable, "-B", "-c", PROGRAM]
    output = subprocess.check_output(command, cwd=kernel_directory.parents[1], env=os.environ | environment)
    return tuple(map(int, output.split()))


def test_cache_is_invalidated_when_helper_file_changes(kernel_directory):
    assert [run_kernel(kernel_directory) for _ in range(2)] == [(20, 0), (20, 1)]
    (kernel_directory / "helper.py").write_text("FACTOR = 3")
    assert run_kernel(kernel_directory) == (30, 0)


def test_kernel_runs_without_writable_cache_directory(kernel_directory):
    # A file in a directory's path blocks even root.
    blocker = kernel_directory / "__pycache__"
    blocker.touch()
    environment = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocker))
    assert run_kernel(kernel_directory, **environment) == (20, 0)


def test_cache_key_covers_every_file_with_a_kernel():
    from zhuyi.vectors.compiling import KERNEL_SOURCES

    covered = {path for pattern in KERNEL_SOURCES for path in PACKAGE_DIRECTORY.glob(pattern)}
    with_kernels = {path for path in PACKAGE_DIRECTORY.rglob("*.py") if "@kernel" in path.read_text("utf-8")}
    assert with_kernels
    assert with_kernels <= covered
