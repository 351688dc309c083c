import pytest
import torch

from zhuyi.devices import choose_device
from zhuyi.errors import ZhuyiError


@pytest.mark.parametrize(("gpus", "mps", "expected"), [(2, True, "cuda"), (0, True, "mps"), (0, False, "cpu")])
def test_the_best_device_present_is_chosen_and_an_absent_one_refused(monkeypatch, gpus, mps, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: gpus > 0)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    assert choose_device().type == expected
    assert choose_device("CPU").type == "cpu"
    with pytest.raises(ZhuyiError, match="no device 'cuda:2'"):
        choose_device("cuda:2")
