"""Builds hetrace and checks it on this machine's NVIDIA GPU. See docs/gpu-check.md."""

import argparse
import importlib
import inspect
import resource
import shutil
import signal
import sys
import time
import traceback
from pathlib import Path

import archive
from commands import Abandoned, TimedOut
from machine import APIS, HERE, ROOT, Machine
from runs import Run

PART_SECONDS = 8 * 60

# Of any limit, this much is kept for ending a command and writing the archive.
CLOSING_SECONDS = 25

# After this many, the rest of a part would most likely use up the others' time in the same way.
MOST_TIMEOUTS = 2
SUMMARY_CHARACTERS = 6000


class Log:
    """Prints, and keeps a copy. `figures` are printed again at the end."""

    def __init__(self, path):
        self.file = path.open("w", buffering=1, errors="replace")
        self.figures = []

    def say(self, text=""):
        self.file.write(text + "\n")
        print(text, flush=True)


class Part:
    """A file in parts/, whose checks are `check_NAME(run)` or `check_NAME(run, api)`."""

    def __init__(self, path):
        module = importlib.import_module(f"parts.{path.stem}")
        self.name, self.title = path.stem, module.__doc__.splitlines()[0]
        self.order = getattr(module, "ORDER", 50)
        functions = vars(module).items()
        self.checks = {name[6:]: f for name, f in functions if name.startswith("check_")}

    def jobs(self, names, apis):
        """The name, function and arguments of each run that the command line asks for."""
        for check, function in self.checks.items():
            name = f"{self.name}.{check}"
            if names and self.name not in names and name not in names:
                continue
            if "api" in inspect.signature(function).parameters:
                yield from ((f"{name}-{api}", function, (api,)) for api in apis)
            else:
                yield name, function, ()


