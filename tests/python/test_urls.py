"""fsspec URLs: the local file system, one in memory, and a server on the loopback address."""

import functools
import http.server
import io
import threading
import uuid

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from compare import assert_same, pyarrow_read, pyarrow_write

fsspec = pytest.importorskip("fsspec")

TABLE = pa.table({f"c{i}": np.random.default_rng(i).random(3000) for i in range(40)})
DATA = pyarrow_write(TABLE, row_group_size=1000, use_dictionary=False)


class Handler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        wanted = self.headers.get("Range")
        self.server.requests.append(wanted)
        if not (wanted and self.server.honours_ranges):
            return super().do_GET()
        first, last = map(int, wanted.removeprefix("bytes=").split("-"))
        with open(self.translate_path(self.path), "rb") as file:
            body = file.read()[first : last + 1]
        self.server.sent += len(body)
        self.send_response(206)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def server(tmp_path):
    pytest.importorskip("aiohttp")
    (tmp_path / "in.parquet").write_bytes(DATA)
    handler = functools.partial(Handler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as started:
        started.requests, started.sent, started.honours_ranges = [], 0, True
        started.url = f"http://127.0.0.1:{started.server_port}"
        threading.Thread(target=started.serve_forever, args=(0.01,)).start()
        yield started
        started.shutdown()


@pytest.fixture(params=["file", "memory"])
def folder(request, tmp_path):
    return f"file://{tmp_path}" if request.param == "file" else f"memory://{uuid.uuid4()}"


def test_a_server_is_asked_for_few_ranges_and_only_those_needed(backend, server):
    assert_same(backend.read(f"{server.url}/in.parquet"), TABLE)
    assert len(server.requests) <= 3
    server.sent = 0
    assert_same(backend.read(f"{server.url}/in.parquet", columns=["c7"]), TABLE.select(["c7"]))
    assert server.sent < len(DATA) / 10


def test_a_server_that_ignores_ranges_gives_the_same_table(backend, server):
    server.honours_ranges = False
    assert_same(backend.read(f"{server.url}/in.parquet"), TABLE)
    assert len(server.requests) == 1


def test_a_query_neither_hides_the_format_nor_shows_in_messages(lamella, server, tmp_path):
    (tmp_path / "in.csv").write_text("a\n1\n")
    (tmp_path / "bad.parquet").write_text("this is no Parquet file")
    assert lamella.read(f"{server.url}/in.csv?key=secret").to_arrow() == pa.table({"a": [1]})
    with pytest.raises(lamella.InvalidDataError, match=r"bad\.parquet: not a Parquet"):
        lamella.read(f"{server.url}/bad.parquet?key=secret")
    with pytest.raises(FileNotFoundError):
        lamella.read(f"{server.url}/absent.parquet")


def test_a_url_is_written_and_replaced_only_on_request(backend, folder):
    url = f"{folder}/out.parquet"
    backend.write_to(TABLE, url)
    with pytest.raises(FileExistsError, match="overwrite="):
        backend.write_to(TABLE.slice(0, 1), url)
    assert_same(backend.read(url), TABLE)
    backend.write_to(TABLE.slice(0, 1), url, overwrite=True)
    with fsspec.open(url) as file:
        assert_same(pyarrow_read(file.read()), TABLE.slice(0, 1))


def test_a_failed_write_leaves_a_url_as_it_was(lamella, folder):
    def batches():
        yield from TABLE.to_batches()
        raise RuntimeError("the tap ran dry")

    lamella.write(TABLE, f"{folder}/out.parquet")
    stream = pa.RecordBatchReader.from_batches(TABLE.schema, batches())
    with pytest.raises(lamella.InvalidDataError):
        lamella.write(stream, f"{folder}/out.parquet", overwrite=True)
    assert_same(lamella.read(f"{folder}/out.parquet").to_arrow(), TABLE)


def test_a_folder_has_its_partitions_and_not_its_markers(lamella, folder):
    table = pa.table({"n": range(6), "year": [2023] * 3 + [2024] * 3})
    lamella.write(table, f"{folder}/set", partition_by="year")
    for name in ("_SUCCESS", ".hidden.parquet", "_temporary/part.parquet", "README"):
        with fsspec.open(f"{folder}/set/{name}", "wb", auto_mkdir=True) as file:
            file.write(b"nothing")
    assert lamella.read(f"{folder}/set").to_arrow().to_pylist() == table.to_pylist()
    assert len(lamella.read(f"{folder}/set/", filter="year = 2024")) == 3


def test_a_stage_reads_and_writes_urls(lamella, folder):
    lamella.write(pa.table({"text": ["a", "b", "a"]}), f"{folder}/in.jsonl")
    lamella.dedup(f"{folder}/in.jsonl", f"{folder}/out.parquet", text="text")
    with fsspec.open(f"{folder}/out.parquet") as file:
        assert pq.read_table(io.BytesIO(file.read()))["text"].to_pylist() == ["a", "b"]
