"""The Triton kernels of the tutorial, the README and examples/triton, run as a reader would."""

import os
import re
import sys
from pathlib import Path

import pytest
from walkthrough import SOURCE, Reader, section


@pytest.fixture
def reader(tmp_path):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST_")}
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    # Python would take an edit of the same length, within a second, for the file that it cached.
    return Reader(tmp_path, inherited | {"PATH": path, "PYTHONDONTWRITEBYTECODE": "1"})


def test_the_tutorial_finds_and_fixes_an_overrun_and_a_wrong_gradient(reader):
    ran = reader.follow(section("docs/tutorial.md", "A Triton kernel"))
    assert [command.exit_code for command in ran] == [1, 1, 0, 0, 1, 0, 0, 1]


def test_the_readmes_kernel_fails_as_it_shows(reader):
    (command,) = reader.follow(section("README.md", "Check a Triton kernel"))
    assert "FAIL" in command.output


def test_the_examples_planted_fault_fails_and_its_fix_passes(python):
    example = str(SOURCE / "examples/triton")
    done = python("-m", "pytest", "-p", "no:cacheprovider", "--opsweep-seed=11", example)
    assert "1 failed, 1 passed" in done.stdout, done.stdout
    assert re.search(r"FAIL zero_padded_softmax \(my_softmax, bf16\): wrong_value", done.stdout)
