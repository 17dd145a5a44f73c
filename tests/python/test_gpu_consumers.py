"""GPU memory in the hands of another library."""

import numpy as np
import pyarrow as pa
import pytest
from compare import pyarrow_write

ROWS = 1_000_000


def test_memory_is_not_used_again_while_queued_work_still_reads_it(kernels):
    if kernels.name != "gpu":
        pytest.skip("PyTorch cannot read the emulator's memory")
    torch = pytest.importorskip("torch")
    ones, twos = (pyarrow_write(pa.table({"n": np.full(ROWS, value)})) for value in (1, 2))
    tensor = torch.from_dlpack(kernels.module.read(ones, device="cuda")["n"])
    assert tensor.sum().item() == ROWS
    torch.cuda._sleep(500_000_000)
    total = tensor.sum()
    del tensor
    other = torch.from_dlpack(kernels.module.read(twos, device="cuda")["n"])
    assert (total.item(), other.sum().item()) == (ROWS, 2 * ROWS)
