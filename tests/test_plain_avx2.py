import os
import subprocess
import sys
from pathlib import Path

import pytest

from zhuyi.vectors.building import HAS_VNNI

TESTS = Path(__file__).parent


@pytest.mark.skipif(not HAS_VNNI, reason="the other tests run the products for AVX2 here, if any")
def test_the_products_also_pass_their_tests_when_compiled_without_vnni(tmp_path):
    older = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2", "NUMBA_CACHE_DIR": str(tmp_path)}
    files = [TESTS / "decoding/test_kernels.py", TESTS / "training/test_cpu_kernels.py"]
    command = [sys.executable, "-m", "pytest", "-q", "-k", "product or zeros or overflow or logits", *files]
    done = subprocess.run(command, env=os.environ | older, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
