"""The id map, `to_block`, `blocks` and `sample`, against plain Python."""

import gc
import itertools
import json
import runpy
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from backends import SEEDS

EXAMPLE = {
    "label_hop_offsets": [40, 42, 46, 47, 49],
    "major_offsets": [100, 102, 103, 105, 106, 107, 107, 108, 109, 111],
    "minors": [2, 3, 2, 2, 3, 2, 4, 1, 1, 0, 2],
    "renumber_map_offsets": [60, 65, 68],
    "map": [10, 20, 30, 40, 50, 70, 10, 80],
}
EXAMPLE_BATCHES = [
    (
        [10, 20, 30, 40, 50],
        [10, 20],
        [(5, 4, [0, 2, 3, 4, 4], [2, 3, 2, 4]), (4, 2, [0, 2, 3], [2, 3, 2])],
    ),
    ([70, 10, 80], [70], [(3, 2, [0, 1, 3], [1, 0, 2]), (2, 1, [0, 1], [1])]),
]


def numbering(ids):
    return {name: number for number, name in enumerate(dict.fromkeys(ids))}


def test_seeds_come_first_and_then_the_others_as_they_appear(backend):
    ids = [99, 98, 100, 97, 97, 101, 101, 102, 101]
    found = backend.module.IdMap(ids, num_seeds=4, device=backend.device)
    assert (len(found), found.unique_ids.tolist()) == (6, [99, 98, 100, 97, 101, 102])
    assert list(found.inverse) == [0, 1, 2, 3, 3, 4, 4, 5, 4]
    assert found.lookup([102, -1, 99]).tolist() == [5, -1, 0]
    assert found.add([-1, 97]).tolist() == [6, 3] and found.unique_ids[-1] == -1
    assert found.inverse.device.startswith(backend.device)


def random_ids(random, kind, count):
    numbers = random.integers(-3, random.choice([5, 1000, 10**6]), count)
    if kind == "strings":
        return pa.array([f"{'é' * (n % 13)}{n}" if n else "" for n in numbers])
    if kind == "hashes":
        return pa.array(numbers * -0x61C8864680B583EB)
    edges = np.array([-1, 0, -(2**63), 2**63 - 1, 2**31, 2**31 - 1, 2**32, 2**32 - 1])
    return pa.array(np.concatenate([numbers, edges]) if kind == "int64" else numbers.astype(kind))


@pytest.mark.parametrize("kind", ["int64", "hashes", "int32", "uint8", "uint64", "strings"])
@pytest.mark.parametrize("seed", SEEDS[:3])
def test_the_id_map_equals_a_dictionary(backend, kind, seed):
    random = np.random.default_rng(seed)
    count = {"cpu": 150_000, "emulator": 5000, "gpu": 300_000}[backend.name]
    ids, others = random_ids(random, kind, count), random_ids(random, kind, 3000)
    chunks = pa.chunked_array([ids[:7], ids[7:7], ids[7:]])
    found = backend.module.IdMap(chunks, device=backend.device, threads=4)
    expected = numbering(ids.to_pylist())
    assert pa.array(found.unique_ids).equals(pa.array(list(expected), ids.type))
    assert found.inverse.tolist() == [expected[name] for name in ids.to_pylist()]
    assert found.lookup(others).tolist() == [expected.get(name, -1) for name in others.to_pylist()]
    expected = numbering([*expected, *others.to_pylist()])
    assert found.add(others).tolist() == [expected[name] for name in others.to_pylist()]


