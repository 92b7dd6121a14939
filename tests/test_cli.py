"""The command line: errors, formats, and jobs as their launchers describe them."""

import csv
import io
import re
from pathlib import Path

import pytest

from harness import BIN, HETRACE, Trace, hetrace, preloaded, record, run, start

LIFECYCLE = BIN / "lifecycle"
WORK = BIN / "opencl_work"


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("-o trace -- no-such-program", 127, "no-such-program: command not found"),
        ("-o trace -- ./no-interpreter", 127, "interpreter is missing"),
        ("-o trace -- ./plain", 126, "Permission denied"),
        ("-- ./empty", 126, "Is a directory"),
        ("-o /proc/trace -- true", 125, "cannot write /proc/trace"),
        ("-o plain -- true", 125, "cannot write plain: Not a directory"),
        ("--frobnicate -- true", 125, "unknown option '--frobnicate'"),
        ("--mode fast -- true", 125, "unknown mode 'fast'"),
        ("--api opencl,vulkan -- true", 125, "unknown API 'vulkan'"),
        ("--ranks 3-1 -- true", 125, "no list of ranks"),
        ("--force=yes -- true", 125, "takes no value"),
        ("-o -- true", 125, "needs a value"),
        ("--", 125, "no program"),
        ("record -- true", 125, "-o DIR"),
        ("record -o trace true", 125, "put -- before"),
        ("--frobnicate", 2, "unknown option"),
        ("./app", 2, "put -- before"),
        ("tally", 2, "no trace"),
        ("tally empty", 2, "empty is not a trace"),
        ("print missing", 2, "No such file or directory"),
        ("repair empty", 2, "empty is not a trace"),
        ("tally plain", 2, "this is a file"),
        ("tally foreign", 2, "not a trace that hetrace wrote"),
        ("tally empty empty", 2, "unexpected argument"),
        ("tally empty --frobnicate", 2, "unknown option"),
        ("tally empty --format xml", 2, "table, json or csv"),
        ("tally empty --by host", 2, "rank, process, thread, device, range or line"),
        ("tally empty --top -1", 2, "whole number"),
    ],
)
def test_a_mistake_gets_one_line_and_the_contracts_status(arguments, status, cause):
    Path("empty").mkdir()
    Path("plain").touch()
    Path("foreign").mkdir()
    Path("foreign/metadata").write_text('/* CTF 1.8 */ env { tracer_name = "barectf"; };')
    Path("no-interpreter").write_text("#!/no/such/shell\n")
    Path("no-interpreter").chmod(0o755)
    done = hetrace(*arguments.split(), status=status)
    assert (
        done.stdout == "" and re.fullmatch(r"hetrace: .*\n", done.stderr) and cause in done.stderr
    )
    assert not Path("trace").exists()


def test_a_program_with_no_calls_gives_an_empty_tally():
    assert "No calls" in hetrace("-o", "deep/er/trace", "--", "true").stderr
    counts = dict.fromkeys(["processes", "threads", "events", "lost_events"], 0)
    tally = Trace("deep/er/trace").tally()
    assert tally.pop("elapsed_ns") > 0
    assert tally == {
        "schema": 1,
        "hosts": 1,
        **counts,
        "exit": {"status": 0, "signal": None},
        "complete": True,
        "rows": [],
    }


def test_a_trace_is_replaced_only_by_force_and_the_users_files_stay():
    record(LIFECYCLE, "calls", 3)
    Path("trace/notes").mkdir()
    Path("trace/notes/why").write_text("mine")
    assert "--force" in record(LIFECYCLE, "calls", 4, status=125).stderr
    assert "HETRACE_FORCE" in run(LIFECYCLE, "calls", 4, env=preloaded()).stderr
    assert Trace().calls() == {"clSetKernelArg": 3}
    assert record(LIFECYCLE, "calls", 5, options=["--force"]).calls() == {"clSetKernelArg": 5}
    run(LIFECYCLE, "calls", 6, env={**preloaded(), "HETRACE_FORCE": "yes"})
    assert Trace().calls() == {"clSetKernelArg": 6}
    assert Path("trace/notes/why").read_text() == "mine"


