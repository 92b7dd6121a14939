"""Hosts made of namespaces, on a network of their own, with a stand-in for ssh between them."""

import os
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from threading import Thread

import sanitizing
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

# It hands its streams and its words, for a shell, to the cluster, and so passes no variable on.
SSH = """#!/usr/bin/python3 -IS
import os, socket, sys
host, *words = sys.argv[1 + sys.argv[1].startswith("-"):]
os.chdir(os.path.dirname(sys.argv[0]))
door = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
door.connect("ssh.socket")
socket.send_fds(door, [" ".join([host, *words]).encode()], [0, 1, 2])
sys.exit(int(door.recv(16) or 255))
"""


def children(process):
    listed = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()
    return [int(pid) for pid in listed.split()]


class Cluster:
    """`login` has the network's bridge and a true clock, and runs no rank."""

    def __init__(self):
        self.folder = Path.cwd()
        self.ssh = self.folder / "ssh"
        self.ssh.write_text(SSH)
        self.ssh.chmod(0o755)
        self.door = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.door.bind("ssh.socket")
        self.door.listen()
        Thread(target=self.admit, daemon=True).start()
        names = ["login", *CLOCKS]
        addresses = "".join(f"10.9.0.{n} {name}\n" for n, name in enumerate(names, 1))
        Path("hosts").write_text(f"127.0.0.1 localhost\n{addresses}")
        self.machines, self.pids = {}, {}
        try:
            for number, name in enumerate(names, 1):
                self.boot(name, number)
        except BaseException:
            self.close()
            raise

    def admit(self):
        with suppress(OSError):
            while True:
                Thread(target=self.serve, args=[self.door.accept()[0]], daemon=True).start()

    def serve(self, client):
        with client, suppress(OSError):
            message, streams, _, _ = socket.recv_fds(client, 1 << 17, 3)
            host, command = message.decode().split(" ", 1)
            shell = subprocess.Popen(
                [*self.enter(host), "sh", "-c", command],
                env={"PATH": "/usr/sbin:/usr/bin", "HOME": "/nonexistent", **sanitizing.OPTIONS},
                **dict(zip(["stdin", "stdout", "stderr"], streams)),
            )
            for stream in streams:
                os.close(stream)
            client.send(b"%d" % (shell.wait() % 256))

    def boot(self, name, number):
        ahead, gain = CLOCKS.get(name, (0, 0))
        skew = f"{ahead * 10**9} {gain} {time.monotonic_ns()}"
        arguments = [name, skew, BIN / "libskewed_clock.so", ROOT, BUILD.resolve(), self.folder]
        machine = self.machines[name] = start(*UNSHARE, "sh", "-c", BOOT, "sh", *arguments)
        assert machine.stdout.readline() == "up\n", machine.stderr.read()
        (self.pids[name],) = children(machine)
        cable = f"""ip link add name {name} type veth peer name eth0 netns {self.pids[name]}
            ip link set {name} master eth0 up"""
        wire = "ip link add name eth0 type bridge" if name == "login" else cable
        run("nsenter", "--net", "--target", self.pids["login"], "sh", "-ec", wire)
        plug = f"""mount -t sysfs sysfs /sys
            ip address add 10.9.0.{number}/24 dev eth0; ip link set eth0 up"""
        run(*self.enter(name), "sh", "-ec", plug)

    def enter(self, name):
        return ["nsenter", "--all", "--target", str(self.pids[name])]

    def on(self, name):
        """The start of a command that runs on a host, in the shared folder."""
        own = ["env", "-C", self.folder, "-u", "HETRACE_SPOOL", "-u", "TMPDIR"]
        return [*self.enter(name), "timeout", "--foreground", 120, *own]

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
        self.door.shutdown(socket.SHUT_RDWR)
        self.door.close()
        for name in list(self.machines):
            self.cut_power(name)
