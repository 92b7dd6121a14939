"""Go, the JVM, Rust, Node, sanitizers, valgrind and fibers own signals and stacks too."""

import re
import signal
from pathlib import Path

import pytest

from harness import BIN, HETRACE, Trace, preloaded, record, record_unnoticed, run

JAVA = ["java", "-XX:+UseSerialGC", "-XX:-CreateCoredumpOnCrash", "-cp", BIN]
CHAINING = {"LD_PRELOAD": "/usr/lib/jvm/default-java/lib/libjsig.so"}
MEMCHECK = ["valgrind", "-q", "--error-exitcode=9", "--leak-check=full"]


def both(*command, **keywords):
    """Runs a program that may fail, untraced and traced. It must end in the same way."""
    alone = run(*command, status=None, **keywords)
    return alone, record(*command, status=alone.returncode, **keywords)


@pytest.mark.parametrize("program", ["go_dynamic", "go_raw"])
def test_go_is_preempted_and_recovers_from_a_fault(program):
    assert "nil pointer" in record_unnoticed(BIN / program, "return").stdout


@pytest.mark.parametrize("program", ["go_dynamic", "go_raw"])
@pytest.mark.parametrize("traceback", ["single", "crash"])
def test_go_reports_a_fatal_signal_itself(program, traceback):
    alone, trace = both(BIN / program, "abort", env={"GOTRACEBACK": traceback})
    assert alone.stderr.startswith("SIGABRT: abort") and trace.stderr.startswith("SIGABRT: abort")


def test_go_keeps_the_stack_that_it_finds_after_a_constructors_call():
    # cgo compiles the constructor twice, since the file exports a function.
    assert record_unnoticed(BIN / "go_cgo").calls() == {"clFlush": 3}


def test_go_runs_as_a_library_that_another_thread_has_loaded():
    trace = record_unnoticed(BIN / "signal_stacks", "hosts_go", BIN / "libgo_shared.so")
    assert trace.stdout.count("nil pointer") == 2 and trace.calls()["clFlush"] == 4


@pytest.mark.parametrize("scenario", ["before_a_call", "after_a_call"])
def test_a_raw_system_call_finds_no_stack_of_ours(scenario):
    assert "stack 1" not in record_unnoticed(BIN / "signal_stacks", scenario).stdout


def test_a_fiber_may_leave_its_fault_handler_and_come_back():
    assert record_unnoticed(BIN / "signal_stacks", "fiber_faults").stdout == "1\n"


@pytest.mark.parametrize("env", [{}, CHAINING], ids=["plain", "libjsig"])
def test_the_jvm_handles_its_faults_and_finds_its_handlers_unchanged(env):
    trace = record_unnoticed(*JAVA, "-Xcheck:jni", "Faults", env=env)
    assert trace.stdout.endswith("200 null pointers and an overflow\n")


@pytest.mark.parametrize("env", [{}, CHAINING], ids=["plain", "libjsig"])
def test_the_jvm_writes_its_own_report_of_a_crash(env):
    for done in both(*JAVA, "Faults", "crash", env=env):
        assert "A fatal error has been detected by the Java Runtime" in done.stdout


@pytest.mark.parametrize("thread", ["main", "other"])
def test_rust_reports_a_stack_overflow_itself(thread):
    alone, trace = both(BIN / "rust_faults", thread)
    assert alone.returncode == -signal.SIGABRT and "has overflowed its stack" in alone.stderr
    assert trace.stderr.startswith(alone.stderr) and trace.calls() == {"clFlush": 1}


def test_node_turns_a_fault_in_webassembly_into_an_exception():
    # A module with one page of memory, whose start function loads from the address -1.
    module = "0061736d010000000104016000000302010005030100010801000a0a010800417f2802001a0b"
    script = f"""try {{
        new WebAssembly.Instance(new WebAssembly.Module(Buffer.from('{module}', 'hex')))
    }} catch (error) {{ console.log(error.message) }}"""
    assert "out of bounds" in record_unnoticed("node", "-e", script).stdout


