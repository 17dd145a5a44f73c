"""The Python package: sources, targets, capsules, exceptions, threads and processes."""

import ctypes
import gc
import inspect
import io
import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest
from backends import BUILD
from compare import assert_same, pyarrow_read, pyarrow_write

TABLE = pa.table(
    {
        "n": np.arange(1000),
        "x": np.arange(1000, dtype=np.float32) / 2,
        "day": pa.array(range(1000), pa.int32()).cast(pa.date32()),
        "text": [f"row {number}" for number in range(1000)],
        "gaps": [number or None for number in range(1000)],
    }
)
DATA = pyarrow_write(TABLE, row_group_size=300)
# More than is read along with a footer.
LONG_DATA = pyarrow_write(pa.table({"x": np.random.default_rng(0).random(200_000)}))


class Dribble(io.BytesIO):
    """Moves a few bytes at a time, as a raw file may."""

    def read(self, size=-1):
        return super().read(min(size, 1000))

    def write(self, data):
        return super().write(data[:1000])


class Unseekable:
    def read(self):
        return DATA


class Offers:
    """Offers an object through one protocol only."""

    def __init__(self, data, protocol):
        setattr(self, protocol, getattr(data, protocol))


def test_every_kind_of_source(backend, tmp_path):
    path = tmp_path / "in.parquet"
    path.write_bytes(DATA)
    with path.open("rb") as file:
        sources = [
            path,
            str(path),
            tmp_path,
            DATA,
            bytearray(DATA),
            pa.py_buffer(DATA),
            file,
            Dribble(DATA),
            Unseekable(),
        ]
        for source in sources:
            assert_same(backend.read(source), TABLE)
        assert_same(backend.read(Dribble(LONG_DATA)), pyarrow_read(LONG_DATA))
        assert_same(backend.read(sources), pa.concat_tables([TABLE] * len(sources)))


def test_every_kind_of_target_gets_the_same_bytes(backend, tmp_path):
    path, buffer, dribble = tmp_path / "out.parquet", np.zeros(100_000, np.uint8), Dribble()
    stats = [backend.write_to(TABLE, target) for target in (path, buffer, dribble)]
    assert stats[0] == stats[1] == stats[2]
    assert (stats[0].rows, stats[0].device.split(":")[0]) == (1000, backend.device)
    assert path.read_bytes() == buffer[: stats[0].bytes].tobytes() == dribble.getvalue()
    assert_same(pyarrow_read(path), TABLE)


@pytest.mark.parametrize(
    "protocol",
    [
        "__arrow_c_stream__",
        "__arrow_c_array__",
        "__arrow_c_device_stream__",
        "__arrow_c_device_array__",
    ],
)
def test_data_is_written_through_any_protocol_on_the_device_it_is_on(backend, protocol):
    (batch,) = backend.module.read(pyarrow_write(TABLE), device=backend.device).batches()
    file = io.BytesIO()
    stats = backend.module.write(Offers(batch, protocol), file)
    assert stats.device == (batch.device if "device" in protocol else "cpu")
    assert_same(pyarrow_read(file.getvalue()), TABLE)


def test_a_table_on_the_gpu_can_be_written_by_the_cpu(kernels):
    file = io.BytesIO()
    assert (
        kernels.module.write(kernels.module.read(DATA, device="cuda"), file, device="cpu").device
        == "cpu"
    )
    assert_same(pyarrow_read(file.getvalue()), TABLE)


def test_a_table_serves_many_consumers_which_outlive_it(backend):
    table = backend.module.read(DATA, device=backend.device)
    assert (len(table), table.column_names, pa.schema(table)) == (
        1000,
        TABLE.column_names,
        TABLE.schema,
    )
    first, second, column = (
        pa.table(table),
        pa.RecordBatchReader.from_stream(table),
        pa.chunked_array(table["text"]),
    )
    del table
    backend.module.trim()
    gc.collect()
    assert_same(first, TABLE)
    assert_same(second.read_all(), TABLE)
    assert column.equals(TABLE["text"])


def test_polars_and_duckdb_take_tables_and_scans(backend, polars, duckdb):
    assert polars.DataFrame(backend.module.read(DATA, device=backend.device)).equals(
        polars.from_arrow(TABLE)
    )
    assert duckdb.from_arrow(backend.scan(Dribble(LONG_DATA))).count("x").fetchall() == [(200_000,)]


