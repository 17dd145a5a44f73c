"""One back end, reached through the Python package and through the command line."""

import importlib
import io
import json
import os
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import pyarrow as pa
import pytest

BUILD = Path(os.environ.get("LAMELLA_BUILD", Path(__file__).parents[2] / "build")).resolve()
BACKEND_NAMES = os.environ.get("LAMELLA_BACKENDS", "cpu,emulator,gpu").split(",")
SEEDS = range(*map(int, os.environ.get("LAMELLA_SEEDS", "0:40").split(":")))
WRAPPER = shlex.split(os.environ.get("LAMELLA_WRAPPER", ""))
IS_GPU_SLOW = bool(os.environ.get("LAMELLA_SLOW_GPU"))

# Only an interpreter needs a sanitizer's runtime preloaded, and its leaks overlooked.
COMMAND_ENVIRONMENT = {
    name: value for name, value in os.environ.items() if name not in ("LD_PRELOAD", "ASAN_OPTIONS")
}

sys.path.insert(0, str(BUILD / "python"))


@dataclass(frozen=True)
class Backend:
    name: str
    module: ModuleType
    program: Path
    device: str

    @staticmethod
    def open(name):
        if name == "emulator":
            module = importlib.import_module("lamella_emulated")
            return Backend(name, module, BUILD / "lamella-emulated", "cuda")
        module = importlib.import_module("lamella")
        if name == "gpu" and module.device_count() == 0:
            (pytest.fail if "LAMELLA_BACKENDS" in os.environ else pytest.skip)("there is no GPU")
        return Backend(name, module, BUILD / "lamella", {"cpu": "cpu", "gpu": "cuda"}[name])

    @property
    def is_slow(self):
        """Tests of many rows give such a back end fewer."""
        return self.name == "emulator" or (self.name == "gpu" and IS_GPU_SLOW)

    def read(self, source, **options):
        table = pa.table(self.module.read(source, device=self.device, **options))
        table.validate(full=True)
        return table

    def scan(self, source, **options):
        return self.module.scan(source, device=self.device, **options)

    def write_to(self, data, target, **options):
        return self.module.write(data, target, device=self.device, no_sync=True, **options)

    def write(self, data, **options):
        file = io.BytesIO()
        self.write_to(data, file, **options)
        return file.getvalue()

    def command(self, name, *arguments):
        wrapper = WRAPPER if self.name == "gpu" else []
        return [*wrapper, self.program, name, "--device", self.device, *map(str, arguments)]

    def attempt(self, *arguments, **options):
        options = {"stdout": subprocess.PIPE, "env": COMMAND_ENVIRONMENT, **options}
        return subprocess.run(self.command(*arguments), stderr=subprocess.PIPE, **options)

    def run(self, *arguments, **options):
        """Standard output of a command that must succeed."""
        result = self.attempt(*arguments, **options)
        assert result.returncode == 0, result.stderr.decode()
        return result.stdout.decode()

    def stats(self, *arguments):
        result = self.attempt(*arguments, "--stats")
        assert result.returncode == 0, result.stderr.decode()
        return json.loads(result.stderr.splitlines()[-1])

    def fail(self, *arguments, status=1, **options):
        """The one line that a command which must fail prints."""
        result = self.attempt(*arguments, **options)
        message = result.stderr.decode()
        assert result.returncode == status, message
        assert message.startswith("lamella: ") and message.count("\n") == 1, message
        return message.strip()
