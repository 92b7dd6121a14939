"""Hosts made of namespaces, on a network of their own, with a stand-in for ssh between them."""

import shlex
import time
from pathlib import Path

from harness import BIN, BUILD, ROOT, run, start

# How far each clock is ahead, in seconds, and how many parts in a million it gains.
CLOCKS = {"alder": (0, 0), "birch": (-40, 300), "cedar": (25, -200)}
UNSHARE = [
    "unshare",
    "--net",
    "--uts",
    "--ipc",
    "--mount",
    "--pid",
    "--fork",
    "--kill-child",
    "--mount-proc",
]

# It stays as the host's first process, so its end is the host's. Orphans are reaped for it.
BOOT = """
set -e
name=$1 skew=$2 clock=$3
shift 3
hostname "$name"
mount -t tmpfs tmpfs /dev/shm
mount -t tmpfs tmpfs /mnt
mkdir /mnt/tmp /mnt/etc /mnt/work
for shared; do
    case $shared in /tmp/*) mkdir -p "/mnt$shared" && mount --bind "$shared" "/mnt$shared" ;; esac
done
mount --rbind /mnt/tmp /tmp
echo "$skew" >/mnt/etc/skew
echo "$clock" >/mnt/etc/ld.so.preload
cp hosts /mnt/etc/hosts
mount -t overlay overlay -o lowerdir=/etc,upperdir=/mnt/etc,workdir=/mnt/work /etc
ip link set lo up
echo up
exec env --ignore-signal=CHLD cat
"""

# Like ssh, it joins its words for a shell there and passes no variable on. An empty
# HETRACE_SESSION keeps hetrace from following it. It works on `login` alone.
SSH = """#!/bin/sh
while case $1 in -*) true ;; *) false ;; esac; do shift; done
host=$1
shift
exec env -i HETRACE_SESSION= env -i PATH=/usr/sbin:/usr/bin HOME=/nonexistent \\
    nsenter --all --target "$(cat {folder}/"$host".pid)" sh -c "$*"
"""


class Cluster:
    """`login` has the network's bridge, and shares this machine's processes and files."""

    def __init__(self):
        self.folder = Path.cwd()
        self.ssh = self.folder / "ssh"
        self.ssh.write_text(SSH.format(folder=shlex.quote(str(self.folder))))
        self.ssh.chmod(0o755)
        names = ["login", *CLOCKS]
        addresses = "".join(f"10.9.0.{n} {name}\n" for n, name in enumerate(names, 1))
        Path("hosts").write_text(f"127.0.0.1 localhost\n{addresses}")
        self.machines, self.pids = {}, {}
        try:
            self.boot_login()
            for number, name in enumerate(CLOCKS, 2):
                self.boot(name, number)
        except BaseException:
            self.close()
            raise

    def await_boot(self, name, *command):
        machine = self.machines[name] = start(*command)
        assert machine.stdout.readline() == "up\n", machine.stderr.read()
        return machine.pid

    def boot_login(self):
        script = """set -e; hostname login; mount --bind hosts /etc/hosts
            mount -t tmpfs tmpfs /dev/shm; mount -t sysfs sysfs /sys
            ip link set lo up; ip link add name eth0 type bridge
            ip address add 10.9.0.1/24 dev eth0; ip link set eth0 up; echo up; exec cat"""
        self.pids["login"] = self.await_boot("login", "unshare", "-num", "sh", "-c", script)

    def boot(self, name, number):
        ahead, gain = CLOCKS[name]
        skew = f"{ahead * 10**9} {gain} {time.monotonic_ns()}"
        shared = [ROOT, BUILD.resolve(), self.folder]
        arguments = [name, skew, BIN / "libskewed_clock.so", *shared]
        outer = self.await_boot(name, *UNSHARE, "sh", "-c", BOOT, "sh", *arguments)
        pid = self.pids[name] = int(Path(f"/proc/{outer}/task/{outer}/children").read_text())
        Path(f"{name}.pid").write_text(str(pid))
        cable = f"""set -e; ip link add name {name} type veth peer name eth0 netns {pid}
            ip link set {name} master eth0 up"""
        run(*self.on("login"), "sh", "-c", cable)
        plug = f"""set -e; mount -t sysfs sysfs /sys
            ip address add 10.9.0.{number}/24 dev eth0; ip link set eth0 up"""
        run(*self.on(name), "sh", "-c", plug)

    def on(self, name):
        """The start of a command that runs on a host, in the shared folder."""
        # To enter another's pids it would fork, and then not pass signals on.
        spaces = ["--net", "--uts", "--mount"] if name == "login" else ["--all"]
        enter = ["nsenter", *spaces, "--target", self.pids[name]]
        own = ["env", "-C", self.folder, "-u", "HETRACE_SPOOL", "-u", "TMPDIR"]
        return ["timeout", "--foreground", 60, *enter, *own] if name == "login" else [*enter, *own]

    def mpirun(self, mpi, each=1):
        hosts = ",".join(f"{name}:{each}" for name in CLOCKS)
        ranks = ["-n", each * len(CLOCKS)]
        if mpi == "mpich":
            launch = ["-launcher", "ssh", "-launcher-exec", self.ssh, "-hosts", hosts]
            settings = ["UCX_TLS=tcp,self", "UCX_TCP_PUT_ENABLE=n", "HWLOC_COMPONENTS=-opencl"]
            return ["env", *settings, "mpirun.mpich", *launch, *ranks]
        settings = {
            "plm_rsh_agent": self.ssh,
            "routed": "direct",
            "btl": "self,vader,tcp",
            "pml": "ob1",
            "mpi_yield_when_idle": 1,
            "rtc": "^hwloc",
        }
        words = [word for pair in settings.items() for word in ("--mca", *pair)]
        basics = ["mpirun.openmpi", "--allow-run-as-root", "--bind-to", "none"]
        return [*basics, *words, "--host", hosts, *ranks]

    def memory_in_use(self):
        """What hetrace has left in any host's /dev/shm."""
        return [
            path.name
            for pid in self.pids.values()
            for path in Path(f"/proc/{pid}/root/dev/shm").glob("hetrace-*")
        ]

    def cut_power(self, name):
        machine = self.machines.pop(name)
        self.pids.pop(name, None)
        machine.communicate("")

    def close(self):
        for name in list(self.machines):
            self.cut_power(name)
