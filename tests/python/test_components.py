"""`components`, against SciPy."""

import io

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from backends import BACKEND_NAMES, COMMAND_ENVIRONMENT, Backend
from compare import pyarrow_read, pyarrow_write

MEBIBYTE = 2**20


def little_memory(backend):
    """No block of GPU memory is small, so the kernels need more."""
    return (2 if backend.name == "cpu" else 8) * MEBIBYTE


def by_scipy(table, links=None):
    graphs, sparse = (
        pytest.importorskip("scipy.sparse.csgraph"),
        pytest.importorskip("scipy.sparse"),
    )
    rows = list(zip(table["x"].to_pylist(), table["y"].to_pylist(), strict=True))
    ids = list(dict.fromkeys(end for row in rows for end in row if end is not None))
    numbers = {name: number for number, name in enumerate(ids)}
    edges = [
        (numbers[x], numbers[y])
        for index, (x, y) in enumerate(rows)
        if x is not None and y is not None and (links is None or links[index])
    ]
    ends = np.array(edges, int).reshape(-1, 2).T
    graph = sparse.coo_array((np.ones(len(edges)), tuple(ends)), (len(ids), len(ids)))
    labels = graphs.connected_components(graph, directed=False)[1].tolist()
    groups = {label: number for number, label in enumerate(dict.fromkeys(labels))}
    return {"id": ids, "group": [groups[label] for label in labels]}


def components(backend, table, **options):
    data = pyarrow_write(
        table,
        row_group_size=len(table) // 3 + 1,
        data_page_size=2**13,
        write_batch_size=128,
        dictionary_pagesize_limit=2**13,
    )
    output = io.BytesIO()
    summary = backend.module.components(
        data, output, source="x", target="y", device=backend.device, **options
    )
    result = pq.read_table(output)
    sizes = np.bincount(result["group"], minlength=1)
    assert (summary.rows_in, summary.rows_out) == (len(table), len(result))
    assert (summary.groups, summary.largest_group) == (np.count_nonzero(sizes), sizes.max())
    return result, summary


def names(numbers, prefix="document"):
    return pc.binary_join_element_wise(prefix, pa.array(numbers).cast("string"), "-")


def random_edges(rows, nodes, seed=0):
    draw = np.random.default_rng(seed)
    ends = [pa.array(draw.integers(0, nodes, rows), mask=draw.random(rows) < 0.02) for _ in "xy"]
    return pa.table(ends, ["x", "y"])


KINDS = {
    "int8": lambda ids: pc.subtract(pc.bit_wise_and(ids, 255), 128).cast("int8"),
    "int64": lambda ids: pc.subtract(ids, 5),
    "uint64": lambda ids: pc.bit_wise_not(ids.cast("uint64")),
    "decimal": lambda ids: ids.cast(pa.decimal128(20, 0)),
    "string": names,
    "any length": lambda ids: pc.binary_repeat(
        pc.divide(ids, 40).cast("string"), pc.bit_wise_and(ids, 63)
    ),
    "binary": lambda ids: names(ids).cast("large_binary"),
    "view": lambda ids: names(ids).cast(pa.string_view()),
    "dictionary": lambda ids: names(ids).dictionary_encode(),
}


@pytest.mark.parametrize("kind", KINDS)
def test_ids_of_any_type(backend, kind):
    table = random_edges(2000, 4000)
    table = pa.table([KINDS[kind](ids.combine_chunks()) for ids in table], ["x", "y"])
    result, _ = components(backend, table, batch_rows=701)
    assert result.to_pydict() == by_scipy(table)
    assert result["group"].type == pa.int64()


