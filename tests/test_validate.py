"""validate on running programs: wrong ones, their right twins, and ones that others wrote."""

import os
import pty
import re
import sys
from pathlib import Path

import pytest

from harness import BIN, HETRACE, LLVM_OPENMP, MPIRUN, ROOT, hetrace, record, start
from verdicts import Verdict, verdict_on

OPENCL = BIN / "wrong_opencl"
SOURCES = {"handles_openmpi": "mpi", "handles_mpich": "mpi"}

# The program, its scenario, the rule, the comment on the line at fault, and part of the message.
TWINS = [
    ("opencl", "leak", "leak", "made", "(4.00 KiB) is never released"),
    ("opencl", "extra_retain", "leak", "made", "retained more often"),
    ("opencl", "leaked_event", "leak", "", "cl_event"),
    ("opencl", "stale_buffer", "use-after-release", "", "as buffer"),
    ("opencl", "stale_argument", "use-after-release", "run", "as kernel argument 0"),
    ("opencl", "second_release", "double-release", "", "cl_mem"),
    ("opencl", "first_argument", "unset-kernel-arg", "run", "argument 0 unset"),
    ("opencl", "last_argument", "unset-kernel-arg", "run", "argument 1 unset"),
    ("opencl", "long_read", "out-of-bounds", "", "reading 4,001 bytes at offset 96 runs 1 B past"),
    ("opencl", "long_rectangle", "out-of-bounds", "", "208 bytes at offset 3,889 runs 1 B past"),
    ("opencl", "past_sub_buffer", "out-of-bounds", "", "runs 512 B past"),
    ("opencl", "long_shared_copy", "out-of-bounds", "", "901 bytes at offset 100"),
    ("opencl", "other_context", "wrong-context", "", "not of the same context as command_queue"),
    ("opencl", "refused", "failed-call", "", "failed with CL_INVALID_BUFFER_SIZE"),
    ("opencl", "early_free", "release-in-use", "", "before the end of work"),
    ("opencl", "no_wait", "unwaited-read", "", "never waited for"),
    ("ze", "unclosed", "unclosed-command-list", "run", "without being closed"),
    ("ze", "closed", "closed-command-list", "", "must be reset"),
    ("ze", "not_reset", "event-not-reset", "", "signalled again"),
    ("ze", "run_twice", "event-not-reset", "", "signalled again"),
    ("ze", "input_stype", "wrong-stype", "", "should be ZE_STRUCTURE_TYPE_CONTEXT_DESC"),
    ("ze", "output_stype", "wrong-stype", "", "pDeviceProperties->stype is 0"),
    ("ze", "long_copy", "out-of-bounds", "", "65 bytes at offset 64"),
    ("ze", "other_context", "wrong-context", "", "as ptr"),
    ("ze", "freed_before_submission", "use-after-release", "run", "by a command in the list"),
    ("ze", "early_free", "release-in-use", "", "device memory"),
    ("ze", "leak", "leak", "made", "device memory"),
    ("cuda", "long_fill", "out-of-bounds", "", "3,604 bytes at offset 400 runs 4 B past"),
    ("cuda", "second_release", "double-release", "", "CUcontext"),
    ("hip", "stale_stream", "use-after-release", "", "hipStream_t"),
    ("hip", "leak", "leak", "", "hipStream_t"),
    ("hsa", "leak", "leak", "", "hsa_signal_t"),
    ("hsa", "stale_signal", "use-after-release", "", "as signal"),
    ("openmp", "leak", "leak", "", "(256 B)"),
    ("openmp", "long_copy", "out-of-bounds", "", "reading 101 bytes"),
    ("handles_openmpi", "leak", "leak", "", "MPI_Comm"),
    ("handles_openmpi", "second_release", "double-release", "", "MPI_Datatype"),
    ("handles_mpich", "leak", "leak", "", "MPI_Comm 0x84"),
    ("handles_mpich", "second_release", "double-release", "", "MPI_Datatype"),
]


@pytest.fixture(autouse=True)
def runtimes(monkeypatch):
    monkeypatch.setenv("ZE_ENABLE_ALT_DRIVERS", str(BIN / "libze_stand_in.so"))
    monkeypatch.setenv("HETRACE_CUPTI", "off")


def place_of(program, comment):
    path = ROOT / f"tests/validate/{SOURCES.get(program, program)}.c"
    lines = path.read_text().splitlines()
    (line,) = (n for n, text in enumerate(lines, 1) if f"/* {comment} */" in text)
    return path.name, line


def place(finding):
    assert Path(finding["file"]).is_absolute()
    return Path(finding["file"]).name, finding["line"]


def twin(program, *arguments, **keywords):
    launcher = [*MPIRUN[program[len("handles_") :]], "-n", 1] if program in SOURCES else []
    env = {"LD_LIBRARY_PATH": LLVM_OPENMP} if program == "openmp" else None
    return verdict_on(*launcher, BIN / f"wrong_{program}", *arguments, env=env, **keywords)


