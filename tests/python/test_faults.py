"""Each allocation, read and write of a command fails in turn, or a signal comes there.

The command then ends with one line and leaves the old output, or it leaves the whole new one. Under
AddressSanitizer a leak fails it too. LAMELLA_FAULT_ROUNDS=all tries every call; by default a sweep
is thinned out to 60 of them.
"""

import os
import re
import shutil
import signal
import subprocess

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from backends import BACKEND_NAMES, BUILD, COMMAND_ENVIRONMENT

PROGRAM = BUILD / "lamella-faulty"
ROUNDS = os.environ.get("LAMELLA_FAULT_ROUNDS", "60")
ROWS = range(60)
TABLE = pa.table(
    {
        "id": ROWS,
        "key": [row % 3 for row in ROWS],
        "text": [f"the text of the row is number {row % 20} of a few" for row in ROWS],
        "tags": [[{"a": row, "b": None}] * (row % 3) for row in ROWS],
    }
)
COMMANDS = {
    "convert": "convert in.parquet -o out/a.parquet --filter=id>5 --compression=zstd --bloom=id",
    "from csv": "convert in.csv -o out/a.parquet --rejects=out/rejects",
    "from json": "convert in.jsonl in.parquet -o out/a.parquet --columns=id,tags",
    "to json": "convert in.parquet -o out/a.jsonl.gz",
    "partitions": "convert in.parquet -o out/folder --partition-by=key",
    "files": "convert long.parquet -o out/folder --file-bytes=6KB",
    "dedup": "dedup in.parquet --text=text -o out/a.parquet --pairs=out/b.parquet",
    "components": "components in.parquet --source=id --target=key -o out/a.parquet",
    "groupby": "groupby in.parquet --by=key --agg=max(text),count(*),sum(id) -o out/a.parquet",
    "sample": "sample in.parquet --source=key --target=id --seeds=in.csv --fanout=2,2"
    " --batch-size=30 -o out/folder",
    "cat": "cat in.parquet --format=table",
    "inspect": "inspect in.parquet --pages",
    "verify": "verify in.parquet",
}
WORDS = {
    "memory": ("memory", "allocate"),
    "device": ("memory", "allocate"),
    "read": ("Input/output error",),
    "shrink": ("shrunk", "changed", "ends"),
    "write": ("Input/output error",),
    "full": ("No space left",),
}

pytestmark = pytest.mark.skipif("emulator" not in BACKEND_NAMES, reason="needs the emulator")


def contents(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


class Sweep:
    def __init__(self, folder, command, options):
        self.folder, self.output = folder, folder / "out"
        self.command = [PROGRAM, *COMMANDS[command].split(), *options, "--scratch=scratch"]
        (folder / "scratch").mkdir()
        self.output.mkdir()
        self.old = {}
        if "-o" in self.command:
            self.command.append("--overwrite")
            self.write_inputs(TABLE.slice(20))
            self.run("none", 0)
            self.old = contents(self.output)
        self.write_inputs(TABLE)

    def write_inputs(self, table):
        pq.write_table(table, self.folder / "in.parquet", row_group_size=40)
        pq.write_table(pa.table({"n": range(50 * len(table))}), self.folder / "long.parquet")
        for name in ("in.csv", "in.jsonl"):
            command = [PROGRAM, "convert", "in.parquet", "-o", name, "--overwrite"]
            subprocess.run(command, cwd=self.folder, env=COMMAND_ENVIRONMENT, check=True)

    def run(self, kind, number):
        shutil.rmtree(self.output)
        self.output.mkdir()
        for name, data in self.old.items():
            (self.output / name).parent.mkdir(parents=True, exist_ok=True)
            (self.output / name).write_bytes(data)
        environment = COMMAND_ENVIRONMENT | {"LAMELLA_FAULT": f"{kind} {number}"}
        return subprocess.run(
            self.command, cwd=self.folder, env=environment, capture_output=True, timeout=60
        )

    def outcomes(self, kind):
        """Yields the status and the message of each run that did not succeed."""
        clean = self.run(kind, 0)
        assert clean.returncode == 0, clean.stderr
        new, calls = contents(self.output), int(clean.stderr.splitlines()[-1])
        for number in range(1, calls + 1, 1 if ROUNDS == "all" else calls // int(ROUNDS) + 1):
            result = self.run(kind, number)
            found = contents(self.output)
            if kind == "kill":
                found = {name: data for name, data in found.items() if ".lamella-" not in name}
            assert not list((self.folder / "scratch").iterdir()), number
            if result.returncode == 0:
                assert self.rows(found) == self.rows(new) and result.stdout == clean.stdout, number
                continue
            # Of several outputs, each is the old one or the new one.
            for top in {name.split("/")[0] for name in found | new}:
                sides = [
                    self.rows({name: side[name] for name in side if name.split("/")[0] == top})
                    for side in (found, self.old, new)
                ]
                assert sides[0] in sides[1:], (number, result.stderr)
            yield number, result.returncode, result.stderr.decode()

    @staticmethod
    def rows(files):
        """A writer that is refused memory may cut its pages, and so a folder's parts, elsewhere."""
        found = {}
        for name, data in sorted(files.items()):
            if name.endswith(".parquet"):
                rows = pq.read_table(pa.py_buffer(data)).to_pylist()
                found.setdefault(re.sub(r"part-\d+", "part", name), []).extend(rows)
            else:
                found[name] = data
        return found


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    ("kind", "device"),
    [
        *((kind, "cpu") for kind in WORDS if kind != "device"),
        ("device", "cuda"),
        ("memory", "cuda"),
        ("read", "cuda"),
    ],
)
def test_a_failed_call_is_reported_or_worked_around(tmp_path, command, kind, device):
    sweep = Sweep(tmp_path, command, [f"--device={device}", "--threads=1"])
    assert not {
        (status, message): number
        for number, status, message in sweep.outcomes(kind)
        if status != 1
        or message.count("\n") != 1
        or not any(word in message for word in WORDS[kind])
    }


@pytest.mark.parametrize("command", [name for name in COMMANDS if " -o " in COMMANDS[name]])
@pytest.mark.parametrize(
    ("kind", "device", "number"),
    [
        ("interrupt", "cpu", signal.SIGINT),
        ("interrupt", "cuda", signal.SIGINT),
        ("kill", "cpu", signal.SIGKILL),
    ],
)
def test_a_signal_leaves_the_old_output_or_the_new(tmp_path, command, kind, device, number):
    sweep = Sweep(tmp_path, command, [f"--device={device}", "--threads=3"])
    assert {status for _, status, _ in sweep.outcomes(kind)} == {-number}


@pytest.mark.parametrize("command", ["convert", "dedup", "components", "groupby"])
def test_an_input_can_be_named_as_the_output(cpu, tmp_path, command):
    pq.write_table(TABLE, tmp_path / "in.parquet")
    (tmp_path / "out").mkdir()
    before = (tmp_path / "in.parquet").read_bytes()
    cpu.run(*COMMANDS[command].split(), cwd=tmp_path)
    in_place = [
        *COMMANDS[command].replace("out/a.parquet", "in.parquet").replace("out/b", "b").split()
    ]
    assert "--overwrite" in cpu.fail(*in_place, cwd=tmp_path)
    assert (tmp_path / "in.parquet").read_bytes() == before
    cpu.run(*in_place, "--overwrite", cwd=tmp_path)
    assert pq.read_table(tmp_path / "in.parquet") == pq.read_table(tmp_path / "out/a.parquet")
