"""GPU memory in the hands of PyTorch, CuPy and pylibcudf, with work in flight on their streams."""

import contextlib
import io

import numpy as np
import pyarrow as pa
import pytest
from compare import pyarrow_read, pyarrow_write

ROWS = 1_000_000
DELAY_CYCLES = 500_000_000
DELAY_KERNEL = f"""extern "C" __global__ void delay() {{
    for (long long start = clock64(); clock64() - start < {DELAY_CYCLES};) {{}}
}}"""


@pytest.fixture(scope="module")
def gpu(kernels):
    if kernels.name != "gpu":
        pytest.skip("other libraries cannot read the emulator's memory")
    return kernels.module


@pytest.fixture(scope="module")
def files():
    return [pyarrow_write(pa.table({"n": np.full(ROWS, value)})) for value in (1, 2)]


@pytest.fixture
def cupy(gpu):
    return pytest.importorskip("cupy")


@pytest.fixture
def plc(gpu):
    return pytest.importorskip("pylibcudf")


def address(column):
    return column.__cuda_array_interface__["data"][0]


def overwrite_what_is_free(gpu, files):
    """Whichever block was freed, one of these tables gets it."""
    return [gpu.read(files[1], device="cuda") for _ in range(4)]


def delay(cupy):
    cupy.RawKernel(DELAY_KERNEL, "delay")((1,), (1,), ())


@pytest.mark.parametrize("stream", ["default", "at the exchange", "after the exchange"])
def test_pytorch_shares_a_column_that_queued_work_outlives(gpu, files, stream):
    torch = pytest.importorskip("torch")
    gpu.trim()
    other = torch.cuda.default_stream() if stream == "default" else torch.cuda.Stream()
    table = gpu.read(files[0], device="cuda")
    with torch.cuda.stream(other) if stream == "at the exchange" else contextlib.nullcontext():
        tensor = torch.from_dlpack(table["n"])
    assert tensor.data_ptr() == address(table["n"])
    with torch.cuda.stream(other):
        assert tensor.sum().item() == ROWS
        torch.cuda._sleep(DELAY_CYCLES)
        total = tensor.sum()
    del tensor, table
    assert not other.query()
    tables = overwrite_what_is_free(gpu, files)
    torch.cuda.synchronize()
    assert (total.item(), torch.from_dlpack(tables[0]["n"]).sum().item()) == (ROWS, 2 * ROWS)


@pytest.mark.parametrize("exchange", ["from_dlpack", "asarray"])
def test_cupy_shares_a_column_that_queued_work_outlives(gpu, files, cupy, exchange):
    gpu.trim()
    table = gpu.read(files[0], device="cuda")
    with cupy.cuda.Stream(non_blocking=True) as other:
        array = getattr(cupy, exchange)(table["n"])
        assert (array.data.ptr, int(array.sum())) == (address(table["n"]), ROWS)
        delay(cupy)
        total = array.sum()
        del array, table
        assert not other.done
        overwrite_what_is_free(gpu, files)
        assert int(total) == ROWS


def test_a_scans_batches_can_be_dropped_as_soon_as_their_work_is_queued(gpu):
    torch = pytest.importorskip("torch")
    data = pyarrow_write(pa.table({"n": np.arange(8 * ROWS)}), row_group_size=ROWS // 4)
    with torch.cuda.stream(torch.cuda.Stream()):
        totals = []
        for batch in gpu.scan(data, device="cuda", memory="256MiB"):
            torch.cuda._sleep(DELAY_CYCLES // 50)
            totals.append(torch.from_dlpack(batch["n"]).sum())
        assert len(totals) > 4 and sum(totals).item() == 8 * ROWS * (8 * ROWS - 1) // 2


MIXED = pa.table(
    {
        "n": [number or None for number in range(5000)],
        "x": np.arange(5000) / 2,
        "flag": [number % 3 == 0 for number in range(5000)],
        "text": [None if number % 7 == 0 else f"row {number}" for number in range(5000)],
        "items": [[number] * (number % 3) for number in range(5000)],
    }
)


@pytest.mark.parametrize("batch_rows", [None, 1024])
def test_a_table_goes_to_pylibcudf_and_back_in_gpu_memory(gpu, plc, batch_rows):
    table = gpu.read(pyarrow_write(MIXED), device="cuda", batch_rows=batch_rows)
    theirs = table.to_pylibcudf()
    if batch_rows is None:
        for shared in (theirs, plc.Table.from_arrow(table)):
            assert shared.columns()[1].data().ptr == address(table["x"])
    assert theirs.to_arrow(metadata=None).columns[3].to_pylist() == MIXED["text"].to_pylist()
    file = io.BytesIO()
    assert gpu.write(theirs, file, column_names=MIXED.column_names).device == "cuda:0"
    assert pyarrow_read(file.getvalue()).to_pylist() == MIXED.to_pylist()


def test_pylibcudf_shares_a_table_that_queued_work_outlives(gpu, files, plc, cupy):
    gpu.trim()
    theirs = gpu.read(files[0], device="cuda").to_pylibcudf()
    with cupy.cuda.Stream(non_blocking=True) as other:
        memory = cupy.cuda.UnownedMemory(theirs.columns()[0].data().ptr, 8 * ROWS, None)
        array = cupy.ndarray(ROWS, np.int64, cupy.cuda.MemoryPointer(memory, 0))
        assert int(array.sum()) == ROWS
        delay(cupy)
        total = array.sum()
        del theirs
        assert not other.done
        overwrite_what_is_free(gpu, files)
        assert int(total) == ROWS


def test_a_pylibcudf_table_is_written_after_the_work_that_fills_it(gpu, plc, cupy):
    array = cupy.zeros(ROWS, np.int64)
    array += 1
    theirs = plc.Table([plc.Column.from_cuda_array_interface(array)])
    gpu.write(theirs, io.BytesIO(), column_names=["n"])
    file = io.BytesIO()
    with cupy.cuda.Stream(non_blocking=True) as other:
        delay(cupy)
        array += 1
        assert not other.done
    gpu.write(theirs, file, column_names=["n"])
    assert np.array_equal(pyarrow_read(file.getvalue())["n"], np.full(ROWS, 2))
