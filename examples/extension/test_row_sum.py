"""Ordinary tests of an extension, which need a GPU. With none, run them on the simulator:

    pytest --opsweep-sim examples/extension

The second fails there, on the race that is planted in row_sum.cu. It needs nvcc and ninja.
"""

from pathlib import Path

import pytest
import torch
from torch.utils.cpp_extension import load

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture(scope="module")
def example():
    load("row_sum", [str(Path(__file__).with_name("row_sum.cu"))], is_python_module=False)
    return torch.ops.example


@pytest.mark.parametrize("name", ["row_sum", "racy_row_sum"])
def test_rows_are_summed(example, name):
    x = torch.arange(3000.0, device="cuda").view(3, 1000)
    assert torch.equal(getattr(example, name)(x), x.sum(dim=1))
