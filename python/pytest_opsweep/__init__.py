"""The pytest plugin: one seed for a session, and results that `report` and `gate` read.

pytest loads it in every project, so it is apart from opsweep and imports that only once a test has.
"""

import argparse
import contextlib
import secrets
import sys
from collections.abc import Generator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from ._skips import imports_opsweep, would_check

if TYPE_CHECKING:
    from opsweep._ledger import Ledger

# opsweep reports to the last. There are several where pytest runs inside a test.
sessions: list["Session"] = []

_MARK = pytest.StashKey[Path]()  # where this session was the one to leave it
_RUNS_NO_TEST = [
    *("help", "version", "markers", "cacheshow", "collectonly"),
    *("showfixtures", "show_fixtures_per_test", "setuponly", "setupplan"),
]


def _seed(text: str) -> int:
    if text.isascii() and text.isdigit() and int(text) < 2**64:
        return int(text)
    raise argparse.ArgumentTypeError(f"must be a whole number from 0 to {2**64 - 1}, not '{text}'")


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("opsweep")
    group.addoption(
        "--opsweep-seed",
        type=_seed,
        metavar="N",
        help="the seed of each check that names none (default: OPSWEEP_SEED, or a fresh one)",
    )
    group.addoption(
        "--opsweep-out",
        metavar="DIR",
        help="the folder for results.json (default: opsweep-out)",
    )
    group.addoption(
        "--opsweep-commit",
        metavar="TEXT",
        help="the commit to record in the results (default: the checkout's)",
    )
    group.addoption(
        "--opsweep-sim",
        action="store_true",
        help='run device="cuda" code on the simulator, and fail a test on a finding',
    )
    group.addoption(
        "--opsweep-arch",
        metavar="sm_XY",
        help="the GPU that --opsweep-sim simulates: sm_80 (the default), sm_89 or sm_90",
    )


def _folder(config: pytest.Config) -> Path:
    return config.invocation_params.dir / (config.known_args_namespace.opsweep_out or "opsweep-out")


def _supersede(config: pytest.Config) -> None:
    """Leaves the mark of harness/record/results_file.cpp on an earlier session's results.

    A session can die in its first import, before anything shows whether it uses opsweep.
    """
    options, folder = config.known_args_namespace, _folder(config)
    if any(getattr(options, name, False) for name in _RUNS_NO_TEST):
        return
    with contextlib.suppress(OSError):
        if (folder / "results.json").exists():
            (folder / "superseded").touch(exist_ok=False)
            config.stash[_MARK] = folder / "superseded"


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    _supersede(early_config)
    options = early_config.known_args_namespace
    if options.opsweep_sim:
        from ._simulation import start

        start(options.opsweep_arch)  # before a conftest.py asks whether there is a GPU


def pytest_configure(config: pytest.Config) -> None:
    # A conftest.py that loads this plugin does so after the first options were read.
    config.known_args_namespace.opsweep_out = config.getoption("opsweep_out")
    _supersede(config)
    session = Session(config)
    config.pluginmanager.register(session, "opsweep-session")
    sessions.append(session)
    config.add_cleanup(session.close)
    if config.getoption("opsweep_sim"):
        from ._simulation import Simulation, start

        try:
            seed = session.seed()
        except ValueError as error:
            raise pytest.UsageError(str(error)) from None
        config.pluginmanager.register(Simulation(start(config.getoption("opsweep_arch")), seed))
    elif config.getoption("opsweep_arch"):
        raise pytest.UsageError("--opsweep-arch needs --opsweep-sim")