def test_variables_stand_for_options_with_or_without_the_launcher():
    variables = {"HETRACE_ONLY": "clEnqueueNDRangeKernel", "HETRACE_NO_DEVICE": "1"}
    hetrace("record", "--", WORK, "kernels", 2, env={**variables, "HETRACE_OUTPUT": "a b:c"})
    run(WORK, "kernels", 2, env={**variables, **preloaded("")})
    for path in ("a b:c", *Path().glob("hetrace-*")):
        assert [row["name"] for row in Trace(path).tally()["rows"]] == ["clEnqueueNDRangeKernel"]
    assert len(list(Path().iterdir())) == 2


def test_a_bad_variable_with_no_launcher_warns_once_and_the_program_runs():
    done = run("sh", "-c", "/bin/echo a; /bin/echo b", env={**preloaded(), "HETRACE_MODE": "fast"})
    assert done.stdout == "a\nb\n" and done.stderr.count("unknown mode") == 1


def test_a_trace_is_private_to_its_owner():
    trace = record(LIFECYCLE, "calls", 1)
    assert not any(p.stat().st_mode & 0o077 for p in (trace.path, *trace.path.rglob("*")))


def test_csv_and_json_hold_the_same_rows_and_options_narrow_them():
    trace = record(WORK, "kernels", 3)
    rows = trace.tally("--by", "thread")["rows"]
    text = hetrace("tally", "--format", "CSV", "trace", "--by=thread").stdout
    expected = [
        {key: "" if value is None else str(value) for key, value in r.items()} for r in rows
    ]
    assert list(csv.DictReader(io.StringIO(text))) == expected

    everything = trace.tally()["rows"]
    largest = [
        [r for r in everything if r["section"] == s][:2] for s in ("host", "device", "memory")
    ]
    assert trace.tally("--top", 2)["rows"] == [row for rows in largest for row in rows]
    assert trace.tally("--api", "mpi")["rows"] == []
    assert trace.tally("--api", "MPI, OpenCL")["rows"] == everything
    assert "unknown API" in hetrace("tally", "trace", "--api", "opnecl", status=2).stderr


def test_the_tally_adds_up_what_print_lists():
    trace = record(WORK, "kernels", 50)
    times = [e["time_ns"] for e in trace.events("clEnqueueNDRangeKernel")]
    spans = [end - begin for begin, end in zip(times[::2], times[1::2])]
    row = trace.rows()["clEnqueueNDRangeKernel"]
    assert abs(row["total_ns"] - sum(spans)) <= 50 and row["self_ns"] == row["total_ns"]
    assert abs(row["min_ns"] - min(spans)) <= 1 and abs(row["max_ns"] - max(spans)) <= 1
    assert trace.tally()["events"] == len(trace.events())


@pytest.mark.parametrize("width", [50, 80, 100])
def test_the_table_fits_the_terminal(width):
    record(WORK, "kernels", 3)
    lines = hetrace("tally", "trace", env={"COLUMNS": width}).stdout.splitlines()
    assert max(map(len, lines)) <= width
    assert sum("Calls" in line for line in lines) == 3


def test_print_takes_a_window_of_time():
    trace = record(LIFECYCLE, "calls", 50)
    times = [event["time_ns"] for event in trace.events()]
    window = trace.events(options=["--from", times[20], "--to", times[60]])
    assert [e["time_ns"] for e in window] == [t for t in times if times[20] <= t <= times[60]]

    lines = hetrace("print", "trace").stdout.splitlines()
    seconds = lines[30].split()[0]
    for spelled in (seconds, f"{seconds}s", f"{int(seconds.replace('.', ''))} NS"):
        assert hetrace("print", "trace", "--from", spelled).stdout.split()[0] == seconds
    assert "1.5s" in hetrace("print", "trace", "--to", "soon", status=2).stderr
    assert "later" in hetrace("print", "trace", "--from=2s", "--to=1ms", status=2).stderr


