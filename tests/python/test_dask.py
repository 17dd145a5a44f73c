"""`lamella.dask` on a cluster of three worker processes, against one machine."""

import importlib
import io
import os
import random
import signal
import ssl
import struct
import warnings

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from compare import assert_same
from corpora import corpus, draw_text, edited

distributed = pytest.importorskip("distributed")

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(
            n_workers=3, threads_per_worker=1, memory_limit=None, **LOOPBACK
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as started,
    ):
        yield started


def write_files(folder, table, ends, **options):
    folder.mkdir()
    for number, (start, end) in enumerate(zip([0, *ends], [*ends, len(table)], strict=True)):
        pq.write_table(table.slice(start, end - start), folder / f"{number:03}.parquet", **options)
    return folder


class Both:
    """Runs a stage on the cluster and on one machine, and compares all that they write."""

    def __init__(self, backend, client, folder):
        self.backend, self.client, self.folder = backend, client, folder
        self.dask = importlib.import_module(backend.module.__name__ + ".dask")

    def __call__(self, name, inputs, sides=(), cluster_options=(), **options):
        module, output = self.backend.module, self.folder / "out"
        files = {side: io.BytesIO() for side in sides}
        whole = io.BytesIO()
        if name == "convert":
            module.write(module.scan(inputs, **options), whole)
        else:
            alone = getattr(module, name)(inputs, whole, device="cpu", **files, **options)
        folders = {side: self.folder / side for side in sides}
        options |= {"device": self.backend.device, "overwrite": True, "no_sync": True}
        summary = getattr(self.dask, name)(
            self.client, inputs, output, **folders, **options, **dict(cluster_options)
        )
        for folder, file in [(output, whole), *((folders[side], files[side]) for side in sides)]:
            expected = pq.read_table(file)
            assert_same(pa.concat_tables(map(pq.read_table, sorted(folder.iterdir()))), expected)
        if name != "convert":
            assert summary[:3] == alone[:3] and summary.large_buckets == alone.large_buckets
        assert not list(self.folder.glob(".*"))
        return summary


@pytest.fixture
def both(backend, client, tmp_path):
    return Both(backend, client, tmp_path)


def documents(seed, rows):
    texts = corpus(seed, rows)
    return pa.table({"name": [f"{seed}/{row}" for row in range(len(texts))], "text": texts})


def edges(seed, rows, nodes):
    numbers = np.random.default_rng(seed)
    ends = {
        end: pa.array(numbers.integers(nodes, size=rows), mask=numbers.random(rows) < 0.02)
        for end in "ab"
    }
    return pa.table(ends | {"weight": numbers.random(rows)})


def test_small_files_are_packed_and_a_large_one_is_cut(both, tmp_path):
    table = edges(0, 30_000, 10**9)
    both(
        "convert",
        write_files(tmp_path / "small", table, range(500, 30_000, 500)),
        columns=["b", "a"],
    )
    assert [pq.read_metadata(path).num_rows for path in sorted((tmp_path / "out").iterdir())] == [
        10_000
    ] * 3
    large = write_files(tmp_path / "large", table, [], row_group_size=7000)
    both("convert", large, filter="weight < 0.5", row_number="n")
    assert len(list((tmp_path / "out").iterdir())) > 1


def test_parts_take_the_columns_and_types_of_the_whole_input(both, tmp_path):
    texts = ["n,zip\n1,12345\n", "n,zip\n2,23456\n", "n,zip,late\n2.5,02134,x\n", "zip,n\n7,\n"]
    for number, text in enumerate(texts):
        folder = tmp_path / f"in/shop={number if number < 3 else 'web'}"
        folder.mkdir(parents=True)
        (folder / "a.csv").write_text(text)
    each = {"task_bytes": 1}
    both("convert", tmp_path / "in", cluster_options=each)
    both("convert", tmp_path / "in", cluster_options=each, columns=["late", "n"], filter="n > 1")
    both("groupby", tmp_path / "in", cluster_options=each, by="late", agg="sum(n), max(zip)")
    both(
        "dedup",
        tmp_path / "in",
        cluster_options=each,
        text="late",
        columns=["shop"],
        row_number="r",
    )


