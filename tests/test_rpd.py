"""RPD's database as a format: `export -o X.rpd`, and reading such a file as a trace."""

import json
import os
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from harness import BIN, Trace, hetrace, record
from made import make_trace
from rpd import assert_sound, calls, query

PING = "= opencl:clFinish command_queue=1 -> result=0"


def export(trace, file="out.rpd", **options):
    return hetrace("export", trace.path, "-o", file, **options)


def execute(file, script):
    with closing(sqlite3.connect(file)) as database:
        database.executescript(script)


def summary(trace, section):
    keys = (
        ("api", "calls", "failed", "bytes") if section == "device" else ("api", "calls", "failed")
    )
    return {name: [row[key] for key in keys] for name, row in trace.rows(section).items()}


def test_a_real_run_is_exported_on_the_monotonic_clock_and_reads_back():
    before = time.monotonic_ns()
    trace = record(BIN / "saxpy")
    after = time.monotonic_ns()
    assert export(trace).stderr == ""
    assert_sound("out.rpd")
    assert calls("out.rpd") == trace.calls()
    for table in ("api", "op"):
        ((first, last),) = query("out.rpd", f"SELECT min(start), max(end) FROM {table}")
        assert before < first < last < after

    top = query("out.rpd", "SELECT Name, TotalCalls, TotalDuration_us FROM top")
    device = trace.rows("device")
    assert set(top) == {(name, r["calls"], r["total_ns"] // 1000) for name, r in device.items()}
    kernels = query("out.rpd", "SELECT kernelName, gridX, gridY, count(*) FROM kernel GROUP BY 1")
    assert kernels == [("saxpy", 1 << 20, 1, 100)]
    assert query("out.rpd", "SELECT apiName, size, kind, sync FROM copyop")[-1] == (
        "clEnqueueReadBuffer",
        4 << 20,
        2,
        1,
    )

    back = Trace("out.rpd").assert_whole()
    assert summary(back, "host") == summary(trace, "host")
    assert summary(back, "device") == summary(trace, "device")
    assert back.column("total_ns", "device") == trace.column("total_ns", "device")
    launches = {e["correlation_id"] for e in back.events("clEnqueueNDRangeKernel", "entry")}
    work = {e["correlation_id"] for e in back.events(kind="device")}
    assert len(launches) == 100 and launches < work


def test_work_reads_back_in_the_innermost_range_of_its_launch():
    def launch(name):
        work = f"hip:kernel name={name} begin_ns=1 end_ns=2 correlation_id=${name}"
        return f"> hip:hipLaunchKernel ${name}\n<\n{work}"

    outer, inner = "> marker:range name=step", "> marker:range name=upload"
    lines = [launch("a"), outer, launch("b"), inner, "= marker:mark name=here", launch("c"), "<"]
    lines += [launch("d"), "<", launch("e"), "> marker:range name=open", launch("f")]
    export(make_trace("\n".join([*lines, "thread 7", launch("g")])))
    rows = Trace("out.rpd").tally("--by", "range")["rows"]
    ranges = {row["name"]: row["range"] for row in rows if row["section"] == "device"}
    assert ranges == {"b": "step", "c": "upload", "d": "step", "f": "open", **dict.fromkeys("aeg")}


def test_every_view_has_the_columns_that_queries_name():
    export(make_trace(PING))
    call = "start end domain category apiName args"
    work = "gpuId queueId sequenceId start end"
    copied = "stream size width height kind dst src dstDevice srcDevice sync pinned"
    views = {
        "api": f"id pid tid {call}",
        "napi": f"id node pid tid {call}",
        "op": f"id {work} description opType",
        "nop": f"id node {work} description opType",
        "busy": "gpuId GpuTime WallTime Busy",
        "top": "Name TotalCalls TotalDuration_us Ave_us Percentage",
        "kernel": f"id {work} duration stream gridX gridY gridZ workgroupX workgroupY workgroupZ"
        " groupSegmentSize privateSegmentSize kernelName",
        "copy": f"id pid tid start end apiName {copied}",
        "copyop": f"id {work} duration {copied} apiName",
        "stackframe": "id string depth string:1",
    }
    for view, columns in views.items():
        assert [row[1] for row in query("out.rpd", f"PRAGMA table_info({view})")] == columns.split()


def test_markers_failures_bookkeeping_and_calls_that_never_return():
    trace = make_trace("""
        100 > marker:range name="step" domain="train"
        = marker:mark name="here" ->
        = opencl:clFinish command_queue=1 -> result=CL_INVALID_VALUE
        = opencl:clCreateKernel ! -> result=1
        200 <
        500 marker:range_end name="load" id=1 duration_ns=350
        600 > opencl:clWaitForEvents
        thread 7
        900 > opencl:clFlush
        950 < result=0
    """)
    export(trace)
    rows = query("out.rpd", "SELECT apiName, category, end - start, args FROM api ORDER BY start")
    assert [row[:3] for row in rows] == [
        ("UserMarker", "train", 100), ("UserMarker", "", 0), ("clFinish", "failed", 10),
        ("UserMarker", "", 350), ("clWaitForEvents", "unfinished", 350), ("clFlush", "", 50),
    ]  # fmt: skip
    assert [row[3] for row in rows[:4]] == [
        "step", "here", "command_queue=0x1 result=CL_INVALID_VALUE", "load",
    ]  # fmt: skip
    back = Trace("out.rpd")
    assert summary(back, "host") == summary(trace, "host")
    assert back.rows()["clWaitForEvents"]["unfinished"] == 1


def test_a_graph_is_linked_to_all_its_kernels_and_hosts_are_nodes():
    launch = """
        = hip:hipGraphLaunch $graph{0} -> result=0
        hip:kernel name="a" begin_ns=5 end_ns=6 correlation_id=$graph{0} device=1
        hip:kernel name="_Z1bv" begin_ns=6 end_ns=9 correlation_id=$graph{0} device=1
        hip:kernel name="stray" begin_ns=9 end_ns=11 device=1
    """
    export(make_trace("".join(f"host {host}\nprocess 5{launch.format(host)}" for host in "ab")))
    assert query("out.rpd", "SELECT node, pid FROM napi ORDER BY 1") == [(0, 5), (1, 5)]
    assert query("out.rpd", "SELECT DISTINCT node, gpuId FROM nop ORDER BY 1") == [(0, 1), (1, 1)]
    assert query("out.rpd", "SELECT count(*) FROM rocpd_api_ops GROUP BY api_id") == [(2,), (2,)]
    assert query("out.rpd", "SELECT * FROM kernel") == []
    back = Trace("out.rpd")
    assert back.calls("device") == {"a": 2, "b()": 2, "stray": 2}
    assert (back.tally()["hosts"], back.tally()["processes"]) >= (2, 2)


def test_text_stays_text_and_arguments_survive_being_pasted_into_json():
    name = b"'); DROP TABLE rocpd_api; --\xff"
    source = b'printf("\x1b\\x\\n");\n' + "é".encode() * 50_000
    items = ",".join
    export(
        make_trace(f"""
            = marker:mark name=[{items(map(str, name))}] ->
            = opencl:clBuildProgram options=[{items(map(str, source))}] -> result=0
        """)
    )
    (mark,), (arguments,) = query("out.rpd", "SELECT args FROM api ORDER BY start")
    assert mark == name.decode(errors="replace")
    assert len(arguments.encode()) <= 4096 and arguments.endswith("é...")
    assert "printf('\\x1b\\x\\n');\n" in json.loads('"' + arguments.replace('"', "") + '"')


def test_counters_become_stretches_and_losses_are_remembered():
    sample = '{} hetrace:counter source="nvml:2" name="power_milliwatts" value={}\n'.format
    trace = make_trace(
        sample(100, 1500) + sample(200, 1500) + sample(300, 90000) + f"lose 3\n{PING}"
    )
    assert "3 events" in export(trace).stderr
    monitor = "SELECT deviceType, deviceId, monitorType, end - start, value FROM rocpd_monitor"
    assert query("out.rpd", monitor) == [
        ("gpu", 2, "power", 200, "1.500"),
        ("gpu", 2, "power", 0, "90.000"),
    ]
    back = Trace("out.rpd")
    assert [fields["value"] for fields in back.fields("counter", "instant")] == [1500, 90000]
    assert (back.tally()["complete"], back.tally()["lost_events"]) == (False, 3)


def test_an_export_appends_above_the_ids_of_writers_that_count_no_session():
    trace = make_trace(PING)
    export(trace, "file:a.rpd")
    execute("./file:a.rpd", "DELETE FROM rocpd_metadata WHERE tag = 'session_count'")
    assert "added to them" in export(trace, "file:a.rpd").stderr
    assert query("./file:a.rpd", "SELECT id FROM api") == [(1,), (2**32 + 1,)]
    assert query("./file:a.rpd", "SELECT string FROM rocpd_string WHERE id = 1") == [("",)]
    assert Trace("file:a.rpd").tally()["processes"] == 2


def test_an_export_that_fails_adds_nothing():
    trace = make_trace(f"{PING}\n" * 100 + "opencl:kernel name=k begin_ns=1 end_ns=2")
    export(make_trace(PING, "small"))
    execute(
        "out.rpd", "CREATE TRIGGER t BEFORE INSERT ON rocpd_op BEGIN SELECT raise(FAIL, 'no'); END"
    )
    before = Path("out.rpd").read_bytes()
    assert "cannot use out.rpd: no" in export(trace, status=2).stderr
    assert Path("out.rpd").read_bytes() == before


SCHEMA_2 = """
    CREATE TABLE rocpd_metadata (id integer PRIMARY KEY, tag, value);
    CREATE TABLE rocpd_string (id integer PRIMARY KEY, string);
    CREATE TABLE rocpd_api (id integer PRIMARY KEY, pid, tid, start, end, apiName_id, args_id);
    CREATE TABLE rocpd_op (id integer PRIMARY KEY, gpuId, queueId, sequenceId, completionSignal,
        start, end, description_id, opType_id);
    CREATE TABLE rocpd_api_ops (id integer PRIMARY KEY, api_id, op_id);
    CREATE TABLE rocpd_copyapi (api_ptr_id integer PRIMARY KEY, size);
    CREATE TABLE rocpd_kernelapi (api_ptr_id integer PRIMARY KEY, gridX, gridY, gridZ,
        workgroupX, workgroupY, workgroupZ, groupSegmentSize);
    INSERT INTO rocpd_metadata VALUES (1, 'schema_version', '2');
"""


def test_schema_2_reads_with_overlaps_and_with_rows_that_users_deleted():
    execute("old.rpd", SCHEMA_2 + """
        INSERT INTO rocpd_string VALUES (1, ''), (2, 'hipMemcpy'), (3, 'UserMarker'), (4, 'a "b"'),
            (5, 'CopyHostToDevice'), (6, 'KernelExecution'), (7, 'gemm'), (8, 'cudaLaunchKernel'),
            (9, 'Table::write');
        INSERT INTO rocpd_api VALUES (1, 9, 9, 110, 130, 2, 1), (2, 9, 9, 100, 200, 3, 4),
            (3, 9, 9, 150, 260, 3, 4), (4, 9, 9, 190, 210, 8, 1), (5, 9, 10, 50, 40, 9, 99);
        INSERT INTO rocpd_op VALUES (1, 0, 0, 0, '', 115, 125, 1, 5),
            (2, 1, 0, 0, '', 220, 250, 7, 6), (3, 1, 0, 0, '', 300, 305, 7, 6);
        INSERT INTO rocpd_api_ops VALUES (1, 1, 1), (2, 4, 2), (3, 1, 2000), (4, 4000, 3),
            (5, 4, 2);
        INSERT INTO rocpd_copyapi VALUES (1, 4096);
    """)  # fmt: skip
    before = Path("old.rpd").read_bytes()
    tally = Trace("old.rpd").assert_whole().tally()
    rows = {(r["section"], r["api"], r["name"], r["calls"], r["total_ns"]) for r in tally["rows"]}
    assert rows == {
        ("host", "hip", "hipMemcpy", 1, 20),
        ("host", "cudart", "cudaLaunchKernel", 1, 20),
        ("host", "marker", 'a "b"', 2, 210),
        ("host", "rpd", "Table::write", 1, 0),
        ("device", "hip", "CopyHostToDevice", 1, 10),
        ("device", "cudart", "gemm", 1, 30),
        ("device", "rpd", "gemm", 1, 5),
        ("memory", "hip", "hipMemcpy", 1, 20),
    }
    assert (tally["processes"], tally["threads"]) == (1, 2)
    assert Trace("old.rpd").column("bytes", "memory") == {"hipMemcpy": 4096}
    hetrace("timeline", "old.rpd", "-o", "old.json")
    assert "gemm" in Path("old.json").read_text()
    assert Path("old.rpd").read_bytes() == before


def test_validate_says_that_a_database_gives_it_nothing_to_check():
    export(record(BIN / "saxpy"))
    assert "because another tool made the trace" in hetrace("validate", "out.rpd").stdout


def test_an_empty_database_is_an_empty_trace():
    execute("empty.rpd", SCHEMA_2)
    assert Trace("empty.rpd").assert_whole().tally()["rows"] == []


@pytest.mark.parametrize(
    "make, writing, reading",
    [
        (lambda: Path("x.rpd").write_text("x"), "not an RPD database", "cannot read"),
        (lambda: execute("x.rpd", "CREATE TABLE t (a)"), "not an RPD database", "neither a trace"),
        (lambda: execute("x.rpd", SCHEMA_2), "schema 2", None),
        (lambda: execute("x.rpd", SCHEMA_2.replace("'2'", "'4'")), "schema 4", "schema 4"),
        (
            lambda: (execute("x.rpd", SCHEMA_2), os.truncate("x.rpd", 5000)),
            "malformed",
            "malformed",
        ),
    ],
    ids=["text", "other database", "schema 2", "schema 4", "cut off"],
)
def test_other_files_are_refused_and_left_untouched(make, writing, reading):
    make()
    before = Path("x.rpd").read_bytes()
    assert writing in export(make_trace(PING), "x.rpd", status=2).stderr
    assert not reading or reading in hetrace("tally", "x.rpd", status=2).stderr
    assert Path("x.rpd").read_bytes() == before and sorted(os.listdir()) == ["trace", "x.rpd"]


def test_a_file_is_not_exported_into_itself():
    export(record(BIN / "control", "threads", 1))
    assert "into itself" in export(Trace("out.rpd"), "./out.rpd", status=2).stderr
    assert calls("out.rpd") == {"clSetKernelArg": 4}