def test_each_consumer_takes_a_scan_as_a_stream(backend, polars, duckdb):
    scan = backend.scan(DATA, batch_rows=100)
    reader = pa.RecordBatchReader.from_stream(scan)
    assert reader.read_next_batch().num_rows == scan.stats.rows == 100
    assert polars.DataFrame(backend.scan(DATA, batch_rows=100)).equals(polars.from_arrow(TABLE))
    rows = backend.scan(DATA, batch_rows=100)  # noqa: F841 (the query names it)
    assert duckdb.sql("SELECT sum(n) FROM rows WHERE n < 10").fetchall() == [(45,)]


def test_a_pandas_frame_comes_back_with_its_index_and_types(backend):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame(
        {
            "kind": pandas.Categorical(["b", "a", None], categories=["b", "a"], ordered=True),
            "when": pandas.date_range("2024-01-31", periods=3, tz="Europe/Paris"),
            "count": pandas.array([1, None, 3], "Int64"),
        },
        index=pandas.Index(["x", "y", "z"], name="key"),
    )
    data = backend.write(frame)
    pandas.testing.assert_frame_equal(
        backend.module.read(data, device=backend.device).to_pandas(), frame
    )
    pandas.testing.assert_frame_equal(pandas.read_parquet(io.BytesIO(data)), frame)


def test_columns_can_be_named_as_they_are_written(backend):
    assert_same(
        pyarrow_read(backend.write(TABLE, column_names=[*"abcde"])),
        TABLE.rename_columns([*"abcde"]),
    )
    with pytest.raises(ValueError, match="1 names for 5 columns"):
        backend.write(TABLE, column_names=["a"])


def test_a_column_on_a_gpu_describes_its_memory(kernels, lamella):
    table = kernels.module.read(DATA, device="cuda")
    described = table["x"].__cuda_array_interface__
    assert (described["shape"], described["typestr"]) == ((1000,), "<f4") and described["data"][0]
    assert hasattr(table, "__arrow_c_device_array__")
    assert not hasattr(lamella.read(DATA)["x"], "__cuda_array_interface__")


def test_everything_public_has_a_docstring(lamella):
    for name in lamella.__all__:
        thing = getattr(lamella, name)
        members = inspect.getmembers(thing, inspect.isfunction) if inspect.isclass(thing) else []
        for part, member in [(name, thing), *members]:
            assert part.startswith("_") or inspect.getdoc(member), f"{name}: {part}"


def test_a_scan_gives_each_row_once_and_its_batches_outlive_it(backend):
    with backend.scan(DATA, batch_rows=128) as scan:
        first = next(scan)
        rest = scan.read()
        assert list(scan) == []
    assert 0 < len(first) <= 128 and scan.stats.rows == 1000
    assert_same(pa.concat_tables([pa.table(first), pa.table(rest)]), TABLE)


@pytest.mark.parametrize("format", ["parquet", "csv"])
def test_every_batch_counts_its_nulls(backend, format):
    """libcudf takes Arrow's -1, which means unknown, for no nulls."""
    values = [number if number % 3 else None for number in range(100)]
    data = backend.write(pa.table({"n": values, "row": range(100)}), to=format)
    pointer = ctypes.PYFUNCTYPE(ctypes.POINTER(ctypes.c_int64), ctypes.py_object, ctypes.c_char_p)
    unwrap = pointer(("PyCapsule_GetPointer", ctypes.pythonapi))
    counts = []
    for batch in backend.scan(data, format=format, batch_rows=13):
        column = next(batch["n"]._arrays())
        counts.append(unwrap(column, b"arrow_device_array")[1])
    assert counts == [values[first : first + 13].count(None) for first in range(0, 100, 13)]


def test_a_closed_scan_does_not_pass_for_an_empty_one(lamella):
    scan = lamella.scan(DATA)
    scan.close()
    with pytest.raises(ValueError, match="closed"):
        next(scan)


def test_dlpack_shares_a_flat_columns_memory(lamella):
    table = lamella.read(pyarrow_write(pa.table({"n": np.arange(500_000)}), row_group_size=100_000))
    tensor = np.from_dlpack(table["n"])
    assert tensor.ctypes.data == pa.table(table)["n"].chunk(0).buffers()[1].address
    del table
    assert np.array_equal(tensor, np.arange(500_000))


