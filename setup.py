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


class BuildWithMake(build_ext):
    def build_extension(self, extension):
        folder = SOURCE / BUILD / "native"
        folder.mkdir(parents=True, exist_ok=True)
        if not (SOURCE / "configure").exists():
            subprocess.run(["autoreconf", "--install"], cwd=SOURCE, check=True)
        extra = shlex.split(os.environ.get("LAMELLA_CONFIGURE", ""))
        arguments = ["--with-python", f"PYTHON={sys.executable}", "CFLAGS=-O3", *extra]
        subprocess.run(["sh", "../../../configure", *arguments], cwd=folder, check=True)
        module = "python/lamella/_lamella.abi3.so"
        jobs = f"-j{len(os.sched_getaffinity(0))}"
        subprocess.run(["make", jobs, "lamella", module], cwd=folder, check=True)
        target = Path(self.get_ext_fullpath(extension.name))
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(folder / module, target)


setup(
    version=re.search(r"AC_INIT\(\[Lamella\], \[(.+?)\]", (SOURCE / "configure.ac").read_text())[1],
    ext_modules=[Extension("lamella._lamella", sources=[], py_limited_api=True)],
    # The command is the native program, so that it starts without an interpreter.
    data_files=[("bin", [str(BUILD / "native/lamella")])],
    cmdclass={"build_ext": BuildWithMake},
    options={"build": {"build_base": str(BUILD)}, "bdist_wheel": {"py_limited_api": "cp311"}},
)
