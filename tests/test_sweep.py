"""Other people's programs print the same and end the same way, traced and untraced.

The suite runs each once. scripts/sweep runs each many times, for faults that come seldom.
"""

import os
import pty
import re
import select
import shlex
import shutil
import signal
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import BIN, BUILD, HETRACE, MPIRUN, record, run

RUNS = int(os.environ.get("TEST_SWEEP_RUNS", "1"))
BLAS = f"/usr/lib/{sysconfig.get_config_var('MULTIARCH')}/blas"
GDB = "gdb -nx -batch -iex 'set debuginfod enabled off'"
OPEN_MPI, MPICH = (shlex.join([*MPIRUN[mpi], "-n", "2"]) for mpi in ("openmpi", "mpich"))
PYTHON = sys.executable
NUMBERS = r"0x[0-9a-f]+|\d+"

FILES = {
    "hello.go": "package main\nfunc main() { unused := 1 }\n",
    "Hello.java": "class Hello { int wrong() { return missing; } }\n",
    "hello.rs": "fn main() { let number: u8 = 256; }\n",
    "hello.f90": "program hello\n  implicit none\n  x = 1\nend program\n",
    "hello.cc": "template <class T> int size() { return T::size; } int n = size<int>();\n",
    "words": "alpha\nbeta\ngamma\n",
    "pool.py": """
import multiprocessing, os, sys
if __name__ == "__main__":
    context = multiprocessing.get_context(sys.argv[1])
    with context.Pool(2) as pool:
        print(pool.map(abs, range(-3, 3)))
    child = context.Process(target=os.abort)
    child.start()
    child.join()
    print(child.exitcode)
""",
    "device.py": """
import numpy, pyopencl as cl, pyopencl.array as array
queue = cl.CommandQueue(cl.create_some_context(interactive=False))
print((2 * array.to_device(queue, numpy.arange(100, dtype=numpy.float32))).get().sum())
""",
    "workers.js": """
const {Worker, isMainThread} = require('worker_threads');
const descend = () => descend() + 1;
try { descend() } catch (error) { if (isMainThread) console.log(error.message) }
if (isMainThread) new Worker(__filename).on('exit', status =>
    console.log(status, require('child_process').spawnSync('sh', ['-c', 'kill $$']).signal));
""",
}


@dataclass
class Case:
    command: str
    says: str  # which shows that the program did its work
    status: int = 0
    varies: str = "$^"  # what differs between untraced runs too
    calls: str = ""  # a function that the trace must hold


