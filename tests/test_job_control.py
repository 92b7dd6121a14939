"""The parent of `hetrace -- PROGRAM` sees the program's own end and stops."""

import os
import pty
import select
import shlex
import signal
from contextlib import contextmanager

import pytest

from harness import BIN, HETRACE, hetrace, run, start


@pytest.mark.parametrize(
    "name", ["SEGV", "KILL", "INT", "TERM", "ABRT", "PIPE", "XCPU", "USR1", "RTMIN"]
)
def test_death_by_a_signal_is_death_by_that_signal_and_is_named(name):
    number = signal.Signals[f"SIG{name}"]
    done = hetrace("--", BIN / "lifecycle", "die", int(number), 5, status=-number)
    (line,) = (line for line in done.stderr.splitlines() if line.startswith("hetrace:"))
    assert ("signal 34" if name == "RTMIN" else number.name) in line
    assert "clSetKernelArg" in done.stderr


def test_a_status_that_looks_like_a_signal_stays_a_status():
    assert "hetrace:" not in hetrace("--", "sh", "-c", "exit 139", status=139).stderr


def test_the_first_process_of_a_container_gives_the_shells_status():
    alone = ("unshare", "--pid", "--fork", "--mount-proc")
    run(*alone, HETRACE, "--", "sh", "-c", "kill -TERM $$", status=128 + signal.SIGTERM)


def test_a_fault_signal_that_is_sent_to_the_launcher_is_the_programs():
    script = "trap 'echo caught; exit 3' SEGV; echo ready; while :; do sleep 0.01; done"
    with start(HETRACE, "--", "sh", "-c", script) as job:
        job.stdout.readline()
        job.send_signal(signal.SIGSEGV)
        assert (job.communicate()[0], job.returncode) == ("caught\n", 3)


def stop_of(job):
    """Waits until the job stops, and gives the signal."""
    status = os.waitpid(job.pid, os.WUNTRACED)[1]
    assert os.WIFSTOPPED(status)
    return os.WSTOPSIG(status)


@pytest.mark.parametrize("name", ["STOP", "TSTP", "TTIN"])
@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_each_stop_of_the_program_is_seen_and_the_parent_can_continue_it(name, send):
    script = f"kill -{name} $$; echo again; kill -{name} $$; echo done"
    with start(HETRACE, "--", "sh", "-c", script, process_group=0) as job:
        for line in ["again\n", "done\n"]:
            assert stop_of(job) == signal.Signals[f"SIG{name}"]
            send(job.pid, signal.SIGCONT)
            assert job.stdout.readline() == line
        assert job.wait() == 0


@pytest.mark.parametrize(("number", "status"), [(signal.SIGCONT, 0), (signal.SIGKILL, -9)])
def test_the_launcher_wakes_when_only_the_program_is_continued_or_killed(number, status):
    with start(HETRACE, "--", "sh", "-c", "echo $$; kill -STOP $$") as job:
        program = int(job.stdout.readline())
        stop_of(job)
        os.kill(program, number)
        assert job.wait() == status


def test_a_program_that_refuses_to_be_suspended_is_not():
    script = "trap 'echo refused; exit' TSTP; echo ready; read line"
    with start(HETRACE, "--", "bash", "-c", script, process_group=0) as job:
        job.stdout.readline()
        os.killpg(job.pid, signal.SIGTSTP)
        assert job.stdout.readline() == "refused\n"
        assert os.waitid(os.P_PID, job.pid, os.WEXITED | os.WSTOPPED).si_code == os.CLD_EXITED


class Shell:
    """An interactive bash on a terminal."""

    def __init__(self, terminal):
        self.terminal, self.seen = terminal, ""

    def type(self, keys, then):
        """Returns what the screen showed up to the text `then`."""
        os.write(self.terminal, keys.encode())
        while then not in self.seen:
            assert select.select([self.terminal], [], [], 60)[0], self.seen
            self.seen += os.read(self.terminal, 4096).decode()
        before, _, self.seen = self.seen.partition(then)
        return before


@contextmanager
def shell():
    pid, terminal = pty.fork()
    if pid == 0:
        os.execvpe(
            "bash", ["bash", "--norc", "-i"], {**os.environ, "PS1": "outer> ", "HISTFILE": ""}
        )
    try:
        bash = Shell(terminal)
        bash.type("", then="outer> ")
        yield bash
    finally:
        os.close(terminal)
        os.waitpid(pid, 0)


TRACED = f"{shlex.quote(str(HETRACE))} --"
ECHO = "sh -c 'echo re\\ady; while read line; do echo got $line; done'"


@pytest.mark.parametrize("wrapper", ["", "timeout 600"])
def test_ctrl_z_and_fg_work(wrapper):
    with shell() as bash:
        bash.type(f"{TRACED} {wrapper} {ECHO}\n", then="ready")
        bash.type("one\n", then="got one")
        assert "Stopped" in bash.type("\x1a", then="outer> ")
        bash.type("fg\n", then="done'")
        bash.type("two\n", then="got two")
        assert "1 host" in bash.type("\x04", then="outer> ")


def test_ctrl_c_ends_a_loop_of_the_shell_and_the_tally_prints():
    with shell() as bash:
        bash.type(f"for i in 1 2; do {TRACED} {ECHO}; echo next$i; done\n", then="ready")
        shown = bash.type("\x03", then="outer> ")
        assert "next1" not in shown and "1 host" in shown


def test_ctrl_c_reaches_a_program_that_makes_itself_the_leader_of_its_group():
    with shell() as bash:
        bash.type(f"{TRACED} timeout 600 sh -c 'echo re\\ady; sleep 600'\n", then="ready")
        assert "1 host" in bash.type("\x03", then="outer> ")


def test_a_traced_shell_can_suspend_itself_and_gets_the_terminal_back():
    with shell() as bash:
        bash.type(f"PS1='in''ner> ' {TRACED} bash --norc -i\n", then="inner> ")
        assert "Stopped" in bash.type("suspend\n", then="outer> ")
        bash.type("fg\n", then="inner> ")
        bash.type("echo $((6 * 7))\n", then="42")
        bash.type("exit 5\n", then="outer> ")
        bash.type("echo status $?\n", then="status 5")
