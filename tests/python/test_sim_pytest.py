"""pytest --opsweep-sim, on a suite with planted faults."""

import os
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

SUITE = Path(__file__).with_name("simulated") / "faulty_suite.py"


def run_pytest(folder, *words):
    """Gives what it printed, and each test's outcome and text."""
    plugins = ["-p", "opsweep", "-p", "xdist", "-p", "no:cacheprovider"]
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST_")}
    done = subprocess.run(
        [sys.executable, "-m", "pytest", *plugins, "--junitxml=junit.xml", str(SUITE), *words],
        cwd=folder,
        env=inherited | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
    )
    report = Path(folder, "junit.xml")
    tests = ElementTree.parse(report).iter("testcase") if report.exists() else []
    return done, {test.get("name"): [(one.tag, one.text) for one in test] for test in tests}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return run_pytest(tmp_path_factory.mktemp("run"), "--opsweep-sim", "--opsweep-seed=5")


@pytest.mark.parametrize(
    "test, outcome, kind, comment",
    [
        ("test_overrun", "failure", "out_of_bounds", "store"),
        ("test_swallowed_overrun", "failure", "out_of_bounds", "store"),
        ("test_race", "failure", "race", "update"),
        ("test_race_in_a_fixture", "error", "race", "update"),
        ("test_race_before_a_skip", "failure", "race", "update"),
        ("test_race_in_a_subtest", "failure", "race", "update"),
        ("test_race_after_a_subtest", "failure", "race", "update"),
        ("test_uninitialised", "failure", "uninitialized_read", "store"),
    ],
)
def test_a_finding_fails_its_test_and_shows_the_line(run, test, outcome, kind, comment):
    ((tag, text),) = run[1][test]
    assert tag == outcome
    assert re.match(rf"{kind}: .*\n  at .*kernels.py:\d+ in \w+\n.*# {comment}\n", text), text


def test_later_tests_still_pass_and_xfail_covers_a_known_fault(run):
    done, tests = run
    assert tests["test_correct_after_all_those"] == []
    assert done.returncode == 1
    assert "7 failed, 1 passed, 3 skipped, 1 xfailed, 1 error" in done.stdout


@pytest.mark.parametrize("test", ["test_unsimulated", "test_swallowed_unsimulated"])
def test_what_the_simulator_cannot_run_neither_passes_nor_fails(run, test):
    done, tests = run
    assert [tag for tag, _ in tests[test]] == ["skipped"]
    assert re.search(rf"no verdict on \S+::{test}: unsimulated: .*txq.*kernels.py:\d+", done.stdout)


def test_a_subtest_that_the_simulator_cannot_run_does_not_fail(run):
    assert {tag for tag, _ in run[1]["test_unsimulated_subtest"]} == {"skipped"}


def test_the_summary_says_that_it_was_the_simulator_and_how_much_ran(run):
    assert "was the simulator (sm_80), not a GPU; --opsweep-seed=5" in run[0].stdout
    assert "14 kernels were launched, in 13 tests; 8 tests failed on a finding" in run[0].stdout


def test_under_xdist_a_seed_gives_the_same_findings(run, tmp_path):
    done, tests = run_pytest(tmp_path, "--opsweep-sim", "--opsweep-seed=5", "-n2")
    assert tests["test_race"] == run[1]["test_race"]
    assert tests.keys() == run[1].keys()
    summary = re.compile(r"^opsweep: (?:device|\d+ kernels).*", re.MULTILINE)
    assert summary.findall(done.stdout) == summary.findall(run[0].stdout)


@pytest.mark.parametrize(
    "words, message",
    [
        (["--opsweep-sim", "--opsweep-arch=sm_7"], "the simulator has no sm_7"),
        (["--opsweep-arch=sm_90"], "--opsweep-arch needs --opsweep-sim"),
    ],
)
def test_a_bad_option_is_a_usage_error(tmp_path, words, message):
    done, _ = run_pytest(tmp_path, *words)
    assert done.returncode == pytest.ExitCode.USAGE_ERROR and message in done.stderr