@pytest.mark.parametrize(("program", "scenario", "rule", "comment", "words"), TWINS)
def test_wrong_program_draws_the_rule_and_its_twin_nothing(program, scenario, rule, comment, words):
    wrong = twin(program, scenario, status=None)
    (finding,) = (f for f in wrong.findings if f["rule"] == rule and words in f["message"])
    assert place(finding) == place_of(program, comment or scenario)
    assert {f["rule"] for f in wrong.errors} <= {rule}

    right = twin(program, scenario, "right")
    assert (right.findings, right.stood_down) == ([], {})


def test_without_device_times_an_early_free_is_a_warning():
    options = ["--no-device", "--mode", "full"]
    wrong = twin("opencl", "early_free", options=options)
    assert wrong.rules == ["release-without-wait"]
    assert wrong.stood_down == {"release-in-use": "--no-device left device times out"}
    assert twin("opencl", "early_free", "right", options=options).findings == []


def test_a_call_that_crashes_is_still_judged():
    verdict = twin("opencl", "crash", status=-11)
    finding = verdict.only("double-release")
    assert place(finding) == place_of("opencl", "crash")
    assert {detail["text"]: (detail["call"], place(detail)) for detail in finding["details"]} == {
        "created by": ("clCreateBuffer", place_of("opencl", "made")),
        "released by": ("clReleaseMemObject", place_of("opencl", "released")),
    }
    assert verdict.rules == ["double-release"] and "crashed" in verdict.stood_down["leak"]


@pytest.mark.parametrize(
    "scenario", ["called_back", "through_another_queue", "kept_alive", "reused_handles"]
)
def test_right_programs_that_look_wrong(scenario):
    verdict = twin("opencl", scenario)
    assert (verdict.findings, verdict.stood_down) == ([], {})


def test_a_program_that_polls_is_judged_in_full_mode_and_not_accused_otherwise():
    default = twin("opencl", "polled")
    assert default.findings == [] and "--mode full" in default.stood_down["unwaited-read"]
    full = twin("opencl", "polled", options=["--mode", "full"])
    assert (full.findings, full.stood_down) == ([], {})


@pytest.mark.parametrize(
    ("program", "scenario", "options", "rule", "reason"),
    [
        ("opencl", "leaked_event", ["--skip", "clReleaseEvent"], "leak", "--only or --skip"),
        ("opencl", "leaked_event", ["--mode", "minimal"], "leak", "--mode"),
        ("opencl", "no_wait", ["--only", "clEnqueue*"], "unwaited-read", "--only or --skip"),
        ("opencl", "early_free", ["--skip", "clFinish"], "release-in-use", "--only or --skip"),
        ("opencl", "stale_argument", ["--mode", "minimal"], "unset-kernel-arg", "--mode"),
        ("opencl", "long_read", ["--no-tracing-from-start"], "out-of-bounds", "stopped"),
        ("ze", "unclosed", ["--mode", "minimal"], "unclosed-command-list", "--mode"),
        ("ze", "not_reset", ["--skip", "*Reset"], "event-not-reset", "--only or --skip"),
    ],
)
def test_rules_stand_down_where_calls_were_left_out(program, scenario, options, rule, reason):
    verdict = twin(program, scenario, "right", options=options)
    assert verdict.findings == [] and reason in verdict.stood_down[rule]


@pytest.mark.parametrize("options", [["--mode", "minimal"], ["--no-tracing-from-start"]])
def test_bookkeeping_is_enough_for_buffers(options):
    assert twin("opencl", "leak", options=options).only("leak")["count"] == 3
    assert twin("opencl", "second_release", options=options, status=None).only("double-release")


@pytest.mark.parametrize("option", ["--ring", "--max-size"])
def test_a_trace_of_bounded_size_draws_nothing_false(option):
    verdict = twin("opencl", "reused_handles", 3000, options=[option, "256K"])
    assert verdict.findings == [] and {"leak", "double-release"} <= set(verdict.stood_down)


def test_text_groups_repeats_and_is_coloured_only_on_a_terminal():
    def on_terminal(**env):
        ours, theirs = pty.openpty()
        with start(HETRACE, "validate", "trace", stdout=theirs, env={"TERM": "xterm", **env}):
            os.close(theirs)
            text = os.read(ours, 4096).decode()
        os.close(ours)
        return text

    record(OPENCL, "leak")
    assert re.fullmatch(
        r"warning: cl_mem 0x\w+ \(4.00 KiB\) is never released \[leak\]\n"
        r"    in clCreateBuffer at \S+/opencl.c:\d+ \(make_buffer\), pid \d+, 3 times\n"
        r"    12.00 KiB in all\n\n0 errors, 1 warning in 9 calls\n",
        hetrace("validate", "trace").stdout,
    )
    assert on_terminal(NO_COLOR="").startswith("\x1b[1;35mwarning:")
    assert on_terminal(NO_COLOR="1").startswith("warning:")


