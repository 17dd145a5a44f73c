"""The stages' peers on the CPU."""

from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

PERMUTATIONS, BANDS, SHINGLE, THRESHOLD = 256, 32, 24, 0.8


def signatures(path: Path) -> list[object]:
    from rensa import RMinHash

    def shingles(text: str) -> list[str]:
        return [text[at : at + SHINGLE] for at in range(max(len(text) - SHINGLE + 1, 1))]

    texts = pq.read_table(path, columns=["text"], use_threads=False)["text"].to_pylist()
    return list(RMinHash.from_token_sets(map(shingles, texts), PERMUTATIONS, 0))


def dedup_with_rensa(folder: Path, output: Path, threads: int) -> None:
    """It trusts the signatures' estimate, and looks at no text again."""
    from rensa import RMinHashLSH

    paths = sorted(folder.iterdir())
    with ProcessPoolExecutor(threads, get_context("spawn")) as pool:
        hashes = [each for part in pool.map(signatures, paths) for each in part]
    index = RMinHashLSH(THRESHOLD, PERMUTATIONS, BANDS)
    index.insert_many(hashes)
    stays = [
        not any(mate < row and index.is_similar(hashes[row], hashes[mate]) for mate in mates)
        for row, mates in enumerate(index.query_all(hashes))
    ]
    pq.write_table(pq.read_table(paths).filter(pa.array(stays)), output)


def components_with_duckdb(edges: Path, output: Path, threads: int) -> None:
    """Ids and groups come in any order, which spares it a sort."""
    import duckdb
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    database = duckdb.connect(config={"threads": threads, "preserve_insertion_order": False})
    database.read_parquet(str(edges / "*.parquet" if edges.is_dir() else edges)).create_view(
        "edges"
    )
    database.sql("CREATE TABLE ids AS SELECT id_x AS id FROM edges UNION SELECT id_y FROM edges")
    ends = database.sql(
        "SELECT x.rowid::INT AS x, y.rowid::INT AS y FROM edges"
        " JOIN ids x ON x.id = id_x JOIN ids y ON y.id = id_y"
    ).fetchnumpy()
    count = database.sql("SELECT count(*) FROM ids").fetchall()[0][0]
    graph = coo_array((np.ones(len(ends["x"]), bool), (ends["x"], ends["y"])), (count, count))
    labels = connected_components(graph, directed=False)[1]
    database.register("labels", pa.table({"group": labels}))
    database.sql("SET preserve_insertion_order = true")
    database.sql("SELECT * FROM ids POSITIONAL JOIN labels").write_parquet(str(output))
