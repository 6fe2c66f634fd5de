"""--opsweep-sim: runs device="cuda" code on the simulator, and fails a test on a finding."""

import hashlib
import linecache
import os
from collections.abc import Generator
from typing import Any

import pytest

from opsweep import sim

_OBSERVED = pytest.StashKey[sim.Observed]()  # in the phase of a test that has just ended


def start(architecture: str | None) -> sim.Simulator:
    try:
        simulator = sim.start(architecture)
    except sim.Unavailable as error:
        raise pytest.UsageError(f"--opsweep-sim: {error}") from None
    # Or every test that asks for a GPU would be skipped, and the suite would pass.
    if simulator.torch_device != "cuda":
        raise pytest.UsageError(f"--opsweep-sim: {simulator.limitation}")
    return simulator


def _with_source(finding: sim.Finding) -> str:
    code = linecache.getline(finding.file, finding.line).strip()
    message, *places = str(finding).split("\n")
    return "\n".join([message, *places[:1], *([f"      {code}"] if code else []), *places[1:]])


def _count(number: int, one: str, many: str) -> str:
    return f"{number} {one if number == 1 else many}"


def _skip(report: pytest.TestReport, item: pytest.Item, lacking: str) -> None:
    report.outcome = "skipped"
    report.longrepr = (str(item.path), (item.location[1] or 0) + 1, f"unsimulated: {lacking}")
    vars(report).pop("wasxfail", None)


class Simulation:
    """Each phase of a test is a case. Counts ride on its report, so they work under xdist."""

    def __init__(self, simulator: sim.Simulator, seed: int) -> None:
        self.simulator, self.seed = simulator, seed
        workers = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1))
        self.threads = max(len(os.sched_getaffinity(0)) // workers, 1)
        self.launches = 0
        self.launching: set[str] = set()
        self.faulty: set[str] = set()
        self.unsimulated: dict[str, str] = {}  # what the simulator lacks, by test

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, Any, None]:
        # By its name, so that a test meets the same schedule when it runs alone.
        digest = hashlib.sha256(os.fsencode(f"{self.seed} {item.nodeid}")).digest()
        schedule, poison = 1 + int.from_bytes(digest[:4], "little"), digest[4] % 3
        case = self.simulator.case(schedule=schedule, poison=poison, threads=self.threads)
        with case as observed:
            yield
        # Not before, or a subtest's report would take it while it is still empty.
        item.stash[_OBSERVED] = observed

    pytest_runtest_call = pytest_runtest_teardown = pytest_runtest_setup

    def _describe(self, faults: list[sim.Finding]) -> str:
        repeat = f"seen on the opsweep simulator; --opsweep-seed={self.seed} repeats it"
        return "\n".join([*map(_with_source, faults), repeat])

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, Any, None]:
        observed = item.stash.get(_OBSERVED, sim.Observed())
        item.stash[_OBSERVED] = sim.Observed()
        text = self._describe(observed.faults)
        if observed.faults and call.excinfo is None:
            # As the test's own exception, so that an xfail mark covers a known fault.
            with pytest.raises(pytest.fail.Exception) as call.excinfo:
                pytest.fail(text, pytrace=False)
        report = (yield).get_result()
        report.opsweep_launches = observed.launches
        if observed.faults and not hasattr(report, "wasxfail"):
            report.opsweep_faulty = True
            own = report.longrepr if report.failed and text not in report.longreprtext else None
            report.outcome, report.longrepr = "failed", text
            if own is not None:
                report.longrepr += f"\n\nThe test itself failed too:\n\n{own}"
        elif observed.unsimulated and not observed.faults:
            lacking = observed.unsimulated[0]
            place = f" at {lacking.file}:{lacking.line}" if lacking.file else ""
            report.opsweep_unsimulated = lacking.message + place
            _skip(report, item, report.opsweep_unsimulated)
        elif call.excinfo and call.excinfo.errisinstance(sim.Unsimulated):  # as in a subtest
            _skip(report, item, str(call.excinfo.value))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if launches := getattr(report, "opsweep_launches", 0):
            self.launches += launches
            self.launching.add(report.nodeid)
        if hasattr(report, "opsweep_faulty"):
            self.faulty.add(report.nodeid)
        if hasattr(report, "opsweep_unsimulated"):
            self.unsimulated[report.nodeid] = report.opsweep_unsimulated

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        lines = [
            f'device="cuda" was the simulator ({self.simulator.architecture}), not a GPU; '
            f"--opsweep-seed={self.seed} repeats its schedules",
            f"{_count(self.launches, 'kernel was', 'kernels were')} launched, in "
            f"{_count(len(self.launching), 'test', 'tests')}; "
            f"{_count(len(self.faulty), 'test', 'tests')} failed on a finding",
            *(
                f"no verdict on {test}: unsimulated: {why}"
                for test, why in self.unsimulated.items()
            ),
        ]
        if not self.launches:
            lines.append("PyTorch's own operators run on the CPU, and are not checked")
        for line in lines:
            terminalreporter.write_line(f"opsweep: {line}")
