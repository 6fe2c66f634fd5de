"""A real Slurm of one node in a scratch folder, from the packages that fetch-slurm unpacked.

It has its own configuration, munge key and ports, and needs no root, systemd or cgroups.
"""

import contextlib
import ctypes
import os
import pwd
import re
import signal
import socket
import subprocess
import time
from pathlib import Path

PR_SET_PDEATHSIG = 1
PR_SET_CHILD_SUBREAPER = 36
prctl = ctypes.CDLL(None).prctl

CONFIGURATION = """\
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={controller_port}
SlurmdPort={node_port}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthType=auth/munge
AuthInfo=socket={folder}/munge.socket
PluginDir="{plugins}"
PlugStackConfig={folder}/plugstack.conf
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
MailProg=/bin/true
MpiDefault=none
# As with cgroups on a real node, a signal to a job reaches its workers too.
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
MessageTimeout=60
ReturnToService=2
GresTypes=gpu
SlurmdParameters=config_overrides
NodeName=node NodeHostname=localhost NodeAddr=127.0.0.1 CPUs=32 Gres=gpu:2
PartitionName=cpu Nodes=node Default=YES
PartitionName=gpu Nodes=node
"""


def wait_for(what, look, seconds=120, pause=0.1):
    """Gives the first true value of look()."""
    deadline = time.monotonic() + seconds
    while not (value := look()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(pause)
    return value


def descendants():
    """The ids of the processes below this one."""
    children = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            parent = int((folder / "stat").read_bytes().rpartition(b")")[2].split()[1])
            children.setdefault(parent, []).append(int(folder.name))
    found = [os.getpid()]
    for pid in found:
        found += children.get(pid, [])
    return found[1:]


def end_descendants():
    while left := descendants():
        for pid in left:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        with contextlib.suppress(ChildProcessError):
            os.wait()


def reserve_port():
    """While it is open no other program is given its port, and Slurm can still listen there."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder


class Cluster:
    def __init__(self, packages, folder):
        self.packages = packages
        self.folder = folder
        self.daemons = {}
        self.ports = reserve_port(), reserve_port()
        self.plugins = next(packages.glob("usr/lib/*/slurm-wlm"))
        libraries = [self.plugins, self.plugins.parent, *packages.glob("lib/*-linux-*")]
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not re.match("SLURM|SBATCH_|SQUEUE_|SCANCEL_|SCONTROL_|SINFO_|OPSWEEP_SEED", name)
        }
        self.environment = inherited | {
            "SLURM_CONF": str(folder / "slurm.conf"),
            "PATH": f"{packages}/usr/bin:{os.environ['PATH']}",
            "LD_LIBRARY_PATH": ":".join(
                filter(None, [*map(str, libraries), os.environ.get("LD_LIBRARY_PATH")])
            ),
        }

    def start(self):
        # slurmstepd detaches itself, and would otherwise be out of stop()'s reach.
        prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        folder = self.folder
        for name in "state", "spool":
            (folder / name).mkdir()
        controller_port, node_port = (holder.getsockname()[1] for holder in self.ports)
        (folder / "slurm.conf").write_text(
            CONFIGURATION.format(
                folder=folder,
                plugins=self.plugins,
                user=pwd.getpwuid(os.getuid()).pw_name,
                controller_port=controller_port,
                node_port=node_port,
            )
        )
        # The plugin for version 2 would ask systemd for a scope. This one is idle unless used.
        (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        # Slurm hands out any device file as a GPU.
        (folder / "gres.conf").write_text("Name=gpu File=/dev/null\nName=gpu File=/dev/zero\n")
        (folder / "plugstack.conf").touch()
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(os.urandom(128))
        (folder / "nss_wrapper.so").symlink_to(self.plugins.parent / "libnss_wrapper.so")

        # munged wants its socket open to all users unless forced, and this one is private.
        self._launch(
            "munged",
            "--foreground",
            "--force",
            f"--socket={folder}/munge.socket",
            *(f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "seed")),
        )
        self.wait_for("munged", (folder / "munge.pid").exists)
        self._launch("slurmctld", "-D")
        self.wait_for("slurmctld", self.listening)
        self._launch("slurmd", "-D", "-N", "node", "-d", self._daemon("slurmstepd"))
        self.wait_for("the node", lambda: self.run("sinfo", "-h", "-o", "%t").strip() == "idle")

    def stop(self):
        for daemon in self.daemons.values():
            daemon.kill()
            daemon.wait()
        end_descendants()
        for holder in self.ports:
            holder.close()

    def run(self, *command):
        return subprocess.run(
            command, env=self.environment, check=True, text=True, stdout=subprocess.PIPE
        ).stdout

    def job(self, job_id):
        """The fields of `scontrol show job`, of which those with spaces are cut short."""
        return dict(re.findall(r"(\S+?)=(\S*)", self.run("scontrol", "show", "job", job_id)))

    def wait_for(self, what, look, **how):
        def look_while_alive():
            for name, daemon in self.daemons.items():
                if daemon.poll() is not None:
                    raise RuntimeError(f"{name} ended with {daemon.returncode}")
            return look()

        return wait_for(what, look_while_alive, **how)

    def wait_for_state(self, job_id, *states):
        self.wait_for(f"{job_id} to be {states}", lambda: self.job(job_id)["JobState"] in states)

    def listening(self):
        """The address of each TCP port on which a daemon listens."""
        sockets = set()
        for daemon in self.daemons.values():
            for descriptor in Path(f"/proc/{daemon.pid}/fd").iterdir():
                with contextlib.suppress(OSError):
                    sockets.add(os.readlink(descriptor))
        addresses = []
        for table in Path("/proc/net").glob("tcp*"):
            for row in map(str.split, table.read_text().splitlines()[1:]):
                if row[3] == "0A" and f"socket:[{row[9]}]" in sockets:
                    packed = bytes.fromhex(row[1].split(":")[0])[::-1]
                    addresses.append(socket.inet_ntoa(packed) if len(packed) == 4 else row[1])
        return addresses

    def _daemon(self, name):
        return next(self.packages.glob(f"usr/sbin/{name}*"))  # some releases append -wlm

    def _launch(self, name, *arguments):
        # Slurm listens on every address or on that of the host's name, so it is told another name.
        as_localhost = {
            "LD_PRELOAD": str(self.folder / "nss_wrapper.so"),
            "NSS_WRAPPER_HOSTNAME": "localhost",
        }
        with open(self.folder / f"{name}.log", "w") as log:
            self.daemons[name] = subprocess.Popen(
                [name, *arguments],
                executable=self._daemon(name),
                env=self.environment | as_localhost,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                preexec_fn=lambda: prctl(PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0),
            )
