"""The way that a stranger installs it: an isolated build from the sdist, and a bare environment."""

import os
import re
import subprocess
import sys
import tarfile
from pathlib import Path

ROOT = Path(__file__).parents[2]


def run(*words, check=True, **environment):
    ended = subprocess.run(words, env=os.environ | environment, capture_output=True, text=True)
    assert ended.returncode == 0 or not check, ended.stdout + ended.stderr
    return ended.stdout + ended.stderr


def test_a_wheel_from_the_sdist_works_with_no_nvcc():
    run(sys.executable, "-m", "build", "--sdist", "-nx", "--outdir", ".", ROOT)
    with tarfile.open(next(Path().glob("*.tar.gz"))) as archive:
        archive.extractall("unpacked", filter="data")
    (source,) = Path("unpacked").absolute().iterdir()
    # As scripts/python-env builds, so that ccache has the objects.
    cache = (ROOT / "build-python/CMakeCache.txt").read_text()
    was = dict(re.findall(r"^(\w+):\w+=(.*)$", cache, re.MULTILINE))
    settings = ["-Cbuild-dir=build", f"-Ccmake.define.OPSWEEP_WERROR={was['OPSWEEP_WERROR']}"]
    tools = {"CXX": was["CMAKE_CXX_COMPILER"], "CUDACXX": "/no/nvcc", "CCACHE_BASEDIR": str(source)}
    pip = [sys.executable, "-m", "pip"]
    run(*pip, "wheel", "--no-deps", *settings, source, **tools)

    run(sys.executable, "-m", "venv", "--without-pip", "bare")
    run(*pip, "--python", "bare", "install", "--no-compile", next(Path().glob("*.whl")))
    check = "import numpy, opsweep; print(opsweep.check('mod', numpy.mod, seed=1))"
    assert "pass numpy.remainder" in run("bare/bin/python", "-c", check)
    (module,) = Path("bare/lib").glob("*/site-packages/opsweep/_native*.so")
    assert module.with_name("py.typed").exists() and module.with_name("_native.pyi").exists()
    needed = run("readelf", "--dynamic", module)
    assert not any(library in needed for library in ("libcud", "libfmt", "libxxhash"))


def test_missing_libraries_are_named_together():
    hidden = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("fmt", "CLI11")]
    output = run(
        "cmake", "-S", ROOT, "-B", "build", "-DOPSWEEP_PYTHON_MODULE=ON", *hidden, check=False
    )
    assert "apt-get install libcli11-dev libfmt-dev" in output
