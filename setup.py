"""Lets pip drive the Autotools build. LAMELLA_CONFIGURE holds extra arguments for configure."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

SOURCE = Path(__file__).resolve().parent
BUILD = Path("build/wheel")
MODULE = "python/lamella/_lamella.abi3.so"

# The wheel carries every library but these, which every Linux has. The module finds them beside
# itself, and the command in the environment's lib/.
SYSTEM_LIBRARY = re.compile(r"lib(c|m|dl|rt|pthread|z|gcc_s|stdc\+\+)\.so")
SEARCH_PATH = "$ORIGIN/libraries:$ORIGIN/../lib/lamella"


def needed_libraries(program: Path) -> list[str]:
    listing = subprocess.run(["ldd", program], check=True, capture_output=True, text=True).stdout
    found = re.findall(r"(\S+) => (/.+) \(0x", listing)
    return [path for name, path in found if not SYSTEM_LIBRARY.match(name)]


class BuildWithMake(build_ext):
    def build_extension(self, extension):
        folder = SOURCE / BUILD / "native"
        folder.mkdir(parents=True, exist_ok=True)
        if not (SOURCE / "configure").exists():
            subprocess.run(["autoreconf", "--install"], cwd=SOURCE, check=True)
        extra = shlex.split(os.environ.get("LAMELLA_CONFIGURE", ""))
        # The older kind of search path also serves the libraries' own needs.
        flags = f"LDFLAGS={os.environ.get('LDFLAGS', '')} -Wl,--disable-new-dtags"
        arguments = ["--with-python", f"PYTHON={sys.executable}", "CFLAGS=-O3", "CXXFLAGS=-O2"]
        subprocess.run(
            ["sh", "../../../configure", *arguments, flags, *extra], cwd=folder, check=True
        )
        jobs = f"-j{len(os.sched_getaffinity(0))}"
        environment = os.environ | {"LD_RUN_PATH": SEARCH_PATH}
        subprocess.run(["make", jobs, "lamella", MODULE], cwd=folder, env=environment, check=True)
        target = Path(self.get_ext_fullpath(extension.name))
        (target.parent / "libraries").mkdir(parents=True, exist_ok=True)
        shutil.copy(folder / MODULE, target)
        libraries = needed_libraries(folder / MODULE)
        copies = [shutil.copy(path, target.parent / "libraries") for path in libraries]
        self.distribution.data_files.append(("lib/lamella", list(map(os.path.relpath, copies))))


setup(
    version=re.search(r"AC_INIT\(\[Lamella\], \[(.+?)\]", (SOURCE / "configure.ac").read_text())[1],
    ext_modules=[Extension("lamella._lamella", sources=[], py_limited_api=True)],
    # The command is the native program, so that it starts without an interpreter.
    data_files=[("bin", [str(BUILD / "native/lamella")])],
    cmdclass={"build_ext": BuildWithMake},
    options={"build": {"build_base": str(BUILD)}, "bdist_wheel": {"py_limited_api": "cp311"}},
)