def test_partitions_and_text_are_written_as_one_folder(cpu, client, tmp_path):
    table = pa.table({"n": range(3000), "k": [n % 2 for n in range(3000)]})
    inputs = write_files(tmp_path / "in", table, [1000, 2000])
    cpu.module.dask.convert(client, inputs, tmp_path / "split", partition_by="k")
    assert cpu.read(tmp_path / "split").to_pylist() == table.sort_by("k").to_pylist()
    cpu.module.dask.convert(client, inputs, tmp_path / "text", to="jsonl", compression="gzip")
    assert cpu.read(tmp_path / "text").to_pylist() == table.to_pylist()
    assert (tmp_path / "text/part-00002-00000.jsonl.gz").exists()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"sides": ("groups", "pairs"), "threshold": 0.6, "shingle": 7},
        {"sides": ("groups",), "exact": True, "filter": "name NOT LIKE '%3'", "columns": "name"},
        {"sides": ("groups", "pairs"), "id": "name", "keep": "longest", "against": True},
    ],
    ids=["default", "sides", "exact", "against"],
)
def test_dedup_equals_one_machines(both, tmp_path, options):
    table, options = documents(1, 200), dict(options)
    if "against" in options:
        options["against"] = write_files(tmp_path / "old", table.slice(0, 40), [15])
        table = table.slice(30)
    inputs = write_files(tmp_path / "in", table, [20, 20, 50, 90, 130])
    summary = both(
        "dedup", inputs, cluster_options={"task_bytes": "150KiB"}, text="text", **options
    )
    assert summary.rows_out < summary.rows_in and summary.exchanged_bytes["texts"] > 0


def test_large_buckets_and_small_memory_change_nothing(cpu, client, tmp_path):
    draw = random.Random(0)
    template = draw_text(draw, 300)
    texts = [
        edited(draw, template, 1 + row % 3) if row % 4 == 0 else draw_text(draw, 900)
        for row in range(6000)
    ]
    inputs = write_files(
        tmp_path / "in", pa.table({"text": texts}), [2000, 4000], row_group_size=200
    )
    options = {"cluster_options": {"memory": "4MiB"}, "sides": ["groups"], "keep": "longest"}
    assert Both(cpu, client, tmp_path)("dedup", inputs, text="text", **options).large_buckets > 0


def test_texts_with_one_hash_are_told_apart(both, tmp_path):
    """A hash adds up a function of each word plus a multiple of its place."""
    step = 8 * 0x9E3779B97F4A7C15

    def spell(words):
        return struct.pack(
            "<3Q", *((word - place * step) % 2**64 for place, word in enumerate(words))
        )

    texts = [spell(words) for words in [(1, 2, 3), (2, 1, 3), (3, 2, 1)] * 3]
    inputs = write_files(tmp_path / "in", pa.table({"text": texts}), [2, 5])
    phases = []
    progress = {"progress": lambda phase, done, total: done == total and phases.append(phase)}
    assert both("dedup", inputs, ["pairs"], progress, text="text", exact=True).rows_out == 3
    assert phases.count("verify") == 3


@pytest.mark.parametrize(("kind", "link_if"), [(pa.int64(), None), (pa.string(), "weight < 0.7")])
def test_components_equal_one_machines(both, tmp_path, kind, link_if):
    table = edges(2, 3000, 4000).cast(pa.schema({"a": kind, "b": kind, "weight": pa.float64()}))
    inputs = write_files(tmp_path / "in", table, [1, 1, 700, 1500, 2200])
    both(
        "components", inputs, (), {"task_bytes": "150KiB"}, source="a", target="b", link_if=link_if
    )


def test_a_long_path_in_random_order_is_one_group_in_small_memory(cpu, client, tmp_path):
    numbers = np.random.default_rng(0)
    nodes, order = numbers.permutation(200_001), numbers.permutation(200_000)
    table = pa.table({"a": nodes[:-1][order], "b": nodes[1:][order]})
    inputs = write_files(
        tmp_path / "in", table, range(20_000, 200_000, 20_000), row_group_size=5000
    )
    options = {"memory": "4MiB", "task_bytes": "500KiB"}
    assert (
        Both(cpu, client, tmp_path)(
            "components", inputs, (), options, source="a", target="b"
        ).groups
        == 1
    )


@pytest.mark.parametrize("by", [["a"], ["flag", "word"], []])
def test_groupby_equals_one_machines(both, tmp_path, by):
    table = edges(3, 4000, 900)
    table = table.append_column(
        "flag", pa.array([None if b is None else b % 2 == 0 for b in table["b"].to_pylist()])
    )
    table = table.append_column("word", table["b"].cast(pa.string()).dictionary_encode())
    inputs = write_files(tmp_path / "in", table, [0, 1000, 2500])
    agg = "count(*), sum(b) as total, min(weight), count(distinct b), max(word)"
    both("groupby", inputs, by=by, agg=agg, filter="weight < 0.9")


