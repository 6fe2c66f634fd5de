"""examples/nightly/slurm/ on a real Slurm, with kernels on the simulator."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

from cluster import Cluster, descendants
from support import EXAMPLES, PROGRAM, SIMULATOR_POLICY, junit_problems, results_in

PACKAGES = Path(os.environ["OPSWEEP_SLURM"])
SKIPPED = 77

# The timeout outlasts any stall of a busy machine.
COMMON = ["--impl", "my kernels.so", "--device", "sim", "--jobs", "1", "--timeout", "10m"]
CLEAN = ["mod", "--kernel", "pytorch_37743_ok", "--cases", "12", *COMMON]
FAULTY = ["mod*", "--kernel=pytorch_37743*", "--kernel=mxnet_9844*", "--cases", "900", *COMMON]


def totals(folder):
    """Each kernel's results, less its times."""
    kernels = results_in(folder)["kernels"]
    for kernel in kernels:
        del kernel["seconds"]
    return kernels


def files_under(folder):
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*.*")}


class Night:
    """One call of `submit`, read as far as its line about the jobs."""

    def __init__(self, test, name, options, sweep):
        self.folder = test.project / "nights" / name
        self.process = subprocess.Popen(
            test.command(f"nights/{name}", *options, "--", *sweep),
            cwd=test.project,
            env=test.cluster.environment,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        test.addCleanup(self.process.__exit__, None, None, None)
        test.addCleanup(self.process.kill)
        line = self.process.stderr.readline()
        jobs = re.match(r"seed (\d+): array (\d+) of \d+ shards, gate (\d+),", line)
        test.assertTrue(jobs, line)
        self.seed, self.array, self.gate = jobs.groups()
        test.assertEqual(self.process.stdout.readline(), self.gate + "\n")

    def task(self, number):
        return f"{self.array}_{number}"

    def text(self, name):
        return (self.folder / name).read_text()


class SlurmTest(unittest.TestCase):
    maxDiff = None

    @classmethod
    def setUpClass(cls):
        # Under /tmp whatever TMPDIR says, as a socket's path must be short.
        cls.scratch = Path(tempfile.mkdtemp(prefix="opsweep-slurm-", dir="/tmp"))
        cleanup.callback(shutil.rmtree, cls.scratch)
        cls.cluster = Cluster(PACKAGES, cls.scratch)
        cleanup.callback(cls.cluster.stop)
        cleanup.callback(cls.print_logs_on_failure)
        cls.cluster.start()

    @classmethod
    def print_logs_on_failure(cls):
        for log in [] if passed else sorted(cls.scratch.rglob("*.log")):
            print(f"--- {log}", *log.read_text(errors="replace").splitlines()[-25:], sep="\n")

    def setUp(self):
        # A space, a quote, and a pattern of sbatch's --output.
        self.project = Path(tempfile.mkdtemp(prefix="Ann's 100%j ", dir=self.scratch))
        (self.project / "my kernels.so").symlink_to(os.environ["OPSWEEP_FAULTS"])
        (self.project / "my policy.json").write_text(SIMULATOR_POLICY)

    def command(self, *arguments):
        usual = ["--opsweep", PROGRAM, "--policy", "my policy.json", "--seeds", "my seeds"]
        return [EXAMPLES / "slurm" / "submit", *usual, "--shards=2", *arguments]

    def verdict(self, night):
        """The exit code of the gate's job, as Slurm has it."""
        self.cluster.wait_for_state(night.gate, "COMPLETED", "FAILED")
        code, killed_by = self.cluster.job(night.gate)["ExitCode"].split(":")
        self.assertEqual(killed_by, "0")
        self.assertEqual(night.text("exit-code"), code + "\n")
        return int(code)

    def freeze_in_mid_sweep(self, night, number):
        """Stops the task once it has a finding, so that it cannot end before Slurm gets to it."""
        shard = night.folder / "shards" / str(number)

        def find():
            for pid in descendants():
                with contextlib.suppress(OSError):
                    if bytes(shard) in Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0"):
                        return pid
            return None

        def has_recorded():
            kernels = results_in(shard)["kernels"]
            return any(finding["seed_file"] for kernel in kernels for finding in kernel["findings"])

        self.cluster.wait_for("the task to start", (shard / "results.json").exists, pause=0.01)
        pid = self.cluster.wait_for("its process", find)
        self.cluster.wait_for("a finding", has_recorded, pause=0.01)
        os.kill(pid, signal.SIGSTOP)
        self.assertFalse(results_in(shard)["complete"])
        return pid

    def restart(self, night, number):
        """Spares a requeued task Slurm's two minutes of waiting."""
        task = night.task(number)
        self.cluster.wait_for_state(task, "PENDING", "REQUEUE_HOLD")
        self.assertEqual(self.cluster.job(night.gate)["Reason"], "Dependency")
        # Slurm refuses a launch in the second in which it revoked the last one's credential.
        revoked = int(time.time())
        self.cluster.wait_for("the next second", lambda: time.time() > revoked + 1.1)
        self.cluster.run("scontrol", "update", f"JobId={task}", "StartTime=now")

    def test_the_daemons_listen_on_loopback_only(self):
        self.assertEqual(self.cluster.listening(), ["127.0.0.1", "127.0.0.1"])

    def test_requeued_tasks_give_what_one_unbroken_run_gives(self):
        night = Night(self, "night", ["--seed", "7", "--at-once", "1"], FAULTY)

        # Slurm sends SIGCONT and SIGTERM, as it does to preempt.
        self.freeze_in_mid_sweep(night, 1)
        self.cluster.run("scontrol", "requeue", night.task(1))

        # The node fails, and its task has no time to save anything.
        pid = self.freeze_in_mid_sweep(night, 2)
        self.cluster.wait_for_state(night.task(1), "PENDING")
        slurmstepd = int(Path(f"/proc/{pid}/stat").read_text().split()[3])
        os.kill(slurmstepd, signal.SIGSTOP)
        os.kill(pid, signal.SIGKILL)
        self.cluster.run("scontrol", "update", "NodeName=node", "State=DOWN", "Reason=test")
        self.cluster.wait_for_state(night.task(2), "PENDING", "COMPLETING")
        os.kill(slurmstepd, signal.SIGCONT)
        self.cluster.run("scontrol", "update", "NodeName=node", "State=RESUME")

        self.assertIn("SIGTERM", results_in(night.folder / "shards" / "1")["unfinished"])
        self.assertGreater(sum(kernel["cases"] for kernel in totals(night.folder / "shards/1")), 0)
        self.assertIn("killed", results_in(night.folder / "shards" / "2")["unfinished"])
        for number in 1, 2:
            self.restart(night, number)

        alone = self.project / "alone"
        alone.mkdir()
        (alone / "my kernels.so").symlink_to(os.environ["OPSWEEP_FAULTS"])
        unbroken = [PROGRAM, "run", *FAULTY, "--seed", "7", "--seeds", "my seeds", "--out", "."]
        self.assertEqual(subprocess.run(unbroken, cwd=alone, capture_output=True).returncode, 1)

        self.assertEqual(self.verdict(night), 1)
        for number in 1, 2:
            log = night.text(f"logs/shard-{number}.log")
            self.assertRegex(log, "(?s)restart 0.*restart 1.*resuming the sweep")
        self.assertTrue(results_in(night.folder)["complete"])
        self.assertEqual(totals(night.folder), totals(alone))
        seeds = files_under(alone / "my seeds")
        self.assertGreater(len(seeds), 1)
        self.assertEqual(files_under(self.project / "my seeds"), seeds)
        self.assertEqual(files_under(night.folder / "seeds"), seeds)
        self.assertIn("mxnet_9844", night.text("logs/gate.log"))
        self.assertIn("wrong_step", junit_problems(night.folder))

    def test_a_clean_night_opens_the_gate_and_is_the_next_ones_baseline(self):
        resources = ["--partition", "gpu", "--gpus", "2", "--time", "90", "--sbatch=--comment=a b"]
        sweep = [*CLEAN, "--kernel", "jax_40028_ok"]
        first = Night(self, "first", [*resources, "--gate-sbatch", "--partition=cpu"], sweep)
        self.assertEqual(self.verdict(first), 0)
        self.assertEqual(results_in(first.folder)["seed"], first.seed)
        self.assertEqual([kernel["cases"] for kernel in totals(first.folder)], [12, 12])
        self.assertEqual(junit_problems(first.folder), "")
        self.assertIn("jax_40028_ok", first.text("report.html"))

        def asked(job):
            return self.cluster.run("squeue", "-h", "-t", "all", "-j", job, "-o", "%P|%b|%l|%k")

        self.assertRegex(asked(first.task(2)), r"^gpu\|gres.gpu:2\|1:30:00\|a b$")
        self.assertRegex(asked(first.gate), r"^cpu\|N/A\|15:00\|")

        second = Night(self, "second", ["--baseline", "nights/first", "--wait"], CLEAN)
        self.assertNotEqual(second.seed, first.seed)
        self.assertIn("jax_40028_ok", second.process.communicate(timeout=120)[1])
        self.assertEqual(second.process.returncode, 1)
        self.assertEqual(self.verdict(second), 1)
        self.assertIn("jax_40028_ok", second.text("report.md"))

    def test_a_cancelled_task_shuts_the_gate_until_the_night_is_resumed(self):
        night = Night(self, "night", ["--sbatch=--hold"], CLEAN)
        self.cluster.run("scancel", night.task(2))
        self.cluster.run("scontrol", "release", night.task(1))
        self.assertEqual(self.verdict(night), 1)
        for report in night.text("report.md"), night.text("report.html"):
            self.assertIn("shard 2 is missing", report)
        self.assertIn("shard 2 is missing", junit_problems(night.folder))

        again = Night(self, "night", ["--resume"], CLEAN)
        self.assertEqual(again.seed, night.seed)
        self.assertEqual(self.verdict(again), 0)
        self.assertEqual(totals(again.folder)[0]["cases"], 12)

    def test_a_task_that_cannot_start_by_its_deadline_shuts_the_gate(self):
        night = Night(self, "night", ["--time=5", "--sbatch=--hold"], CLEAN)
        self.cluster.run("scontrol", "update", f"JobId={night.task(2)}", "Deadline=now+1minutes")
        self.cluster.run("scontrol", "release", night.array)
        self.assertEqual(self.verdict(night), 1)
        self.assertEqual(self.cluster.job(night.task(2))["JobState"], "DEADLINE")
        self.assertIn("shard 2 is missing", night.text("report.md"))

    def test_a_task_that_is_killed_shuts_the_gate_and_keeps_its_finding(self):
        night = Night(self, "night", ["--shards", "1"], FAULTY)
        os.kill(self.freeze_in_mid_sweep(night, 1), signal.SIGKILL)
        self.assertEqual(self.verdict(night), 1)
        self.assertIn("shard 1 is unfinished", night.text("report.md"))
        self.assertTrue(totals(night.folder)[0]["findings"])
        self.assertTrue(files_under(night.folder / "seeds"))
        self.assertFalse(files_under(self.project / "my seeds"))

    def test_a_night_with_no_results_at_all_is_reported_as_an_error(self):
        night = Night(self, "night", [], ["no_such_operator"])
        self.assertEqual(self.verdict(night), 2)
        self.assertIn("no_such_operator", night.text("logs/shard-1.log"))
        self.assertIn("could not be reported", junit_problems(night.folder))
        self.assertIn("could not be reported", night.text("report.md"))

    def test_waiting_for_a_gate_that_is_cancelled_gives_no_verdict(self):
        night = Night(self, "night", ["--sbatch=--hold", "--wait"], CLEAN)
        self.cluster.run("scancel", night.gate)
        self.cluster.run("scancel", night.array)
        self.assertIn("without a verdict", night.process.communicate(timeout=120)[1])
        self.assertEqual(night.process.returncode, 3)

    def test_a_wrong_call_leaves_no_job_and_no_folder(self):
        (self.project / "used").mkdir()
        for message, *arguments in [
            ("name a folder",),
            ("exists", "used"),
            ("no night to resume", "used", "--resume"),
            ("a second folder", "night", "mod"),
            ("no option --shard;", "night", "--shard", "2"),
            ("--time needs a value", "night", "--time"),
            ("not '0'", "night", "--shards", "0"),
            ("no policy 'absent'", "night", "--policy", "absent"),
            ("holds no results.json", "night", "--baseline", "used"),
            ("no program 'absent'", "night", "--opsweep", "absent"),
            ("--seed goes before --", "night", "--", "--seed=1"),
            ("its own --out", "night", "--", "--out", "elsewhere"),
            ("refused the array", "night", "--partition", "absent"),
            ("refused the gate", "night", "--sbatch=--hold", "--gate-sbatch=--partition=absent"),
        ]:
            with self.subTest(message):
                call = subprocess.run(
                    self.command(*arguments),
                    cwd=self.project,
                    env=self.cluster.environment,
                    text=True,
                    capture_output=True,
                )
                self.assertIn(message, call.stderr)
                self.assertEqual(call.returncode, 2)
                self.assertFalse((self.project / "night").exists())
                self.assertEqual(self.cluster.run("squeue", "-h", "-t", "pending"), "")


if __name__ == "__main__":
    if not PACKAGES.is_dir():
        print(f"no Slurm: run tests/schedulers/fetch-slurm {PACKAGES}, as scripts/test does")
        sys.exit(1 if os.environ.get("OPSWEEP_REQUIRE_SLURM") else SKIPPED)
    for stop in signal.SIGTERM, signal.SIGHUP:
        signal.signal(stop, signal.default_int_handler)
    passed = False
    # unittest skips its own clean-up when it is interrupted.
    with contextlib.ExitStack() as cleanup:
        passed = unittest.main(exit=False, verbosity=2).result.wasSuccessful()
    sys.exit(0 if passed else 1)
