"""What the install tests share. They work in a temporary folder, outside the checkout."""

import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["OPSWEEP_BUILD"])


def run(*words, cwd, code=0, **variables):
    """Gives both streams of a command that must exit with this code."""
    environment = os.environ | {"OPSWEEP_SEED": "11"} | {k: str(v) for k, v in variables.items()}
    done = subprocess.run(
        [str(word) for word in words],
        cwd=cwd,
        env=environment,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        check=False,
    )
    if done.returncode != code:
        raise AssertionError(f"{words} exited with {done.returncode}, not {code}:\n{done.stdout}")
    return done.stdout


class Project:
    """A copy of a CMake project, and its build folder."""

    def __init__(self, source, folder):
        self.source = Path(shutil.copytree(SOURCE / source, folder))
        self.build = self.source / "build"

    def make(self, *settings, **variables):
        run("cmake", "-B", self.build, *settings, cwd=self.source, **variables)
        return run("cmake", "--build", self.build, "-j2", cwd=self.source, **variables)

    def test(self, *words, passes):
        return run("ctest", "--output-on-failure", *words, cwd=self.build, code=0 if passes else 8)


class Case(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        folder = tempfile.TemporaryDirectory(prefix="opsweep-")
        cls.addClassCleanup(folder.cleanup)
        cls.folder = Path(folder.name).resolve()

    def assert_has(self, text, *parts):
        for part in parts:
            self.assertTrue(part in text, f"'{part}' is not in:\n{text}")
