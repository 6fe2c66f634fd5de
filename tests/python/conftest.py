import os
import subprocess
import sys
import textwrap

import pytest

import opsweep
from opsweep._worker import forking


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """Seed files go under the working folder, and no test may find another's."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("OPSWEEP_SEED", raising=False)


@pytest.fixture
def failure_of():
    def run(op, function, seed=11, **options):
        with pytest.raises(opsweep.Failure) as caught:
            opsweep.check(op, function, seed=seed, **options)
        return caught.value

    return run


@pytest.fixture
def python():
    """Runs a fresh interpreter, after writing the files that are given by name."""

    def run(*arguments, environment=None, **files):
        for name, text in files.items():
            with open(f"{name}.py", "w") as file:
                file.write("import os, numpy as np, opsweep\n" + textwrap.dedent(text))
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST_")}
        return subprocess.run(
            [sys.executable, *arguments],
            env=inherited | (environment or {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    return run


@pytest.fixture
def no_fork(monkeypatch):
    """Workers come from the fork server, as for a caller that has used its GPU."""
    monkeypatch.setattr(forking, "has_opened_gpu", lambda: True)


@pytest.fixture(params=["fork", "server"])
def either_start(request):
    if request.param == "server":
        request.getfixturevalue("no_fork")
