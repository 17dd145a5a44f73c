"""Checks that includes point one way through the layers, and that only kernels/ names CUDA."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

PUBLIC = ["include/"]
CORE = [*PUBLIC, "lib/core/"]
RULES = [*CORE, "lib/rules/"]
FORMAT = [*RULES, "lib/format/"]
BACKEND = [*FORMAT, "lib/backend"]
TEXT = [*FORMAT, "lib/text/"]
DATASET = [*BACKEND, *TEXT, "lib/filter/", "lib/read/collect.h", "lib/stages/request.h"]
FRONT_END = [*PUBLIC, "lib/text/", "lib/dataset/", "lib/core/base.h", "lib/core/suggest.h"]

# What each folder may include besides itself. The first folder that matches counts.
LAYERS = {
    "include/": [],
    "lib/core/": PUBLIC,
    "lib/rules/": CORE,
    "lib/format/": RULES,
    "lib/backend": FORMAT,
    "lib/cpu/": BACKEND,
    "kernels/": BACKEND,
    "lib/filter/": BACKEND,
    "lib/read/": [*BACKEND, "lib/filter/"],
    "lib/write/": BACKEND,
    "lib/stages/": [*BACKEND, "lib/filter/"],
    "lib/dataset/": DATASET,
    "lib/text/": TEXT,
    "tools/": FRONT_END,
    "bindings/sqlite/": PUBLIC,
    "bindings/": [*FRONT_END, "lib/read/collect.h"],
    "examples/": PUBLIC,
}
SEARCH_PATH = ["include", "lib", "kernels", "kernels/runtime"]
INCLUDE = re.compile(r'^\s*#\s*include\s*([<"])(.+?)[>"]')
CUDA_HEADER = re.compile(r"cuda|cub/|thrust/|nvtx|cooperative_groups")


def resolve(root: Path, source: Path, name: str, is_quoted: bool) -> str | None:
    """The project's file that an include names, or None for one of the system's."""
    for folder in [source.parent] * is_quoted + [root / folder for folder in SEARCH_PATH]:
        if (folder / name).is_file():
            return (folder / name).resolve().relative_to(root).as_posix()
    return None


def faults_in(root: Path, source: Path) -> Iterator[str]:
    path = source.relative_to(root).as_posix()
    layer = next((layer for layer in LAYERS if path.startswith(layer)), None)
    if layer is None:
        yield f"{path}: its folder has no layer in tools/check_includes.py"
        return
    for number, line in enumerate(source.read_text().splitlines(), 1):
        if not (include := INCLUDE.match(line)):
            continue
        target = resolve(root, source, include[2], include[1] == '"')
        if target is None and CUDA_HEADER.match(include[2]) and layer != "kernels/":
            yield f"{path}:{number}: only kernels/ may include {include[2]}"
        if target is not None and not target.startswith((layer, *LAYERS[layer])):
            yield f"{path}:{number}: {layer} may not include {target}"


def main() -> int:
    root = Path(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).parent.parent).resolve()
    folders = sorted({layer.split("/")[0] for layer in LAYERS})
    sources = [path for folder in folders for path in sorted((root / folder).rglob("*"))]
    faults = [
        fault
        for source in sources
        if source.suffix in (".c", ".cpp", ".h", ".cu", ".cuh")
        for fault in faults_in(root, source)
    ]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