def test_text_stays_text():
    name = b'="a",b;\n\x1b[31m</script>\\ \xff \xc3\xa9\xe2\x80\xae'
    trace = record(BIN / "arguments", "strings", name)
    assert trace.fields("clCreateKernel")[0]["kernel_name"] == name.decode(errors="replace")
    assert trace.fields("clCreateProgramWithSource")[0]["strings"] == ["first", "second"]
    text = hetrace("print", "trace").stdout
    assert r'kernel_name="=\"a\",b;\n\x1b[31m</script>\\ \xff é\u202e"' in text
    assert "flags=CL_MEM_READ_ONLY|CL_MEM_HOST_NO_ACCESS|0x4000000000000" in text
    assert "properties=[CL_QUEUE_SIZE, 0x1093, 0]" in text
    assert "errcode_ret=CL_INVALID_PROGRAM" in text


def test_a_full_disk_is_an_error_and_a_closed_pipe_is_not():
    record(LIFECYCLE, "calls", 5000)
    assert (
        "No space left" in run("sh", "-c", '"$0" tally trace >/dev/full', HETRACE, status=2).stderr
    )
    assert run("sh", "-c", '"$0" print trace | head -1', HETRACE).stderr == ""


def test_reading_takes_the_same_memory_at_ten_times_the_events():
    def peak_kib(command, calls):
        hetrace("record", "-o", "big", "--force", "--", LIFECYCLE, "calls", calls)
        script = '/usr/bin/time -f %M "$0" "$1" big >/dev/null'
        return int(run("sh", "-c", script, HETRACE, command).stderr)

    for command in ("tally", "print"):
        assert peak_kib(command, 3000000) < peak_kib(command, 300000) + 1024
    assert len(list(Trace("big").host.glob("stream-*"))) == 1
    hetrace("record", "-o", "big", "--force", "--", "true")


def test_a_stream_of_several_segments_reads_as_one():
    trace = record(LIFECYCLE, "calls", 1500000).assert_whole()
    assert len(list(trace.host.glob("stream-*"))) == 2
    assert trace.calls() == {"clSetKernelArg": 1500000}
    counted = run("babeltrace2", "trace", "-c", "sink.utils.counter", "-p", "step=+0").stdout
    assert f"{trace.tally()['events']} Event messages" in counted
    record("true", options=["--force"])


@pytest.mark.parametrize("output", [["-o", "trace"], []])
def test_a_slurm_step_on_two_hosts_gives_one_tally(output):
    def task(rank):
        variables = {"SLURM_JOB_ID": 77, "SLURM_STEP_ID": 0, "SLURM_STEP_NUM_TASKS": 4}
        variables.update(SLURM_STEP_NUM_NODES=2, SLURM_PROCID=rank)
        on_host = ["unshare", "--uts", "sh", "-c", f'hostname node{rank // 2}; exec "$@"', "sh"]
        return start(
            *on_host, HETRACE, *output, "--", LIFECYCLE, "wait_for_input", rank, env=variables
        )

    tasks = [task(rank) for rank in range(4)]
    for process in tasks:
        process.stdout.readline()
    for process in tasks:
        process.stdin.close()
    text = "".join(process.stderr.read() for process in tasks)
    assert [process.wait() for process in tasks] == [0] * 4
    assert re.findall(r"^\d+ hosts?, \d+ process", text, re.MULTILINE) == ["2 hosts, 4 process"]
    assert [path.name for path in Path().iterdir()] == output[1:]
    if output:
        rows = Trace().assert_whole().tally("--by", "rank")["rows"]
        assert [(row["rank"], row["calls"]) for row in rows] == [(0, 1), (1, 2), (2, 3), (3, 4)]


def test_a_rank_that_comes_again_is_of_another_run():
    def job(calls, **more):
        variables = {"TORCHELASTIC_RUN_ID": "none", "WORLD_SIZE": 2, **preloaded(), **more}
        ranks = (run(LIFECYCLE, "calls", calls, env={**variables, "RANK": rank}) for rank in (0, 1))
        return "".join(done.stderr for done in ranks)

    assert job(3) == ""
    assert job(4).count("another run's trace") == 2
    assert Trace().calls() == {"clSetKernelArg": 6}
    assert job(5, HETRACE_FORCE=1) == ""
    assert Trace().assert_whole().calls() == {"clSetKernelArg": 10}


def test_doctor_finds_the_runtimes():
    report = hetrace("doctor").stdout
    for library in ("libOpenCL", "libmpi.so", "libmpich", "libgomp", "libomp"):
        assert re.search(f"runtime +/.*/{library}", report)