@pytest.mark.parametrize("shape", ["distinct", "repeated", "late", "cycle"])
def test_a_table_that_guessed_its_size_wrong_gives_the_same_numbers(backend, shape):
    count = {"cpu": 10**6, "emulator": 30_000, "gpu": 10**7}[backend.name]
    ids = np.random.default_rng(0).integers(-(2**63), 2**63, count)
    if shape == "late":
        ids[: count // 2] = 5
    ids = {"repeated": ids % (count // 9), "cycle": np.resize(ids[: count // 7], count)}.get(
        shape, ids
    )
    found = backend.module.IdMap(ids[: count // 3], device=backend.device, threads=4)
    numbers = np.concatenate([found.inverse, found.add(ids[count // 3 :])])
    assert np.array_equal(np.asarray(found.unique_ids)[numbers], ids)
    assert np.diff(np.maximum.accumulate(numbers)).max() == 1
    assert len(found) == 1 + np.count_nonzero(np.diff(np.sort(ids)))


def test_integers_of_any_type_are_equal_if_their_values_are(backend):
    found = backend.module.IdMap(np.array([-1, 7], np.int8), device=backend.device)
    assert found.lookup(np.array([2**64 - 1, 255, 7], np.uint64)).tolist() == [-1, -1, 1]
    assert found.lookup(pa.array([None, -1])).tolist() == [-1, 0]
    assert found.add([2**40, 0]).tolist() == [2, 3]
    assert found.lookup(pa.array([None, 0])).tolist() == [-1, 3]
    assert pa.array(found.unique_ids).equals(pa.array([-1, 7, 2**40, 0]))
    with pytest.raises(ValueError, match="position 1 is too large for int64"):
        found.add([1, 2**63])


def test_ids_come_in_many_forms(backend):
    grid = np.array([[3, 0], [1, 0], [3, 0]])
    frozen = np.array([3, 1, 3])
    frozen.flags.writeable = False
    words = ["b" * 20, "a", "b" * 20]
    forms = [grid[:, 0], frozen, iter([3, 1, 3]), words, np.array(words), [b"\xff", b"", b"\xff"]]
    forms += [pa.array(words).dictionary_encode(), pa.array(words, pa.string_view())]
    for ids in [*forms, pa.array([b"xy", b"ab", b"xy"], pa.binary(2))]:
        found = backend.module.IdMap(ids, device=backend.device)
        assert found.inverse.tolist() == [0, 1, 0]
        assert list(found.lookup(found.unique_ids)) == list(found.lookup(list(found.unique_ids)))
        assert list(found.lookup(found.unique_ids[1:])) == [1] and len(found.lookup([])) == 0
    empty = backend.module.IdMap([], device=backend.device)
    assert (len(empty), list(empty.unique_ids), list(empty.lookup(["a"]))) == (0, [], [-1])


@pytest.mark.parametrize(
    ("ids", "seeds", "message"),
    [
        ([5, 6, 5, 7], 3, "the seed at position 2 repeats"),
        (["a", "a"], 2, "the seed at position 1 repeats"),
        ([1], 2, "1 ids cannot have 2 seeds"),
        (pa.array([1, None]), 0, "position 1 is null"),
        (pa.array(["a", "b", None]), 0, "position 2 is null"),
        (np.array([1.5]), 0, "must be integers or strings, not float64"),
        (pa.array([[1]]), 0, "must be flat"),
        (np.zeros((2, 2), int), 0, "one dimension"),
    ],
)
def test_bad_ids_are_explained(backend, ids, seeds, message):
    with pytest.raises(ValueError, match=message):
        backend.module.IdMap(ids, seeds, device=backend.device)


@pytest.mark.parametrize("spell", [int, "node {:020}".format])
def test_to_block_puts_the_destinations_first_among_the_sources(backend, spell):
    random = np.random.default_rng(1)
    seeds = [spell(int(n)) for n in random.permutation(900)[:100] - 1]
    sources = [spell(int(n)) for n in random.integers(-1, 900, 2000)]
    targets = [seeds[n] for n in random.integers(0, 90, 2000)]
    block = backend.module.to_block(sources, targets, seeds, device=backend.device)
    expected = numbering(seeds + sources)
    assert [list(part) for part in block] == [
        [expected[name] for name in sources],
        [expected[name] for name in targets],
        list(expected),
        seeds,
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, 2], [3, 1], [3]), "the destination of edge 1 is not a seed"),
        (([1], [3], [3, 3]), "the seed at position 1 repeats"),
        (([1, 2], [3], [3]), "2 sources, but 1 destinations"),
        ((["a"], [3], [3]), "sources must be integers"),
    ],
)
def test_to_block_refuses_edges_that_do_not_fit(backend, arguments, message):
    with pytest.raises(ValueError, match=message):
        backend.module.to_block(*arguments, device=backend.device)


def write_samples(path, columns, types=None, **options):
    rows = max(map(len, columns.values()))
    arrays = {
        name: pa.array([*values, *[None] * (rows - len(values))], (types or {}).get(name))
        for name, values in columns.items()
    }
    pq.write_table(pa.table(arrays), path, **options)


def read_blocks(backend, folder, **options):
    return [
        (list(inputs), list(outputs), [(s, d, list(o), list(i)) for s, d, o, i in blocks])
        for inputs, outputs, blocks in backend.module.blocks(
            folder, device=backend.device, **options
        )
    ]


def plain_blocks(path):
    table = pq.read_table(path)
    columns = {name: table[name].drop_null().to_pylist() for name in EXAMPLE}
    hops, majors, maps = (
        [value - columns[name][0] for value in columns[name]]
        for name in ("label_hop_offsets", "major_offsets", "renumber_map_offsets")
    )
    hop_count = (len(hops) - 1) // (len(maps) - 1)
    for batch, (start, end) in enumerate(itertools.pairwise(maps)):
        ends = hops[batch * hop_count : (batch + 1) * hop_count + 1]
        counts = [*np.diff(ends).tolist(), end - start]
        blocks = []
        for hop, (first, last) in enumerate(itertools.pairwise(ends)):
            offsets = [value - majors[first] for value in majors[first : last + 1]]
            indices = columns["minors"][majors[first] : majors[last]]
            blocks.insert(0, (counts[hop + 1], counts[hop], offsets, indices))
        yield columns["map"][start:end], columns["map"][start : start + counts[0]], blocks


def test_the_layout_of_cugraph_gives_its_blocks(backend, tmp_path):
    extras = {"weight": np.arange(11) / 2, "edge_id": range(50, 61), "edge_type": []}
    write_samples(tmp_path / "batch=0-1.parquet", EXAMPLE | extras, {"edge_type": pa.int32()})
    assert read_blocks(backend, tmp_path) == EXAMPLE_BATCHES
    lines = [json.loads(line) for line in backend.run("blocks", tmp_path, "--json").splitlines()]
    assert lines[1] == {
        "input_nodes": [70, 10, 80],
        "output_nodes": [70],
        "blocks": [
            {"num_src": 3, "num_dst": 2, "offsets": [0, 1, 3], "indices": [1, 0, 2]}
            | {"weight": [4, 4.5, 5], "edge_id": [58, 59, 60]},
            {"num_src": 2, "num_dst": 1, "offsets": [0, 1], "indices": [1]}
            | {"weight": [3.5], "edge_id": [57]},
        ],
    }
    block = next(backend.module.blocks(tmp_path, device=backend.device))[2][0]
    assert (list(block.weight), list(block.edge_id)) == ([1.5, 2, 2.5, 3], [53, 54, 55, 56])
    assert block.edge_type is None
    summary = backend.run("blocks", tmp_path).split("\n")
    assert summary[0] == "2 mini-batches in 1 file" and summary[3].split() == ["2", "6", "8", "7"]


def random_samples(random, batches, hops):
    columns = {name: [] for name in EXAMPLE}
    degrees, destinations, sizes = [], [], []
    for _ in range(batches):
        counts = np.cumsum(random.integers(0, random.choice([2, 700]), hops + 1))
        for count, sources in itertools.pairwise(counts):
            degrees += random.integers(0, 4, count).tolist()
            destinations.append(count)
            edges = sum(degrees) - len(columns["minors"])
            columns["minors"] += random.integers(0, max(sources, 1), edges).tolist()
        sizes.append(counts[-1])
    columns["map"] = random.integers(-(2**31), 2**31, sum(sizes)).tolist()
    offsets = {"label_hop_offsets": destinations, "major_offsets": degrees}
    for name, steps in (offsets | {"renumber_map_offsets": sizes}).items():
        columns[name] = np.cumsum([random.integers(1000), *steps]).tolist()
    return columns


@pytest.mark.parametrize("seed", SEEDS[:6])
def test_files_are_read_in_numeric_order_and_equal_plain_python(backend, tmp_path, seed):
    random, expected = np.random.default_rng(seed), []
    for first, end in itertools.pairwise([0, 2, 9, 10, 11, 13, 20]):
        path = tmp_path / f"batch={first}-{end - 1}.parquet"
        types = {name: [pa.int32(), pa.int64()][random.integers(2)] for name in EXAMPLE}
        columns = random_samples(random, end - first, seed % 3 + 1)
        write_samples(path, columns, types, row_group_size=random.choice([500, 10**6]))
        expected += plain_blocks(path)
    (tmp_path / "notes.parquet").write_text("not samples")
    assert read_blocks(backend, tmp_path, threads=[1, 4][seed % 2]) == expected


def test_files_load_one_at_a_time_where_more_would_not_fit(backend, tmp_path):
    edges = 400_000
    columns = {"label_hop_offsets": [0, 1], "renumber_map_offsets": [0, 1], "map": [9]}
    columns |= {"major_offsets": [0, edges], "minors": [0] * edges}
    write_samples(first := tmp_path / "batch=0-0.parquet", columns)
    for number in range(1, 5):
        (tmp_path / f"batch={number}-{number}.parquet").hardlink_to(first)
    stats = backend.stats("blocks", tmp_path, "--memory", "30MiB", "--threads", 4)
    assert stats["rows"] == 5


def test_arrays_are_views_that_outlive_the_reader(lamella, tmp_path):
    write_samples(tmp_path / "batch=0-1.parquet", EXAMPLE, {"minors": pa.int32()})
    write_samples(tmp_path / "batch=2-3.parquet", EXAMPLE)
    inputs, outputs, (outer, inner) = next(lamella.blocks(tmp_path))
    arrays = [np.from_dlpack(each) for each in (inputs, outputs, outer.indices, inner.indices)]
    assert np.from_dlpack(outer.offsets).dtype == arrays[2].dtype == np.int32
    del inputs, outputs, outer, inner
    gc.collect()
    assert arrays[0].ctypes.data == arrays[1].ctypes.data
    assert arrays[2].ctypes.data == arrays[3].ctypes.data + arrays[3].nbytes
    assert [each.tolist() for each in arrays[1:3]] == [[10, 20], [2, 3, 2, 4]]


@pytest.mark.parametrize(
    ("name", "place", "value", "message"),
    [
        ("label_hop_offsets", 4, 50, "batch 8: label_hop_offsets falls, or points outside"),
        ("label_hop_offsets", 1, 39, "batch 7: label_hop_offsets falls"),
        ("label_hop_offsets", 1, 45, "batch 7: label_hop_offsets gives a hop more destinations"),
        ("label_hop_offsets", 4, None, "from batch 7 on, renumber_map_offsets has 2 batches"),
        ("major_offsets", 9, 112, "batch 8: major_offsets falls, or points outside minors"),
        ("major_offsets", 4, 104, "batch 7: major_offsets falls"),
        ("major_offsets", 8, -(2**63), "batch 8: major_offsets falls"),
        ("renumber_map_offsets", 2, 2**63 - 1, "batch 8: renumber_map_offsets falls, or points"),
        ("minors", 0, 4, "batch 7: minors points outside"),
        ("minors", 10, -1, "batch 8: minors points outside"),
        ("minors", 10, None, "batch 8: major_offsets falls, or points outside minors"),
        ("map", 2, None, 'column "map" has a null before a value'),
        ("map", 2, 0.5, 'column "map" holds floats'),
        ("weight", 10, None, "batch 8: weight is shorter than minors"),
    ],
)
def test_a_bad_file_is_named_with_its_batch(backend, tmp_path, name, place, value, message):
    columns = {key: list(values) for key, values in (EXAMPLE | {"weight": [0.5] * 11}).items()}
    columns[name][place] = value
    write_samples(tmp_path / "batch=5-6.parquet", EXAMPLE)
    write_samples(path := tmp_path / "batch=7-8.parquet", columns)
    batches = backend.module.blocks(tmp_path, device=backend.device)
    assert len(list(itertools.islice(batches, 2))) == 2
    with pytest.raises(backend.module.InvalidDataError) as raised:
        next(batches)
    assert str(raised.value).startswith(f"{path}: {message}")


def test_a_folder_without_samples_is_explained(cpu, tmp_path):
    assert "no file is named batch=FIRST-LAST.parquet" in cpu.fail("blocks", tmp_path)
    assert "No such file" in cpu.fail("blocks", tmp_path / "absent")
    write_samples(tmp_path / "batch=0-0.parquet", {"majors": [1], "minors": [2], "map": [3]})
    assert 'column "major_offsets" is missing' in cpu.fail("blocks", tmp_path)


def random_graph(random, nodes=300, edges=4000):
    names = random.integers(-(2**63), 2**63, nodes)
    names[0] = -1
    ends = random.integers(0, nodes, edges), random.zipf(1.2, edges) % nodes
    return pa.table({"s": names[ends[0]], "t": names[ends[1]]}), [*names[:70].tolist(), 12345]


def sample(backend, edges, folder, seeds, fanout, **options):
    columns = {"source": "s", "target": "t", "no_sync": True}
    return backend.module.sample(
        edges, folder, seeds=seeds, fanout=fanout, device=backend.device, **columns, **options
    )


@pytest.mark.parametrize("fanout", [[3], [2, 4, 3], [-1, 100], [0, 1]])
def test_every_node_so_far_draws_its_own_incoming_edges(backend, tmp_path, fanout):
    edges, seeds = random_graph(np.random.default_rng(0))
    rows = list(zip(*edges.to_pydict().values(), strict=True))
    degrees = Counter(target for _, target in rows)
    options = {"batch_size": 16, "batches_per_file": 2, "edge_ids": True}
    summary = sample(backend, edges, folder := tmp_path / "out", seeds, fanout, **options)
    assert sorted(path.stem for path in folder.iterdir()) == ["batch=0-1", "batch=2-3", "batch=4-4"]
    total = 0
    for number, (inputs, outputs, blocks) in enumerate(backend.module.blocks(folder)):
        nodes = gathered = list(outputs)
        assert nodes == seeds[16 * number : 16 * (number + 1)]
        for block, most in zip(reversed(blocks), fanout, strict=True):
            drawn, nodes = list(block.edge_id), gathered
            gathered = list(dict.fromkeys(nodes + [rows[row][0] for row in drawn]))
            assert (block.num_dst, block.num_src) == (len(nodes), len(gathered))
            assert [gathered[index] for index in block.indices] == [rows[row][0] for row in drawn]
            for node, (first, end) in zip(nodes, itertools.pairwise(block.offsets), strict=True):
                wanted = degrees[node] if most < 0 else min(degrees[node], most)
                assert end - first == len(set(drawn[first:end])) == wanted
                assert all(rows[row][1] == node for row in drawn[first:end])
            total += len(drawn)
        assert list(inputs) == gathered
    assert (summary.rows_in, summary.rows_out, summary.groups) == (4000, total, 5)


def test_a_seed_fixes_the_samples_on_every_device(backend, cpu, tmp_path):
    edges, seeds = random_graph(np.random.default_rng(1))
    sample(cpu, edges, tmp_path / "a", seeds, [5, 3], batch_size=9, seed=7, threads=1)
    options = {"batch_size": 9, "batches_per_file": 3, "memory": "32MiB", "overwrite": True}
    expected = list(plain_blocks(tmp_path / "a" / "batch=0-7.parquet"))
    for seed in (7, 8):
        sample(backend, edges, tmp_path / "b", np.array(seeds), [5, 3], seed=seed, **options)
        assert (read_blocks(backend, tmp_path / "b") == expected) == (seed == 7)


@pytest.mark.parametrize(("degree", "fanout"), [(5, 2), (13, 11)])
def test_every_set_of_edges_is_equally_likely(backend, tmp_path, degree, fanout):
    edges = pa.table({"s": range(1, degree + 1), "t": [0] * degree})
    sample(backend, edges, tmp_path / "out", [0] * 4000, [fanout], batch_size=1)
    counts = defaultdict(int)
    for inputs, _, _ in backend.module.blocks(tmp_path / "out"):
        counts[frozenset(inputs)] += 1
    sets = len(list(itertools.combinations(range(degree), fanout)))
    expected = 4000 / sets
    chi_squared = sum((count - expected) ** 2 / expected for count in counts.values())
    assert len(counts) == sets and chi_squared < sets + 4 * (2 * sets) ** 0.5


def test_the_commands_sample_text_and_print_the_blocks(backend, tmp_path):
    (edges := tmp_path / "edges.csv").write_text("s,t,w\n2,1,1\n3,1,1\n4,3,1\n9,1,0\n")
    (seeds := tmp_path / "seeds.csv").write_text("node,label\n1,a\n7,b\n1,c\n")
    arguments = ["sample", edges, "--source", "s", "--target", "t", "--seeds", seeds]
    arguments += ["--fanout", "5,-1", "--filter", "w > 0", "--types", "w:int8", "-o"]
    message = backend.fail(*arguments, folder := tmp_path / "out")
    assert "batch 0 has a seed twice, at positions 0 and 2" in message
    assert sorted(tmp_path.iterdir()) == [edges, seeds]
    assert backend.stats(*arguments, folder, "--batch-size", 2)["groups"] == 2
    assert json.loads(backend.run("blocks", folder, "--json").splitlines()[0]) == {
        "input_nodes": [1, 7, 2, 3, 4],
        "output_nodes": [1, 7],
        "blocks": [
            {"num_src": 5, "num_dst": 4, "offsets": [0, 2, 2, 2, 3], "indices": [2, 3, 4]},
            {"num_src": 4, "num_dst": 2, "offsets": [0, 2, 2], "indices": [2, 3]},
        ],
    }
    assert "--overwrite" in backend.fail(*arguments, folder, "--batch-size", 1)
    backend.run(*arguments, folder, "--batch-size", 1, "--overwrite")
    assert [path.name for path in folder.iterdir()] == ["batch=0-2.parquet"]


def test_a_file_of_seeds_without_a_header_loses_none(cpu, tmp_path):
    pq.write_table(pa.table({"s": [2], "t": [1]}), edges := tmp_path / "edges.parquet")
    (seeds := tmp_path / "seeds.csv").write_text("1\n2\n")
    arguments = ["sample", edges, "--source", "s", "--target", "t", "--seeds", seeds]
    arguments += ["--fanout", 1, "-o", tmp_path / "out"]
    refused = cpu.attempt(*arguments)
    assert refused.returncode == 1 and b"is named 1, which may be a seed" in refused.stderr
    cpu.run(*arguments, "--no-header")
    assert read_blocks(cpu, tmp_path / "out")[0][1] == [1, 2]


@pytest.mark.parametrize(
    ("edges", "seeds", "fanout", "message"),
    [
        ({"s": ["a"], "t": ["b"]}, [1], [1], 'column "s" must hold integers, not string'),
        ({"s": [1, 2], "t": [1, None]}, [1], [1], 'column "t": the id at position 1 is null'),
        ({"s": [1], "t": [1]}, [], [1], "there are no seeds"),
        ({"s": [1], "t": [1]}, [1], [], "1 to 64 fan-outs"),
        ({"s": [1], "t": [1]}, [1], [-2], "a fan-out is a count"),
    ],
)
def test_what_cannot_be_sampled_is_explained(cpu, tmp_path, edges, seeds, fanout, message):
    with pytest.raises(ValueError, match=message):
        sample(cpu, pa.table(edges), tmp_path / "out", seeds, fanout)
    assert not any(tmp_path.iterdir())


def test_pytorch_tensors_are_numbered_and_grouped_where_they_are(backend):
    if backend.name == "emulator":
        pytest.skip("other libraries cannot read the emulator's memory")
    torch = pytest.importorskip("torch")
    ids = torch.tensor([[7, 0], [-1, 0], [7, 0]], device=backend.device)[:, 0]
    found = backend.module.IdMap(ids, device=backend.device)
    assert torch.equal(torch.from_dlpack(found.unique_ids)[torch.from_dlpack(found.inverse)], ids)
    sums = backend.module.groupby({"k": ids, "v": ids / 2}, by="k", agg="sum(v)")
    assert pa.table(sums).to_pydict() == {"k": [7, -1], "sum(v)": [7, -0.5]}


def test_the_loss_of_the_graphsage_example_falls(backend, tmp_path):
    if backend.name == "emulator":
        pytest.skip("other libraries cannot read the emulator's memory")
    pytest.importorskip("torch")
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "graphsage.py"))
    losses = example["train"](40_000, 3, backend.device, tmp_path / "samples")
    assert losses[2] < losses[1] < losses[0] and losses[2] < 0.7 * losses[0]
