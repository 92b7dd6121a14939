"""Each marker domain's own stack, whose range device work gets, and pausing one thread."""

import sqlite3
import sys

import pytest

from harness import BIN, BUILD, Trace, hetrace, record, record_unnoticed
from made import make_trace

DOMAINS = BIN / "domains"
MS = 10**6


def ranges_of_kernels(trace):
    return [fields["range"] for fields in trace.fields("k", "device")]


def test_a_pop_ends_the_range_of_its_own_domain_and_each_counts_once_at_its_whole_length():
    trace = record(DOMAINS, "crossing").assert_whole()
    assert trace.stdout == "0 0 1 0 1 1 0\n" * 2
    assert trace.calls(api="marker") == {"first": 2, "second": 2, "third": 2}
    rows = trace.rows(api="marker")
    assert rows["second"]["min_ns"] >= rows["third"]["min_ns"] + 10 * MS >= 20 * MS
    assert rows["second"]["total_ns"] > rows["first"]["total_ns"] + 19 * MS
    assert ranges_of_kernels(trace) == ["second"] * 2

    hetrace("export", "trace", "-o", "out.rpd")
    query = (
        "SELECT args || ' in ' || category, count(*) FROM api WHERE domain = 'marker' GROUP BY 1"
    )
    assert dict(sqlite3.connect("out.rpd").execute(query)) == {
        "first in ": 2,
        "second in solver": 2,
        "third in solver": 2,
    }


def test_a_crossing_range_that_never_ends_is_an_open_call():
    trace = record(DOMAINS, "never_ends")
    assert trace.calls() == {"first": 1, "second": 1}
    assert trace.column("unfinished") == {"first": 0, "second": 1}


def test_a_crossing_range_whose_first_piece_was_dropped_still_counts_once():
    trace = make_trace("marker:range_end name=second id=1 duration_ns=500 continues=1")
    assert (trace.calls(), trace.column("unfinished")) == ({"second": 1}, {"second": 0})


def test_work_is_put_down_to_the_users_range_and_not_to_a_librarys():
    trace = record_unnoticed(DOMAINS, "owners")
    assert ranges_of_kernels(trace) == [None, "backward", "backward", "smooth", "smooth"]
    assert trace.calls(api="marker")["library_call"] == 2
    hetrace("export", "trace", "-o", "out.rpd")
    assert ranges_of_kernels(Trace("out.rpd"))[:2] == ["", "backward"]


def test_a_scripts_ranges_are_the_users_whichever_binding_pushes_them():
    script = """
import ctypes, ittapi, pyopencl as cl
queue = cl.CommandQueue(cl.create_some_context(False))
kernel = cl.Program(queue.context, "kernel void k() {}").build().k
ctypes.CDLL(None).hetrace_range_push(b"outer")
with ittapi.task("inner", domain="solver"):
    kernel(queue, (1,), None).wait()
ctypes.CDLL(None).hetrace_range_pop()
"""
    trace = record(sys.executable, "-c", script, env={"PYTHONPATH": BUILD / "deps/itt"})
    assert ranges_of_kernels(trace) == ["inner"]


def test_nvtx_payload_calls_push_pop_and_mark_under_their_message_or_their_schemas_name():
    trace = record_unnoticed(DOMAINS, "payloads")
    assert trace.calls() == dict.fromkeys(
        ["user", "ncclCommInitRank", "titled", "mark", "level"], 1
    )


def test_the_real_nccls_ranges_nest_in_the_users():
    trace = record_unnoticed(DOMAINS, "real_nccl")
    assert [(fields["name"], fields["domain"]) for fields in trace.fields("range")] == [
        ("backward", None),
        ("ncclGroupStart", "NCCL"),
        ("ncclGroupEnd", "NCCL"),
    ]


def test_ranges_too_deep_to_be_kept_still_pair():
    trace = record_unnoticed(DOMAINS, "deep")
    assert trace.calls(api="marker") == {"deep": 3000, "after": 1}
    assert ranges_of_kernels(trace) == ["after"]


def test_itt_tasks_of_two_domains_may_cross_and_overlapped_ones_are_kept():
    script = """
import ittapi, time
first, second = ittapi.nested_task("first", domain="a"), ittapi.nested_task("second", domain="b")
apart = ittapi.overlapped_task("apart", domain="a")
apart.begin(); first.begin(); second.begin(); first.end(); apart.end()
time.sleep(0.05)
second.end()
"""
    trace = record_unnoticed(sys.executable, "-c", script, env={"PYTHONPATH": BUILD / "deps/itt"})
    assert trace.calls() == {"first": 1, "second": 1, "apart": 1}
    assert trace.rows()["second"]["total_ns"] >= 50 * MS


@pytest.mark.parametrize("resumes_by_id", [0, 1])
def test_roctx_pauses_one_thread_and_the_others_go_on(resumes_by_id):
    trace = record_unnoticed(BIN / "paused_threads", "another", resumes_by_id)
    rows = trace.tally("--by", "thread")["rows"]
    assert sorted(row["calls"] for row in rows if row["section"] == "host") == [7, 10100]


def test_a_threads_pause_is_no_self_time_of_the_range_around_it():
    trace = record_unnoticed(BIN / "paused_threads", "itself")
    assert trace.calls() == {"around": 1, "clSetKernelArg": 3}
    around = trace.rows()["around"]
    assert around["total_ns"] - around["self_ns"] >= 50 * MS
    assert [fields["operation"] for fields in trace.fields("control", "instant")] == [
        "pause",
        "resume",
    ]