class Session:
    def __init__(self, options):
        self.began = time.monotonic()
        self.deadline = self.began + options.time_limit - CLOSING_SECONDS
        self.machine = Machine(options.build.resolve())
        self.work = self.machine.build / "gpu-check/runs"
        output = (options.output or self.machine.build / "gpu-check").resolve()
        output.mkdir(parents=True, exist_ok=True)
        self.log = Log(output / "gpu-check.log")
        self.archive = output / "gpu-check-failures.tar.gz"
        self.archive.unlink(missing_ok=True)
        shutil.rmtree(self.work, ignore_errors=True)
        self.runs, self.left_out = {}, []
        self.part_seconds = PART_SECONDS - CLOSING_SECONDS

    def attempt(self, name, function, arguments, deadline):
        """Runs one check, whatever becomes of it. Returns whether it ran out of time."""
        self.log.say(f"\n-- {name} ({time.monotonic() - self.began:.0f} s)")
        run = self.runs[name] = Run(name, self.work / name, self.machine, self.log, deadline)
        try:
            function(run, *arguments)
        except Abandoned as error:
            run.fail(str(error))
            return isinstance(error, TimedOut)
        except KeyboardInterrupt:
            run.fail("interrupted")
            raise
        except Exception as error:
            run.fail(f"the check itself failed: {error!r}\n{traceback.format_exc()}")
        finally:
            run.close()
            if not run.failures:
                shutil.rmtree(run.folder, ignore_errors=True)
        return False

    def prepare(self, build):
        def prepare(run):
            self.machine.find_driver(run)
            self.machine.describe(run)
            if build:
                self.machine.build_hetrace(run)
            run.command("version", self.machine.hetrace, "--version")

        self.attempt("build", prepare, (), min(self.deadline, self.began + self.part_seconds))
        self.part_seconds -= time.monotonic() - self.began
        return not self.runs["build"].failures

    def run_part(self, part, jobs):
        deadline, timeouts = min(self.deadline, time.monotonic() + self.part_seconds), 0
        self.log.say(f"\n== {part.name}: {part.title}")
        for name, function, arguments in jobs:
            if timeouts < MOST_TIMEOUTS and time.monotonic() < deadline:
                timeouts += self.attempt(name, function, arguments, deadline)

    def failed(self):
        return [run for run in self.runs.values() if run.failures]

    def keep_failures(self):
        try:
            folders = [run.folder for run in self.failed()]
            self.left_out = archive.pack(folders, self.work, self.archive) if folders else []
        except OSError as error:
            self.log.say(f"cannot write {self.archive}: {error}")

    def summarize(self, plan):
        """Comes last and stays short, since the end of the output may be all that is read."""
        say, failed, missed = self.log.say, self.failed(), []
        say(f"\n== summary, after {time.monotonic() - self.began:.0f} s")
        lines = [f"FAIL  {run.name}: {text}" for run in failed for text in run.failures]
        width = max(SUMMARY_CHARACTERS // max(len(lines), 1), 100)
        for line in lines[: SUMMARY_CHARACTERS // 100]:
            say(line if len(line) <= width else line[: width - 3] + "...")
        for part, jobs in plan:
            runs = [self.runs[name] for name, _, _ in jobs if name in self.runs]
            bad, not_run = sum(len(run.failures) for run in runs), len(jobs) - len(runs)
            missed += [part.name] * bool(not_run)
            verdict = "FAIL" if bad else "SHORT" if not_run else "ok"
            rest = f", {not_run} of {len(jobs)} checks not run" if not_run else ""
            right = sum(run.passed for run in runs)
            say(f"{verdict:6}{part.name}: {right} right, {bad} wrong{rest}")
        for figure in self.log.figures:
            say(f"\n{figure}")
        if missed:
            say(f"\nStill to run: {' '.join(missed)}")
        if failed:
            say(f"\nTraces and logs of the failures: {self.archive}")
        if self.left_out:
            say(f"{len(self.left_out)} did not fit; they are in {self.work}")
        say(f"This output: {self.log.file.name}")
        return bool(failed or missed)


def parse(parts):
    parser = argparse.ArgumentParser(prog="gpu-check", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="PART", help="a part, or PART.CHECK; all if none is named")
    add("--list", action="store_true", help="list the parts and their checks")
    add("--output", type=Path, metavar="DIR", help="for the log and the archive of failures")
    add(
        "--time-limit", type=float, default=float("inf"), metavar="SECONDS", help="of the whole run"
    )
    add("--api", action="append", choices=APIS, help="only these forms of the native programs")
    add("--build", type=Path, default=ROOT / "build-gpu", metavar="DIR", help="the build folder")
    add("--no-build", action="store_true", help="take hetrace as it is in the build folder")
    options = parser.parse_intermixed_args()
    known = {name for p in parts for name in (p.name, *(f"{p.name}.{c}" for c in p.checks))}
    for name in options.names:
        if name not in known:
            parser.error(f"there is no part or check {name}; see --list")
    return options


def main():
    parts = sorted(map(Part, (HERE / "parts").glob("*.py")), key=lambda p: (p.order, p.name))
    options = parse(parts)
    if options.list:
        for part in parts:
            print(f"{part.name:16}{part.title}\n{'':18}{', '.join(part.checks)}")
        return 0

    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))
    apis = list(dict.fromkeys(options.api or APIS))
    plan = [(part, jobs) for part in parts if (jobs := list(part.jobs(options.names, apis)))]
    session, ready, packed = Session(options), False, 0
    try:
        ready = session.prepare(not options.no_build)
        for part, jobs in plan if ready else ():
            session.run_part(part, jobs)

            # Now, in case a later part takes the machine down.
            if len(session.failed()) > packed:
                session.keep_failures()
                packed = len(session.failed())
    except KeyboardInterrupt:
        pass
    if len(session.failed()) > packed:
        session.keep_failures()
    return max(session.summarize(plan), 0 if ready else 2)


if __name__ == "__main__":
    sys.exit(int(main()))