def test_dlpack_gives_numbers_of_tables_and_batches(lamella):
    table = lamella.read(DATA, batch_rows=100)
    assert np.array_equal(np.from_dlpack(table["x"]), TABLE["x"].to_numpy())
    assert np.from_dlpack(table["day"]).dtype == np.int32
    assert np.array_equal(
        np.concatenate([np.from_dlpack(batch[0]) for batch in table.batches()]), TABLE["n"]
    )


def test_dlpack_copies_to_the_host_on_request(backend):
    column = backend.module.read(DATA, device=backend.device)["n"]
    ids = backend.module.IdMap([5, 6, 7], device=backend.device).unique_ids
    for values, expected in ((column, list(range(1000))), (ids[1:], [6, 7]), (ids[:0], [])):
        for _ in range(2):
            copy = np.from_dlpack(values, device="cpu", copy=True)
            assert copy.tolist() == expected
            copy[:] = 0
        assert "versioned" not in repr(values.__dlpack__(dl_device=(1, 0), copy=True))
    assert np.from_dlpack(ids, device="cpu").tolist() == [5, 6, 7]
    with pytest.raises(BufferError):
        ids.__dlpack__(dl_device=(2, 0) if backend.device == "cpu" else (1, 0), copy=False)


@pytest.mark.parametrize("options", [{}, {"to": "csv"}, {"file_bytes": 1000}], ids=str)
def test_arrow_data_that_is_no_table_is_refused(lamella, tmp_path, options):
    null_row = pa.array([{"n": 1}, None])
    for data, words in ((pa.array([[1]]), "struct of columns"), (null_row, "null")):
        with pytest.raises(ValueError, match=words):
            lamella.write(data, tmp_path / "out", **options)
        with pytest.raises(ValueError, match=words):
            lamella.groupby(data, agg="count(*)")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["text", "gaps"])
def test_dlpack_refuses_what_it_cannot_hold(backend, name):
    table = backend.module.read(DATA, device=backend.device)
    assert table["n"].__dlpack_device__() == ((1, 0) if backend.device == "cpu" else (2, 0))
    for rows in (table, table.batches()[0]):
        with pytest.raises(BufferError):
            rows[name].__dlpack__()


def test_failures_are_pythons_exceptions(lamella, tmp_path):
    (tmp_path / "exists").write_bytes(b"")
    for expected, words, call in [
        (FileNotFoundError, "absent", lambda: lamella.read(tmp_path / "absent")),
        (FileExistsError, "overwrite=", lambda: lamella.write(TABLE, tmp_path / "exists")),
        (lamella.InvalidDataError, "not a Parquet", lambda: lamella.read(b"in.parquet")),
        (lamella.DeviceError, "GPU", lambda: lamella.read(DATA, device="cuda:99")),
        (MemoryError, "memory=", lambda: lamella.read(DATA, memory="10KiB")),
        (OSError, "100 bytes", lambda: lamella.write(TABLE, bytearray(100))),
        (ValueError, "zstd", lambda: lamella.write(TABLE, io.BytesIO(), compression="rar")),
        (ValueError, "64MiB", lambda: lamella.read(DATA, memory="lots")),
        (ValueError, "page_rows", lambda: lamella.write(TABLE, io.BytesIO(), page_rows=0)),
        (ValueError, "ascend", lambda: lamella.read(DATA, row_ranges=[(5, 9), (1, 2)])),
        (ValueError, "null byte", lambda: lamella.read(f"{tmp_path}/exists\0more")),
        (ValueError, "no input", lambda: lamella.read([])),
        (TypeError, "colums", lambda: lamella.read(DATA, colums=["n"])),
        (TypeError, "int", lambda: lamella.read(7)),
        (TypeError, "dict", lambda: lamella.write({"a": [1]}, io.BytesIO())),
        (TypeError, "bytes", lambda: lamella.write(TABLE, b"read only")),
        (KeyError, "absent", lambda: lamella.read(DATA)["absent"]),
    ]:
        with pytest.raises(expected, match=words):
            call()


def test_a_file_objects_own_exception_comes_through(backend):
    class Broken(io.BytesIO):
        def read(self, size=-1):
            if self.tell() < 100:
                raise ZeroDivisionError
            return super().read(size)

        def write(self, data):
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        backend.read(Broken(LONG_DATA))
    with pytest.raises(ZeroDivisionError):
        backend.write_to(TABLE, Broken())