def test_no_rows_give_one_empty_file(both, tmp_path):
    inputs = write_files(tmp_path / "in", documents(0, 10).slice(0, 0), [0])
    both("convert", inputs)
    both("dedup", inputs, ["groups", "pairs"], text="text", keep="longest")
    both("components", inputs, source="name", target="text")
    both("groupby", inputs, by="name", agg="count(*)")
    both("groupby", inputs, agg="count(*)")


@pytest.mark.parametrize(
    ("name", "phase", "options"),
    [
        ("dedup", "sign", {"text": "text", "sides": ["groups"]}),
        ("components", "scatter", {"source": "name", "target": "text"}),
        ("groupby", "group", {"by": "text", "agg": "count(*)"}),
        ("convert", "convert", {}),
    ],
)
def test_a_worker_may_be_killed_part_way(cpu, client, tmp_path, name, phase, options):
    client.wait_for_workers(3)
    inputs = write_files(tmp_path / "in", documents(4, 300), range(20, 300, 20))
    victims = list(client.run(os.getpid).values())[:1]

    def kill(current, done, total):
        if current == phase and victims:
            assert done < total
            os.kill(victims.pop(), signal.SIGKILL)

    cluster_options = {"progress": kill, "task_bytes": "130KiB"}
    Both(cpu, client, tmp_path)(name, inputs, cluster_options=cluster_options, **options)
    assert not victims
    client.wait_for_workers(3)


def test_every_task_may_run_twice(cpu, client, tmp_path, monkeypatch):
    once = client.map

    def twice(function, calls, **options):
        client.gather(once(function, calls, pure=False))
        return once(function, calls, **options)

    monkeypatch.setattr(client, "map", twice)
    inputs = write_files(tmp_path / "in", documents(5, 100), [30, 60])
    Both(cpu, client, tmp_path)("dedup", inputs, ["pairs"], text="text")


def test_a_failure_leaves_the_old_output_and_nothing_else(lamella, client, tmp_path):
    inputs = write_files(tmp_path / "in", documents(6, 30), [10, 20])
    output, scratch = tmp_path / "out", tmp_path / "scratch"
    scratch.mkdir()
    lamella.dask.convert(client, inputs, output)
    with pytest.raises(FileExistsError, match="overwrite="):
        lamella.dask.convert(client, inputs, output)
    with pytest.raises(ValueError, match='did you mean "text"'):
        lamella.dask.dedup(client, inputs, output, text="txet", overwrite=True)
    with (inputs / "001.parquet").open("r+b") as file:
        file.write(bytes(60))
    with pytest.raises(lamella.InvalidDataError, match=r"001\.parquet"):
        lamella.dask.dedup(client, inputs, output, text="text", overwrite=True, scratch=scratch)
    assert len(lamella.read(output)) == len(documents(6, 30)) and not list(scratch.iterdir())
    assert sorted(os.listdir(tmp_path)) == ["in", "out", "scratch"]


def test_a_workers_warning_reaches_the_client(lamella, client, tmp_path):
    (tmp_path / "in.csv").write_text("day\n03/04/2024\n")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        lamella.dask.convert(client, tmp_path / "in.csv", tmp_path / "out")
    assert [each.category for each in caught if "day" in str(each.message)] == [lamella.DataWarning]


def test_without_a_client_a_cluster_listens_on_loopback_alone(backend, tmp_path):
    pytest.importorskip("cryptography")
    process = pytest.importorskip("psutil").Process()

    def listening():
        return {each.laddr for each in process.net_connections() if each.status == "LISTEN"}

    before, during = listening(), set()
    inputs = write_files(tmp_path / "in", documents(7, 60), [30])
    watch = {"progress": lambda *_: during.update(listening())}
    Both(backend, None, tmp_path)("dedup", inputs, (), watch, text="text")
    assert {address.ip for address in during - before} == {"127.0.0.1"}


def test_without_a_client_a_cluster_admits_no_one_who_lacks_its_key(lamella):
    pytest.importorskip("cryptography")
    with lamella.dask._job._local_cluster("cpu") as cluster:
        for server in (cluster.scheduler, *cluster.workers.values()):
            assert server.address.startswith("tls://127.0.0.1:")
            assert (
                server.security.get_listen_args("worker")["ssl_context"].verify_mode
                == ssl.CERT_REQUIRED
            )


def test_the_client_may_be_left_out(lamella, tmp_path):
    pytest.importorskip("cryptography")
    inputs = write_files(tmp_path / "in", pa.table({"k": [1, 2, 1]}), [1])
    lamella.dask.groupby(inputs, tmp_path / "out", by="k", agg="count(*) as n")
    assert lamella.read(tmp_path / "out").to_arrow().to_pydict() == {"k": [1, 2], "n": [2, 1]}
