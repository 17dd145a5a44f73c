"""The back ends that the tests run on.

The tests use binaries that are already built, so they also run on a machine without a compiler:
copy `lamella`, `lamella-emulated` and `python/` from the build folder, and this folder. They need
pytest, numpy and pyarrow; those that need DuckDB, Polars or pandas are skipped without them.

LAMELLA_BUILD     the folder with those binaries; by default build/ in the checkout
LAMELLA_BACKENDS  some of cpu,emulator,gpu. A GPU that is named here must exist; by default its
                  tests are skipped where there is none
LAMELLA_CORPUS    a folder with apache/ and edge/, files from other writers; else those are skipped
LAMELLA_SEEDS     the seeds of the property tests, as FIRST:END; by default 0:40
LAMELLA_WRAPPER   a command to run the command line under on a GPU, such as compute-sanitizer
"""

import gc
from collections import Counter

import pytest
from backends import BACKEND_NAMES, Backend


def pytest_configure(config):
    config.addinivalue_line("markers", "large: needs gigabytes of memory, or minutes")


def pytest_terminal_summary(terminalreporter):
    reasons = Counter(report.longrepr[-1] for report in terminalreporter.stats.get("skipped", []))
    for reason, count in reasons.most_common():
        terminalreporter.write_line(f"{count:5} {reason}")


@pytest.fixture(scope="session", params=BACKEND_NAMES)
def backend(request):
    return Backend.open(request.param)


@pytest.fixture(scope="session", params=[name for name in BACKEND_NAMES if name != "cpu"])
def kernels(request):
    """A back end that runs the kernels."""
    return Backend.open(request.param)


@pytest.fixture(autouse=True)
def _give_back_gigabytes(request):
    """Each back end would otherwise keep its large blocks for reuse."""
    is_large = request.node.get_closest_marker("large")
    module = request.getfixturevalue("backend").module if is_large else None
    yield
    if module:
        gc.collect()
        module.trim()


@pytest.fixture(scope="session")
def cpu():
    return Backend.open("cpu")


@pytest.fixture(scope="session")
def lamella(cpu):
    return cpu.module


@pytest.fixture(scope="session")
def duckdb():
    connection = pytest.importorskip("duckdb").connect()
    connection.sql("SET TimeZone = 'UTC'")
    return connection


@pytest.fixture(scope="session")
def polars():
    return pytest.importorskip("polars")
