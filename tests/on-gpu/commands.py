"""Running commands within a deadline, with their output in files, and leaving none behind."""

import json
import os
import shlex
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path


class Abandoned(Exception):
    """A check cannot go on. The text says why."""


class TimedOut(Abandoned):
    pass


def text_of(path):
    return path.read_text(errors="replace")


def last_lines(text, count=25):
    return "\n".join(line[:400] for line in text.splitlines()[-count:])


def wait_until(condition, seconds):
    deadline = time.monotonic() + seconds
    while not (met := condition()) and time.monotonic() < deadline:
        time.sleep(0.02)
    return met


class Command:
    """Starts in a session of its own. Files take its output, since a daemon would hold a pipe."""

    def __init__(self, words, stem, env, seconds):
        self.words = [str(word) for word in words]
        self.seconds, self.deadline = seconds, time.monotonic() + seconds
        self.out, self.err = Path(f"{stem}.out"), Path(f"{stem}.err")
        settings = [f"{name}={value}" for name, value in env.items()]
        self.line = shlex.join(settings + self.words)
        Path(f"{stem}.command").write_text(self.line + "\n")
        with self.out.open("w") as out, self.err.open("w") as err:
            try:
                self.process = subprocess.Popen(
                    self.words,
                    cwd=stem.parent,
                    env={**os.environ, **{name: str(value) for name, value in env.items()}},
                    stdin=subprocess.DEVNULL,
                    stdout=out,
                    stderr=err,
                    start_new_session=True,
                )
            except OSError as error:
                raise Abandoned(f"cannot run {self.words[0]}: {error.strerror}") from None

    @property
    def status(self):
        return self.process.poll()

    def members(self):
        """The folders in /proc of the live processes in the command's session."""
        found = []
        for path in Path("/proc").glob("[0-9]*"):
            with suppress(OSError, ValueError):
                state, _, _, session = text_of(path / "stat").rpartition(")")[2].split()[:4]
                if int(session) == self.process.pid and state != "Z":
                    found.append(path)
        return found

    def threads(self):
        lines = []
        for member in self.members():
            with suppress(OSError):
                for task in (member / "task").iterdir():
                    name, _, rest = text_of(task / "stat").rpartition(")")
                    place = text_of(task / "wchan") if (task / "wchan").exists() else ""
                    lines.append(f"{member.name}/{name}) {rest.split()[0]} {place}")
        return "\n".join(lines[:40])

    def end(self):
        """Kills what is left of the session. A process that is stuck in the driver is given up."""
        for member in self.members():
            with suppress(OSError):
                os.kill(int(member.name), signal.SIGKILL)
        wait_until(lambda: self.status is not None and not self.members(), 5)

    def finish(self, status=0):
        """Waits for the end. A `status` of None accepts any."""
        try:
            self.process.wait(max(self.deadline - time.monotonic(), 0))
            wait_until(lambda: not self.members(), 3)
        except subprocess.TimeoutExpired:
            threads = self.threads()
            raise TimedOut(self.describe(f"no end in {self.seconds:.0f} s", threads)) from None
        finally:
            self.end()
        if status not in (None, self.status):
            raise Abandoned(self.describe(f"status {self.status}, not {status}"))
        return self

    def describe(self, problem, more=""):
        error = last_lines(text_of(self.err))
        headline = f"{self.out.stem}: {problem}" + (f": {last_lines(error, 1)}" if error else "")
        pieces = (headline, f"$ {self.line}", last_lines(text_of(self.out), 10), error, more)
        return "\n".join(filter(None, pieces))

    def report(self):
        """The JSON object that a program prints. Its libraries may print around it."""
        for line in reversed(text_of(self.out).splitlines()):
            with suppress(ValueError):
                report = json.JSONDecoder().raw_decode(line, line.index('{"'))[0]
                if "result" in report:
                    return report
        raise Abandoned(self.describe("it printed no result"))