CASES = {
    "go": Case("go list -f {{.Imports}} errors", "internal/reflectlite"),
    "go-vet": Case("go vet hello.go", "declared but not used", 2),
    "go-fzf": Case("sh -c 'fzf --filter mm <words'", "gamma"),
    "java": Case("java -Xcheck:jni -version", "Runtime Environment"),
    "java-javac": Case("javac -J-XX:TieredStopAtLevel=1 Hello.java", "cannot find symbol", 1),
    "java-jar": Case("sh -c 'jar cf words.jar words && jar tf words.jar'", "MANIFEST.MF"),
    "rust-rustc": Case("/usr/bin/rustc --emit=metadata hello.rs", "out of range", 1),
    "rust-ripgrep": Case("rg --threads 2 --sort path -n a$ words hello.rs", "3:gamma"),
    "node-workers": Case("node workers.js", "0 SIGTERM"),
    "node-killed": Case(
        "node -e 'console.log(1); process.kill(process.pid)'", "1", -signal.SIGTERM
    ),
    # gdb reports each error by a C++ exception, and the C++ compiler is a C++ program.
    "c++-gdb-errors": Case(f"{GDB} -ex 'p 1/0' -ex 'p none' -ex 'p 6*7'", "= 42"),
    "c++-g++": Case("g++ -fsyntax-only hello.cc", "is not a member", 1),
    "c++-cmake": Case("cmake -E sha1sum words missing", "words", 1),
    "c++-clang": Case("clang-19 -fsyntax-only hello.cc", "cannot be used prior to", 1),
    "fortran-blas": Case(f"{BLAS}/xblat1d", "PASS"),
    "fortran-gfortran": Case("gfortran -fsyntax-only hello.f90", "no IMPLICIT type", 1),
    "python-fork": Case(f"{PYTHON} pool.py fork", "2]\n-6"),
    "python-spawn": Case(f"{PYTHON} pool.py spawn", "2]\n-6"),
    "python-segfault": Case(
        f"{PYTHON} -X faulthandler -c 'import ctypes; ctypes.string_at(16)'",
        "in string_at",
        -signal.SIGSEGV,
        NUMBERS,
    ),
    "perl": Case("""perl -e '$SIG{ALRM} = sub { die "late\n" }; kill ALRM => $$'""", "late", 255),
    "gawk": Case("gawk -l ordchr '{ print ord($0) }' words", "103"),
    "bash-pipe": Case("bash -c 'yes | head -1; echo ${PIPESTATUS[@]}; trap -p'", "141 0"),
    "git": Case("git diff --no-index --stat words hello.rs", "3 deletions", 1),
    "make": Case("make -s -j2 -f /dev/null --eval 'all:; kill -TERM $$$$'", "Terminated", 2),
    "timeout": Case("timeout -v -s INT 0.05 sleep 60", "sending signal INT", 124),
    "gdb-breakpoint": Case(
        f"{GDB} -ex 'set breakpoint pending on' -ex 'tbreak clGetPlatformIDs' -ex run -ex 'bt 1' "
        "-ex kill --args clinfo -l",
        "in clGetPlatformIDs () from",
        varies=NUMBERS,
    ),
    "valgrind": Case("valgrind -q --error-exitcode=9 sort -r words", "gamma\nbeta"),
    "asan": Case("sh -c 'LD_PRELOAD=$(gcc -print-file-name=libasan.so) cat words'", "alpha"),
    "asan-report": Case(
        f"env ASAN_OPTIONS=symbolize=0 {BIN}/crashes_asan segv 1",
        "AddressSanitizer: SEGV",
        1,
        NUMBERS,
        "clSetKernelArg",
    ),
    "opencl-clinfo": Case("clinfo -l", "Device #0", calls="clGetDeviceInfo"),
    "opencl-pyopencl": Case(f"{PYTHON} device.py", "9900.0", calls="clEnqueueNDRangeKernel"),
    "mpi-mpi4py": Case(
        f"{OPEN_MPI} {PYTHON} -m mpi4py.bench ringtest -l 5",
        "time for 5 loops",
        varies=r"= \S+ seconds",
        calls="MPI_Send",
    ),
    "mpi-netpipe": Case(
        f"sh -c '{MPICH} NPmpich2 -i -u 16 -n 5 2>&1 | grep -c passed'", "\n", calls="MPI_Recv"
    ),
    "openmp-graphicsmagick": Case(
        "env OMP_NUM_THREADS=2 gm convert -size 64x64 gradient: -blur 2 -format %# info:-",
        "\n",
        calls="GOMP_parallel",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_a_program_prints_the_same_and_ends_the_same_way(name):
    case = CASES[name]
    command = shlex.split(case.command)
    env = {"XDG_CACHE_HOME": BUILD / "tests/sweep-cache", "GOPROXY": "off", "MAKEFLAGS": ""}
    for file, text in FILES.items():
        Path(file).write_text(text)

    def output(done):
        # The launcher adds a line of its own to name a fatal signal.
        own = re.sub(r"(?m)^hetrace: .*SIG.*\n\Z", "", done.stderr) if case.status < 0 else None
        return re.sub(case.varies, "", f"{done.stdout}\0{done.stderr if own is None else own}")

    for _ in range(RUNS):
        shutil.rmtree("trace", ignore_errors=True)
        alone = run(*command, env=env, status=case.status)
        assert case.says in alone.stdout + alone.stderr
        traced = record(*command, env=env, status=case.status)
        assert output(traced) == output(alone)
        assert not case.calls or traced.calls()[case.calls] > 0


class Terminal:
    def __init__(self, *command):
        self.pid, self.descriptor = pty.fork()
        if self.pid == 0:
            for number in (signal.SIGINT, signal.SIGTSTP, signal.SIGPIPE):
                signal.signal(number, signal.SIG_DFL)
            os.execvpe(command[0], command, {**os.environ, "PS1": "ready> ", "TERM": "dumb"})
        self.shown = ""
        self.answer("", "ready> ")

    def answer(self, typed, awaited):
        os.write(self.descriptor, typed.encode())
        start = len(self.shown)
        while awaited not in self.shown[start:]:
            assert select.select([self.descriptor], [], [], 60)[0], self.shown
            self.shown += os.read(self.descriptor, 4096).decode()

    def end(self):
        os.write(self.descriptor, b"exit 3\n")
        status = os.waitpid(self.pid, 0)[1]
        os.close(self.descriptor)
        return os.waitstatus_to_exitcode(status), re.findall(r"status \d+|Stopped", self.shown)


def control_a_job(before_shell, before_job):
    """Stops a job by Ctrl-Z, has it go on by fg, and ends it by Ctrl-C."""
    terminal = Terminal(*before_shell, "bash", "--norc", "--noediting", "+o", "history")
    terminal.answer(shlex.join([*before_job, "sed", "-u", "s/^/got /"]) + "\n", "\n")
    terminal.answer("one\n", "got one")
    terminal.answer("\x1a", "ready> ")
    terminal.answer("echo status $?\n", "ready> ")
    terminal.answer("fg\n", "got /")
    terminal.answer("two\n", "got two")
    terminal.answer("\x03", "ready> ")
    terminal.answer("echo status $?\n", "ready> ")
    return terminal.end()


@pytest.mark.parametrize("traced", ["shell", "job"])
def test_job_control_on_a_terminal_goes_the_same_way(traced):
    tracer = [str(HETRACE), "record", "--force", "-o", "trace", "--"]
    for _ in range(RUNS):
        alone = control_a_job([], [])
        assert alone == (3, ["Stopped", "status 148", "status 130"])
        assert control_a_job(*((tracer, []) if traced == "shell" else ([], tracer))) == alone