class Session:
    """Results ride on test reports, so under xdist they reach the one process that writes them."""

    def __init__(self, config: pytest.Config) -> None:
        self.config = config
        self.folder = _folder(config)
        self.worker: dict[str, Any] | None = getattr(config, "workerinput", None)
        self.fresh_seed: int = (self.worker or {}).get("opsweep_seed", secrets.randbits(32))
        self.begun = False
        self.pending: list[dict[str, Any] | None] = []
        self.ledger: Ledger | None = None
        self.skipped: dict[str, str] = {}  # why, by test
        self.unfinished = ""
        self.failed_elsewhere = ""
        self.summary: list[str] = []

    def close(self) -> None:
        sessions.remove(self)

    def seed(self) -> int:
        from opsweep._session import environment_seed

        given: int | None = self.config.getoption("opsweep_seed")
        given = environment_seed() if given is None else given
        return self.fresh_seed if given is None else given

    def begin(self) -> None:
        from opsweep._ledger import withdraw

        if not self.begun:
            withdraw(self.folder)
            self.begun = True

    def end(self, document: dict[str, Any] | None) -> None:
        """None for a check that was called wrongly, or cut short."""
        self.pending.append(document)

    def _open_ledger(self) -> "Ledger":
        from opsweep._ledger import Ledger

        self.ledger = self.ledger or Ledger(self.folder, self.config.getoption("opsweep_commit"))
        return self.ledger

    def _note_skip(self, report: pytest.TestReport | pytest.CollectReport) -> None:
        why = report.longrepr[-1] if isinstance(report.longrepr, tuple) else ""
        self.skipped[report.nodeid] = getattr(report, "wasxfail", why).removeprefix("Skipped: ")

    def _enter(self, test: str, documents: list[dict[str, Any] | None]) -> None:
        for document in documents:
            ledger = self._open_ledger()
            if document is None:
                self.unfinished = f"a check in {test} gave no verdict"
            else:
                ledger.add(test, document)

    def _seed_line(self) -> str:
        try:
            return f"opsweep: seed {self.seed()} (--opsweep-seed={self.seed()} repeats it)"
        except ValueError as error:
            return f"opsweep: {error}"

    def pytest_report_collectionfinish(self) -> list[str]:
        return [self._seed_line()] if "opsweep" in sys.modules else []

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["opsweep_seed"] = self.fresh_seed

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, error: object) -> None:
        if error:
            self.unfinished = "one of pytest's workers died"

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, None]:
        report = (yield).get_result()
        # An expected failure counts as a skip, unless it got as far as its check.
        if report.skipped and not (self.pending and hasattr(report, "wasxfail")):
            report.opsweep_skipped = would_check(item)
        if self.pending:
            report.opsweep, self.pending = self.pending, []

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if self.worker is not None:
            return
        documents = getattr(report, "opsweep", [])
        self._enter(report.nodeid, documents)
        if getattr(report, "opsweep_skipped", False):
            self._note_skip(report)
        kernels = [kernel for document in filter(None, documents) for kernel in document["kernels"]]
        # It may have been on its way to a check.
        if report.failed and all(kernel["status"] == "pass" for kernel in kernels):
            self.failed_elsewhere = f"{report.nodeid} failed, and no check says why"

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        root = self.config.rootpath
        if report.failed:
            self.failed_elsewhere = f"{report.nodeid} could not be collected"
        elif report.skipped and imports_opsweep(root / report.fspath, root):
            self._note_skip(report)

    def _end_without_checks(self, exitstatus: int) -> None:
        mark = self.config.stash.get(_MARK, None)
        if mark is None:
            return
        meant_to_check = "opsweep" in sys.modules or self.config.getoption("opsweep_out")
        if exitstatus == pytest.ExitCode.OK and not meant_to_check:
            mark.unlink(missing_ok=True)
        else:
            self.summary.append(
                f"opsweep: no check was made, so the earlier results in {self.folder} now read as "
                f"incomplete; to use them, remove {mark}"
            )

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        if self.worker is not None:
            return
        self._enter("pytest", self.pending)
        if self.skipped:
            self._open_ledger().skipped = self.skipped
        if self.ledger is None:
            self._end_without_checks(exitstatus)
            return
        self.unfinished = self.unfinished or self.failed_elsewhere
        ran_through = exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
        if session.shouldfail or session.shouldstop or not ran_through:
            self.unfinished = "pytest stopped before it was through"
        self.summary.append(self._seed_line())
        try:
            self.summary += [f"opsweep: {line}" for line in self.ledger.close(self.unfinished)]
        except ValueError as error:
            self.summary.append(f"opsweep: error: {error}")
            session.exitstatus = exitstatus or pytest.ExitCode.INTERNAL_ERROR

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        for line in self.summary:
            terminalreporter.write_line(line)
