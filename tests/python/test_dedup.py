"""`dedup`, against exact Jaccard similarity over all pairs."""

import io
import random
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from backends import BACKEND_NAMES, COMMAND_ENVIRONMENT, Backend
from compare import assert_same, pyarrow_read, pyarrow_write
from corpora import corpus, draw_text, edited, jaccard, lowest_connected, shingles, similar_pairs
from random_tables import Draw

MEBIBYTE = 2**20


class Results(NamedTuple):
    rows: list
    groups: dict
    pairs: dict


def file_of(texts, kind=None, **options):
    table = pa.table({"row": range(len(texts)), "text": pa.array(texts, kind or pa.string())})
    return pyarrow_write(table, **options)


def dedup(backend, data, **options):
    output, groups, pairs = io.BytesIO(), io.BytesIO(), io.BytesIO()
    options = {"groups": groups, "pairs": pairs, "text": "text", **options}
    summary = backend.module.dedup(data, output, device=backend.device, **options)
    members = pq.read_table(groups).to_pydict()
    links = pq.read_table(pairs).to_pylist() if options["pairs"] else []
    results = Results(
        pq.read_table(output)["row"].to_pylist(),
        dict(zip(members["id"], members["group"], strict=True)),
        {(link["id_x"], link["id_y"]): link["jaccard"] for link in links},
    )
    assert len(results.pairs) == len(links)
    assert summary.rows_out == len(results.rows)
    return results, summary


def assert_follows_from_pairs(results, summary, rows):
    lowest = lowest_connected(rows, results.pairs)
    linked = sorted({row for pair in results.pairs for row in pair})
    firsts = sorted({lowest[row] for row in linked})
    assert list(results.pairs) == sorted(results.pairs)
    assert list(results.groups.items()) == [(row, firsts.index(lowest[row])) for row in linked]
    assert results.rows == sorted(set(lowest))
    assert (summary.rows_in, summary.groups) == (rows, len(firsts))
    assert summary.largest_group == np.bincount(lowest).max()


@pytest.mark.parametrize(("threshold", "size"), [(0.8, 24), (0.5, 5), (0.95, 40), (1, 24)])
def test_links_are_exact_and_similar_rows_are_grouped(backend, cpu, threshold, size):
    texts = corpus(size, 250)
    data = file_of(texts, row_group_size=100)
    results, summary = dedup(backend, data, threshold=threshold, shingle=size)
    similar = similar_pairs(texts, threshold, size)
    assert results.pairs.items() <= similar.items()
    missed = [
        pair for pair in similar if results.groups.get(pair[0], -1) != results.groups.get(pair[1])
    ]
    assert len(missed) <= len(similar) / 100 and all(similar[pair] < 1 for pair in missed)
    assert_follows_from_pairs(results, summary, len(texts))
    assert results == dedup(cpu, data, threshold=threshold, shingle=size, threads=1)[0]
    unpaired = dedup(backend, data, threshold=threshold, shingle=size, pairs=None)[0]
    assert unpaired[:2] == results[:2]


@pytest.mark.parametrize("threshold", [0.5, 0.8, 0.9])
@pytest.mark.parametrize("union", [10, 50, 300, 2000])
def test_pairs_right_at_the_threshold_are_found_at_any_length(cpu, threshold, union):
    count, draw = 2000, np.random.default_rng(union)
    letters = draw.integers(ord("a"), ord("z"), (count, union + 23), np.uint8)
    whole = [row.tobytes().decode() for row in letters]
    texts = whole + [text[: round(union * threshold) + 23] for text in whole]
    results, _ = dedup(cpu, file_of(texts), threshold=threshold)
    assert set(results.pairs.values()) == {threshold}
    assert len(results.pairs) >= 0.99 * count


def test_a_pair_just_under_the_threshold_is_not_linked(backend):
    text = draw_text(random.Random(0), 1023)
    results, _ = dedup(backend, file_of([text, text[: 799 + 23]]))
    assert results == ([0, 1], {}, {})


def test_exact_links_only_equal_texts(backend):
    texts = corpus(1, 300)
    results, summary = dedup(backend, file_of(texts), exact=True)
    repeats = [
        (texts.index(text), row)
        for row, text in enumerate(texts)
        if text is not None and texts.index(text) < row
    ]
    assert results.pairs == dict.fromkeys(repeats, 1)
    assert_follows_from_pairs(results, summary, len(texts))