SANITIZED = """
#include <stdlib.h>
int clFlush(void *), puts(const char *);
const char *__asan_default_options(void) { return "exitcode=7"; }
int main(int argc, char **argv)
{
    volatile char *memory = malloc(1);

    clFlush(0);
    memory[argc - 1] = 1;
    free((void *)memory);
    return puts("clean") < 0;
}
"""


def sanitized(*compiler):
    Path("app.c").write_text(SANITIZED)
    run(*compiler, "app.c", "-o", "app", "-lOpenCL")
    return "./app"


@pytest.mark.parametrize(
    "compiler", ["gcc", "gcc -static-libasan", "clang-19", "clang-19 -shared-libasan"]
)
def test_address_sanitizer_keeps_the_programs_options_in_a_child_too(compiler):
    runtimes = run("clang-19", "-print-resource-dir").stdout.strip() + "/lib/linux"
    app = sanitized(*compiler.split(), "-fsanitize=address", f"-Wl,-rpath,{runtimes}")
    trace = record_unnoticed("sh", "-c", f"{app} && env -i {app}")
    assert (trace.stdout, trace.calls()) == ("clean\n" * 2, {"clFlush": 2})
    for status, options in [(7, "symbolize=0"), (8, "symbolize=0:exitcode=8")]:
        failed = record(app, 1, status=status, env={"ASAN_OPTIONS": options}, output=str(status))
        assert "heap-buffer-overflow" in failed.stderr


def test_address_sanitizer_may_be_preloaded_and_still_minds_other_libraries_before_it():
    runtime = run("gcc", "-print-file-name=libasan.so").stdout.strip()
    trace = record_unnoticed("env", f"LD_PRELOAD={runtime}", sanitized("gcc"))
    assert trace.calls() == {"clFlush": 1}

    command = ("env", f"LD_PRELOAD={BIN}/libinterposer.so", sanitized("gcc", "-fsanitize=address"))
    run(*command, status=7)
    assert "does not come first" in record(*command, status=7, output="other").stderr


@pytest.mark.parametrize(
    ("compiler", "sanitizer"),
    [
        *(("gcc", name) for name in ("thread", "leak", "undefined")),
        *(("clang-19", name) for name in ("thread", "memory")),
    ],
)
def test_other_sanitizers_find_nothing(compiler, sanitizer):
    trace = record_unnoticed("setarch", "-R", sanitized(compiler, f"-fsanitize={sanitizer}"))
    assert (trace.stdout, trace.calls()) == ("clean\n", {"clFlush": 1})


@pytest.mark.parametrize("order", ["inside", "outside"])
def test_memcheck_is_silent_with_valgrind_inside_hetrace_or_outside(order):
    program = [BIN / "lifecycle", "calls", 3]
    if order == "inside":
        assert record(*MEMCHECK, *program).stderr == ""
    else:
        command = [HETRACE, "record", "-o", "trace", "--", *program]
        assert run(*MEMCHECK, "--trace-children=yes", *command).stderr == ""
    assert Trace().calls() == {"clSetKernelArg": 3}


def test_memcheck_says_the_same_of_a_faulty_program():
    def errors(text):
        return re.findall(r"(?m)^==\d+== (\S.*)", text)

    alone, trace = both(*MEMCHECK, sanitized("gcc"), 1)
    assert errors(trace.stderr) == errors(alone.stderr) == ["Invalid write of size 1"]


def test_memcheck_does_not_mind_that_arguments_which_were_never_set_are_recorded():
    Path("app.c").write_text("""
    int clSetKernelArg(void *, unsigned, unsigned long, void *);
    int main(void)
    {
        long padding;

        for (int i = 0; i < 30000; i++)
            clSetKernelArg(0, 0, sizeof padding, &padding);
    }""")
    run("gcc", "app.c", "-o", "app", "-lOpenCL")
    assert run(*MEMCHECK, "./app", env=preloaded()).stderr == ""
    assert Trace().calls() == {"clSetKernelArg": 30000}