def test_a_stream_that_fails_leaves_no_file(lamella, tmp_path):
    def batches():
        yield from TABLE.to_batches()
        raise RuntimeError("the tap ran dry")

    with pytest.raises(lamella.InvalidDataError, match="the tap ran dry"):
        lamella.write(pa.RecordBatchReader.from_batches(TABLE.schema, batches()), tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_a_scans_failure_reaches_its_consumer(lamella):
    data = pyarrow_write(pa.table({"name": pa.array([b"\xff"]).view(pa.string())}))
    with pytest.raises(pa.ArrowInvalid, match="UTF-8"):
        pa.table(lamella.scan(data))


def test_threads_share_a_context(backend):
    def round_trip(rows):
        return backend.read(io.BytesIO(backend.write(TABLE.slice(0, rows))))

    with ThreadPoolExecutor(4) as threads:
        for rows, table in zip(
            range(0, 1000, 125), threads.map(round_trip, range(0, 1000, 125)), strict=True
        ):
            assert_same(table, TABLE.slice(0, rows))


def test_memory_is_given_back_with_the_table(backend):
    options = {"device": backend.device, "memory": "123MiB"}
    table = backend.module.read(DATA, **options)
    assert sum(backend.module.memory_usage(**options)[:2]) > TABLE.nbytes / 2
    del table
    usage = backend.module.memory_usage(**options)
    assert (usage.host_bytes if backend.device == "cpu" else usage.device_bytes) == 0


def run_script(tmp_path, script, data=DATA):
    """Its output. The time limit only keeps a deadlock from hanging the suite."""
    (tmp_path / "in.parquet").write_bytes(data)
    result = subprocess.run(
        [sys.executable, "-W", "ignore", "-c", textwrap.dedent(script)],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(BUILD / "python")},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout.split()


def test_a_forked_child_gets_threads_of_its_own(tmp_path):
    script = """
        import os, sys, lamella
        table = lamella.read(["in.parquet"] * 20, threads=4)
        scan = lamella.scan("in.parquet", threads=4)
        if os.fork() == 0:
            print(len(lamella.read(["in.parquet"] * 3, threads=4)), len(table))
            sys.exit()
        print(os.wait()[1], len(scan.read()))
    """
    assert run_script(tmp_path, script) == ["3000", "20000", "0", "1000"]


def test_the_interpreter_exits_with_a_scan_of_a_file_object_open(tmp_path):
    script = """
        import lamella
        scan = lamella.scan([open("in.parquet", "rb") for _ in range(50)], batch_rows=10, threads=4)
        print(len(next(scan)))
    """
    assert run_script(tmp_path, script, LONG_DATA) == ["10"]


def test_ctrl_c_stops_a_read_and_no_other(tmp_path):
    """The read that sends the signal waits for its delivery, which could come too late."""
    script = """
        import io, os, signal, lamella
        signal.signal(signal.SIGINT, signal.default_int_handler)
        delivered, wakeup = os.pipe()
        os.set_blocking(wakeup, False)
        signal.set_wakeup_fd(wakeup)
        reads = []
        class File(io.FileIO):
            def read(self, size):
                reads.append(size)
                if len(reads) >= 5 and next(once, False):
                    os.kill(os.getpid(), signal.SIGINT)
                    os.read(delivered, 1)
                return super().read(size)
        once = iter([])
        bystander = lamella.scan("in.parquet", threads=4)
        scan = lamella.scan([File("in.parquet") for _ in range(500)], threads=4)
        reads.clear()
        once = iter([True])
        try:
            scan.read()
        except KeyboardInterrupt:
            scan.close()
            print(len(reads) < 500, len(bystander.read()))
    """
    assert run_script(tmp_path, script, LONG_DATA) == ["True", "200000"]


def test_ctrl_c_cancels_a_stage_and_the_next_one_works(tmp_path):
    """The signal comes while the output is written, and its exception is swallowed there."""
    script = """
        import io, signal, lamella
        signal.signal(signal.SIGINT, signal.default_int_handler)
        class File(io.BytesIO):
            def write(self, data):
                try:
                    signal.raise_signal(signal.SIGINT)
                except KeyboardInterrupt:
                    return len(data)
        try:
            lamella.dedup("in.parquet", File(), text="text")
        except lamella.LamellaError as error:
            print(error, lamella.dedup("in.parquet", io.BytesIO(), text="text").rows_out)
    """
    assert run_script(tmp_path, script) == ["cancelled", "1000"]