def shapes(nodes):
    order, draw = np.arange(nodes), np.random.default_rng(1)
    shuffled = draw.permutation(nodes - 1)
    return {
        "random": draw.integers(0, nodes, (2, nodes // 2)),
        "path": (order[:-1], order[1:]),
        "shuffled path": (shuffled, shuffled + 1),
        "star": (order, np.full(nodes, nodes // 2)),
        "repeated": (order % 3, order % 3 + 10),
        "loops": (order, order),
    }


@pytest.mark.parametrize("is_tight", [False, True])
@pytest.mark.parametrize("shape", shapes(2))
def test_graphs_of_any_shape_in_any_memory(backend, shape, is_tight):
    if is_tight and backend.is_slow and shape != "random":
        pytest.skip("too many steps for a slow back end")
    memory = little_memory(backend) if is_tight else None
    table = pa.table([names(ends, "x" * 200) for ends in shapes(30_000)[shape]], ["x", "y"])
    result, summary = components(backend, table, memory=memory)
    assert result.to_pydict() == by_scipy(table)
    assert (summary.scratch_bytes > 0) == (is_tight and shape != "repeated")


@pytest.mark.parametrize("is_tight", [False, True])
def test_a_row_that_fails_the_test_links_nothing_but_its_ids_appear(backend, is_tight):
    memory = little_memory(backend) if is_tight else None
    table, draw = random_edges(45_000, 300_000), np.random.default_rng(2)
    scores = pa.array(draw.random(len(table)), mask=draw.random(len(table)) < 0.1)
    kinds = pa.array(draw.choice(["near", "far"], len(table))).dictionary_encode()
    table = table.append_column("jaccard", scores)
    table = table.append_column("how", pa.StructArray.from_arrays([kinds], ["kind"]))
    links = [
        (row["jaccard"] or 0) > 0.8 or (row["how"]["kind"] == "near" and (row["x"] or 0) > 90000)
        for row in table.to_pylist()
    ]
    condition = "jaccard > 0.8 OR (how.kind = 'near' AND x > 90000)"
    result, summary = components(backend, table, link_if=condition, memory=memory, batch_rows=9999)
    assert (summary.scratch_bytes > 0) == is_tight
    assert result.to_pydict() == by_scipy(table, links)


def test_no_rows_and_only_nulls(backend):
    table = pa.table({"x": pa.array([None, None], "string"), "y": pa.array([None, ""], "string")})
    assert components(backend, table)[0].to_pydict() == {"id": [""], "group": [0]}
    for rows in (0, 1):
        result, _ = components(backend, table[:rows])
        assert (len(result), result["id"].type) == (0, pa.string())


def test_an_input_ten_times_the_memory(backend, cpu, tmp_path):
    limit = little_memory(backend)
    rows = 80_000 if backend.is_slow else 10 * limit // 32
    table = pa.table(
        [names(ids.combine_chunks()) for ids in random_edges(rows, 2 * rows)], ["x", "y"]
    )
    pq.write_table(table, tmp_path / "in.parquet", data_page_size=2**14, use_dictionary=False)
    arguments = "components", tmp_path / "in.parquet", "--source", "x", "--target", "y", "--no-sync"
    stats = backend.stats(*arguments, "-o", tmp_path / "small", "--memory", limit)
    ample = cpu.stats(*arguments, "-o", tmp_path / "ample")
    assert pq.read_table(tmp_path / "small") == pq.read_table(tmp_path / "ample")
    assert max(stats["peak_host_bytes"], stats["peak_device_bytes"]) <= limit
    assert stats["scratch_bytes"] > 0 == ample["scratch_bytes"]


@pytest.mark.skipif("emulator" not in BACKEND_NAMES, reason="only the emulator's grid can shrink")
def test_kernels_loop_over_a_tiny_grid_in_any_order():
    table = random_edges(3000, 2000)
    grid = {"LAMELLA_EMULATOR_GRID_X": "2", "LAMELLA_EMULATOR_SHUFFLE": "1"}
    result = Backend.open("emulator").attempt(
        *("components", "-", "--source", "x", "--target", "y", "-o", "-"),
        input=pyarrow_write(table),
        env=COMMAND_ENVIRONMENT | grid,
    )
    assert pyarrow_read(result.stdout).to_pydict() == by_scipy(table)