def test_texts_with_one_hash_are_told_apart(backend):
    """The hash sums a function of each word plus a multiple of its place, so words can trade."""
    words = np.array([[1, 2, 3], [2, 1, 3], [3, 2, 1]], np.uint64)
    words -= np.arange(1, 24, 8, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    texts = [words[index].tobytes() for index in (0, 1, 2, 2, 1, 0)]
    results, _ = dedup(backend, file_of(texts, pa.binary()), exact=True)
    assert list(results.pairs) == [(0, 5), (1, 4), (2, 3)]


def test_bytes_are_shingled_as_bytes(backend):
    texts = [text and text.encode() for text in corpus(2, 80)]
    texts = [b"" if text == "" else text for text in texts] + [b"\x80" * 99, b"\x80" * 50]
    results, _ = dedup(backend, file_of(texts, pa.binary()))
    assert results.pairs.items() <= similar_pairs(texts).items()
    assert (80, 81) in results.pairs


def test_the_longest_stays_by_characters_and_then_the_first(backend):
    text = "".join(random.Random(0).choices("abcdefgh", k=500))
    texts = [text + "中中", text + "abc", "other", text + "xyz", text]
    assert dedup(backend, file_of(texts), keep="longest")[0].rows == [1, 2]


@pytest.mark.parametrize("keep", ["first", "longest"])
def test_rows_of_against_win_and_are_not_written(backend, keep):
    draw = random.Random(3)
    old, new = draw_text(draw, 900), draw_text(draw, 900)
    against = pyarrow_write(pa.table({"text": pa.array([old, None, old], pa.large_string())}))
    data = file_of([new, old + "more", None, new, old])
    results, summary = dedup(backend, data, against=against, keep=keep)
    assert results.rows == [0, 2]
    assert results.groups == {0: 0, 2: 0, 3: 1, 4: 0, 6: 1, 7: 0}
    assert (summary.rows_in, summary.largest_group) == (5, 4)


@pytest.mark.parametrize("ids", [["a", None, "", "dd"], pa.array([5, None, -1, 9], pa.int16())])
def test_groups_and_pairs_name_rows_by_id(backend, ids):
    table = pa.table({"row": range(4), "text": ["x", "y", "x", "y"], "name": ids})
    names = table["name"].to_pylist()
    results, _ = dedup(backend, pyarrow_write(table), id="name")
    assert results.groups == dict(zip(names, [0, 1, 0, 1], strict=True))
    assert list(results.pairs) == [(names[0], names[2]), (names[1], names[3])]


@pytest.mark.parametrize(
    "kind", [pa.large_string(), pa.string_view(), pa.dictionary(pa.int16(), pa.string())], ids=str
)
def test_any_kind_of_string_in_a_struct_or_a_slice(backend, cpu, kind):
    texts = corpus(4, 60)
    expected = dedup(cpu, file_of(texts))[0]
    assert dedup(backend, file_of(texts, kind), batch_rows=7)[0] == expected
    absent = pa.array([text is None for text in texts])
    inner = pa.array([text or "" for text in texts], kind)
    page = pa.StructArray.from_arrays([inner], ["body"], mask=absent)
    nested = pyarrow_write(pa.table({"row": range(len(texts)), "page": page}))
    assert dedup(backend, nested, text="page.body", batch_rows=7)[0] == expected


@pytest.mark.parametrize("seed", range(12))
def test_survivors_keep_columns_of_every_type(backend, seed):
    table = Draw(seed).table()
    data = pyarrow_write(
        table.append_column("key", pa.array([str(row // 2) for row in range(len(table))], "string"))
    )
    output = io.BytesIO()
    options = {"exact": True, "batch_rows": 50 if seed % 2 else None, "device": backend.device}
    backend.module.dedup(data, output, text="key", **options)
    whole = pyarrow_read(backend.write(backend.read(data)))
    kept = [whole[:0], *(whole.slice(row, 1) for row in range(0, len(whole), 2))]
    assert_same(pyarrow_read(output.getvalue()), pa.concat_tables(kept))


@pytest.mark.parametrize("texts", [[], [None, None], ["a", "b"]], ids=str)
def test_nothing_to_remove(backend, texts):
    results, summary = dedup(backend, file_of(texts))
    assert results == (list(range(len(texts))), {}, {})
    assert (summary.groups, summary.largest_group) == (0, 0)


def test_a_range_index_of_pandas_does_not_outlive_its_rows(cpu):
    pandas = pytest.importorskip("pandas")
    output = io.BytesIO()
    frame = pandas.DataFrame({"text": ["a", "a", "b"]})
    cpu.module.dedup(frame.to_parquet(), output, text="text")
    assert pandas.read_parquet(output).text.to_dict() == {0: "a", 1: "b"}


def test_a_template_gives_each_row_a_bounded_number_of_mates(backend, cpu):
    template = draw_text(random.Random(5), 400)
    data = file_of([f"{template}{row}" for row in range(300)] + [template] * 300)
    results, summary = dedup(backend, data)
    assert results.rows == [0] and summary.large_buckets > 0
    assert len(results.pairs) < 300 * 299 / 4
    small, small_summary = dedup(cpu, data, memory="1MiB")
    assert (small, small_summary.large_buckets) == (results, summary.large_buckets)
    assert small_summary.scratch_bytes > 0


def test_long_texts_are_compared_a_part_at_a_time(backend):
    draw = random.Random(6)
    text = draw_text(draw, 60_000)
    texts = [text, "between", edited(draw, text, 50)]
    results, _ = dedup(backend, file_of(texts), memory="3MiB")
    assert results.pairs == {(0, 2): jaccard(shingles(texts[0]), shingles(texts[2]))}


def test_threads_share_a_pair_of_long_texts(cpu):
    text = np.random.default_rng(0).integers(ord("a"), ord("z"), 1_500_023, np.uint8).tobytes()
    results, _ = dedup(cpu, file_of([text, text[150_000:]]), threads=3)
    assert results.pairs == {(0, 1): 0.9}


def large_corpus(rows, size):
    draw = np.random.default_rng(0)
    letters = draw.integers(ord("a"), ord("z"), (rows, size), np.uint8)
    copies = np.flatnonzero(draw.random(rows) < 0.3)
    letters[copies] = letters[draw.integers(0, rows, len(copies))]
    letters[copies[::2], 0] = ord(" ")
    texts = pa.array(letters.view(f"S{size}").ravel()).cast("string")
    names = pa.array(np.arange(rows)).cast("string")
    return pa.table({"row": np.arange(rows), "text": texts, "name": names})


@pytest.mark.parametrize("size", [2000, 120])
def test_an_input_ten_times_the_memory(backend, cpu, size, tmp_path):
    limit, scratch = (4 if backend.name == "cpu" else 12) * MEBIBYTE, tmp_path / "scratch"
    rows = limit // 2 // (size + 400) if backend.is_slow else 10 * limit // (size + 20)
    pq.write_table(
        large_corpus(rows, size),
        tmp_path / "in.parquet",
        write_batch_size=32,
        data_page_size=2**14,
        use_dictionary=False,
    )
    scratch.mkdir()

    def run(runner, folder, *more):
        (tmp_path / folder).mkdir()
        paths = [tmp_path / folder / name for name in ("out", "groups", "pairs")]
        stats = runner.stats(
            *("dedup", tmp_path / "in.parquet", "--text", "text", "--id", "name", "--no-sync"),
            *(
                "--keep",
                "longest",
                "-o",
                paths[0],
                "--groups",
                paths[1],
                "--pairs",
                paths[2],
                *more,
            ),
        )
        return stats, [pq.read_table(path) for path in paths]

    stats, tables = run(backend, "small", "--memory", limit, "--scratch", scratch)
    ample_stats, expected = run(cpu, "ample")
    assert tables == expected and 0 < len(tables[0]) < 0.8 * rows
    assert max(stats["peak_host_bytes"], stats["peak_device_bytes"]) <= limit
    assert stats["scratch_bytes"] > 0 == ample_stats["scratch_bytes"]
    assert stats["largest_group"] == ample_stats["largest_group"]
    assert not list(scratch.iterdir())


@pytest.mark.skipif("emulator" not in BACKEND_NAMES, reason="only the emulator's grid can shrink")
def test_kernels_loop_over_a_tiny_grid_in_any_order(cpu):
    data = file_of([*corpus(7, 150), "long" * 9000, "long" * 9001])
    arguments = "dedup", "-", "--text", "text", "-o", "/dev/null", "--pairs", "-"
    grid = {"LAMELLA_EMULATOR_GRID_X": "2", "LAMELLA_EMULATOR_SHUFFLE": "1"}
    result = Backend.open("emulator").attempt(
        *arguments, input=data, env=COMMAND_ENVIRONMENT | grid
    )
    expected = pyarrow_read(cpu.attempt(*arguments, input=data).stdout)
    assert len(expected) > 0 and pyarrow_read(result.stdout) == expected
