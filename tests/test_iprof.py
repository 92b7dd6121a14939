"""THAPI's launcher, control program and libraries, as its users' scripts and sources use them."""

import json
from pathlib import Path

import pytest

from harness import BIN, BUILD, MPIRUN, Trace, run

IPROF = BUILD / "compat/bin/iprof"
CTL = BUILD / "compat/bin/thapi-ctl"
PINGS = (BIN / "rpd_user", "calls")


@pytest.fixture(autouse=True)
def home(workplace, monkeypatch):
    monkeypatch.setenv("THAPI_HOME", str(Path.cwd()))


def iprof(*arguments, **options):
    return run(IPROF, *arguments, **options)


def traces():
    return sorted(Path().glob("thapi-traces/*"))


def counts(done, section="host"):
    rows = json.loads(done.stdout[done.stdout.index("{") :])["rows"]
    return {row["name"]: row["calls"] for row in rows if row["section"] == section}


def test_a_tally_goes_to_stdout_and_the_trace_is_kept_for_a_replay():
    first = iprof(*PINGS, 1)
    second = iprof("--", "sh", "-c", f"{PINGS[0]} calls 2; echo mine; exit 3", status=3)
    assert "clSetKernelArg" in first.stdout and second.stdout.startswith("mine\n1 host")
    old, new = traces()
    assert second.stderr == f"hetrace: the trace is in {new.resolve()}\n"
    assert counts(iprof("-j", "-r")) == {"clSetKernelArg": 2}
    assert counts(iprof("--replay", old, "--json")) == {"clSetKernelArg": 1}
    assert iprof("-t", "-r", old).stdout.count("opencl:clSetKernelArg") == 2
    assert "thread " in iprof("-er").stdout


def test_recording_options_are_honoured():
    done = iprof("-m", "minimal", "--no-profile", "-s", "-j", "--trace-output", "t", BIN / "saxpy")
    assert counts(done)["clEnqueueNDRangeKernel"] == 100 and "clSetKernelArg" not in counts(done)
    assert counts(done, "device") == {} and Trace("t").events("counter")
    assert counts(iprof("-j", "-b", "mpi:3,omp", *PINGS, 1)) == {}
    assert counts(iprof("-j", "--backends=cl:1,cuda,itt", *PINGS, 1)) == {"clSetKernelArg": 1}

    again = iprof("--trace-output", "t", "touch", "ran", status=125)
    assert "another run" in again.stderr and not again.stdout and not Path("ran").exists()


def test_where_the_analysis_goes():
    assert iprof("--no-analysis", *PINGS, 1).stdout == ""
    assert iprof("--analysis-output", "tally.txt", "--", "echo", "mine").stdout == "mine\n"
    assert "0 events" in Path("tally.txt").read_text()
    assert iprof("-l", "--", *PINGS, 1).stdout == ""
    iprof("-r", "-l", "named.out")
    assert b"clSetKernelArg" in Path("out.pftrace").read_bytes()
    assert b"clSetKernelArg" in Path("named.out").read_bytes()


@pytest.mark.parametrize("mpi", MPIRUN)
def test_a_job_has_one_trace_and_one_tally(mpi):
    done = run(*MPIRUN[mpi], "-n", 3, IPROF, "-jk", "--traced-ranks", "0,2", "--", *PINGS, 5)
    assert counts(done) == {"clSetKernelArg": 10}
    assert done.stderr.count("cannot be honoured") == 1
    (trace,) = traces()
    assert trace.match("thapi--20*s")


@pytest.mark.parametrize(
    "flag",
    ["-k", "--max-name-size=20", "--archive", "--metadata", "--debug", "--debug 0", "-b cl,cxi"],
)
def test_a_flag_that_cannot_be_honoured_says_so(flag):
    done = iprof("-j", "--traced-ranks", "-1", *flag.split(), *PINGS, 1)
    assert "cannot be honoured" in done.stderr and counts(done) == {"clSetKernelArg": 1}


@pytest.mark.parametrize(
    "arguments, cause, status",
    [
        ("", "Usage: iprof", 125),
        ("-j", "no program", 125),
        ("true -x", "no option '-x'", 125),
        ("--what true", "no option '--what'", 125),
        ("true -m", "-m needs a value", 125),
        ("-m some true", "'some'", 125),
        ("-b vulkan true", "vulkan", 125),
        ("no-such-program", "not found", 127),
        ("-r", "no trace in", 2),
    ],
)
def test_bad_usage_names_its_cause_and_leaves_no_trace(arguments, cause, status):
    assert cause in iprof(*arguments.split(), status=status).stderr
    assert not traces()


@pytest.mark.parametrize(
    "program, scenario, flags, traced",
    [
        ("thapi_ctl_user", "control", [], 1 + 2),
        ("thapi_ctl_user", "control", ["--no-tracing-from-start"], 2),
        ("thapi_ctl_user", "toggle", [], 1 + 2),
        ("thapi_toggle_user", "toggle", [], 2),
    ],
)
def test_a_program_switches_its_tracing_and_runs_untraced_too(program, scenario, flags, traced):
    assert run(BIN / program, scenario).stderr == ""
    assert counts(iprof("-j", *flags, BIN / program, scenario)) == {"clSetKernelArg": traced}


def test_a_script_switches_its_job_with_thapi_ctl():
    ping = f"{PINGS[0]} calls"
    script = f"{CTL} init; {ping} 1; {CTL} start; {ping} 2; {CTL} stop; {ping} 4"
    assert run("sh", "-ec", script).stderr == ""
    done = iprof("-j", "--no-tracing-from-start", "--", "sh", "-ec", script)
    assert counts(done) == {"clSetKernelArg": 2}
    assert "usage" in run(CTL, "pause", status=2).stderr