def test_suppressions_go_by_rule_and_place():
    def left(text):
        Path("known, old.txt").write_bytes(text.encode())
        verdict = Verdict("trace", "--suppressions", "known, old.txt")
        assert verdict.document["suppressed"] == 2 - len(verdict.findings)
        return verdict.rules

    record(OPENCL, "long_read")
    line = place_of("opencl", "long_read")[1]
    both, error = ["failed-call", "out-of-bounds"], ["out-of-bounds"]
    assert left("") == left("# nothing\n\n") == left("leak\n") == both
    assert left("failed-call") == left("\ufeff Failed-Call\t# why\r\n\r\n") == error
    for given in ("opencl.c", f"validate/opencl.c:{line}", "long_read", "clEnqueue*", "wrong_o*"):
        assert left(f"failed-call {given}\n") == left(f'failed-call: "{given}"\r') == error
        assert left(f"*\t{given}") == []
    for given in ("pencl.c", f"opencl.c:{line + 1}", f"opencl.c:{line // 10}", "long", "clFinish"):
        assert left(f"* {given}\n") == both

    Path("one").write_text("failed-call\n")
    Path("two").write_text("out-of-bounds\n")
    text = hetrace("validate", "trace", "--suppressions", "one", "--suppressions", "two").stdout
    assert text == "0 errors, 0 warnings in 9 calls; 2 suppressed\n"


def test_a_place_may_be_pasted_and_a_suppression_that_matches_nothing_is_named():
    record(OPENCL, "long_read")
    pasted = hetrace("validate", "trace", status=1).stdout.splitlines()[1]
    line = place_of("opencl", "long_read")[1]
    matching = [
        "./opencl.c",
        f"../tests//validate/./opencl.c:{line}",
        f"opencl.c:{line} (long_read)",
        f"at ./opencl.c:{line} (long_*)",
        pasted,
    ]
    others = ["./pencl.c", "/opencl.c", f"opencl.c:{line} (main)", f"clFinish at opencl.c:{line}"]
    Path("known").write_text("".join(f"[failed-call] {place}\n" for place in matching + others))
    done = hetrace("validate", "trace", "--suppressions", "known", status=1)
    assert done.stdout.endswith("; 1 suppressed\n")
    assert done.stderr.splitlines() == [
        f"hetrace: known:{number}: 'failed-call {place}' matches no finding"
        for number, place in enumerate(others, len(matching) + 1)
    ]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"leak\r\nlaek main.c\r\n", "known:2: there is no rule 'laek'"),
        ("leak\n".encode("utf-16"), "save it as UTF-8"),
        (None, "cannot read known: No such file"),
    ],
)
def test_a_bad_suppression_file_is_refused(content, words):
    if content:
        Path("known").write_bytes(content)
    assert words in hetrace("validate", "trace", "--suppressions", "known", status=2).stderr


PYOPENCL = """
import numpy, pyopencl as cl
queue = cl.CommandQueue(cl.create_some_context(interactive=False))
program = cl.Program(queue.context, "kernel void k(global int *p) { *p += 1; }").build()
for _ in range(20):
    host = numpy.zeros(1024, dtype=numpy.int32)
    buffer = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=host)
    program.k(queue, (1,), None, buffer.get_sub_region(1024, 512)).command_queue.flush()
    cl.enqueue_copy(queue, host, buffer, is_blocking=False).wait()
"""
FFMPEG = (
    "ffmpeg -init_hw_device opencl=o -filter_hw_device o -f lavfi -i testsrc=d=0.2:s=64x64 "
    "-vf format=yuv420p,hwupload,avgblur_opencl,hwdownload,format=yuv420p -f null -"
)


@pytest.mark.parametrize(
    "command",
    [
        ["clinfo"],
        ["clpeak", "--kernel-latency"],
        ["clblast_test_xaxpy", "-q"],
        [sys.executable, "-c", PYOPENCL],
        FFMPEG.split(),
        ["hashcat", "-I"],
    ],
    ids=lambda command: Path(command[0]).name,
)
def test_no_error_in_programs_that_others_wrote(command):
    homes = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME"), Path.cwd())
    verdict = verdict_on(*command, env=homes)
    assert verdict.document["calls"] > 20
    assert set(verdict.rules) <= {"leak", "failed-call"}


@pytest.mark.parametrize("program", ["openmp_gcc", "openmp_clang", "openmp_target"])
def test_nothing_in_right_openmp_programs(program):
    verdict = verdict_on(BIN / program, env={"LD_LIBRARY_PATH": LLVM_OPENMP})
    assert verdict.findings == [] and verdict.document["calls"] > 5


RIGHT_PROGRAMS = {
    "cuda_program": "work graph contexts addresses",
    "hip_program": "work streams graph newer_calls",
    "markers": "amd_libraries",
    "ze_work": "images fences immediate resubmitted never_waiting recycled structs",
    "hsa_work_6": "kernels restart copies polls",
    "opencl_work": "images_and_maps observe reentry wait_for_destructor command_buffer",
}


@pytest.mark.parametrize("program", RIGHT_PROGRAMS)
def test_no_error_in_the_programs_of_other_tests(program):
    for scenario in RIGHT_PROGRAMS[program].split():
        verdict = verdict_on(BIN / program, scenario, 3, 3, env={"HETRACE_HSA_TIMING": 1})
        assert set(verdict.rules) <= {"leak", "failed-call"}, scenario
