"""Traces that are built from descriptions read like recorded ones, here and in babeltrace2."""

from agreement import check_trace
from harness import BIN, hetrace, run
from made import make_trace

WORK = """
host node/1
process 7 3
hetrace:module start=0x1000 end=0x9000 bias=0x1000 path=/bin/app
1000 > opencl:clEnqueueNDRangeKernel kernel=0x20 global_work_size=[8,4] @0x1234 $launch
1500 < result=CL_SUCCESS event=0x30
thread 8
900000 = opencl:clFinish command_queue=0x10 -> result=CL_INVALID_COMMAND_QUEUE
999999999999999 opencl:kernel name="a \\"b\\"" begin_ns=5 end_ns=25 correlation_id=$launch
host node2
= opencl:clCreateImage flags=CL_MEM_READ_ONLY|CL_MEM_USE_HOST_PTR image_desc={image_width=9}
= opencl:clCreateProgramWithSource count=2 strings=["int a;","int b;"]
"""


def test_a_built_trace_has_the_events_that_were_described():
    trace = make_trace(WORK).assert_whole()
    check_trace(trace.path)
    launch, done = trace.events("clEnqueueNDRangeKernel")
    assert (launch["time_ns"], done["time_ns"]) == (1000, 1500)
    assert (launch["host"], launch["pid"], launch["tid"], launch["rank"]) == ("node_1", 7, 7, 3)
    assert launch["fields"]["global_work_size"] == [8, 4]
    assert launch["fields"]["local_work_size"] is None
    (kernel,) = trace.events(kind="device")
    assert (kernel["name"], kernel["time_ns"]) == ('a "b"', 999999999999999)
    assert (kernel["fields"]["begin_ns"], kernel["fields"]["end_ns"]) == (5, 25)
    assert kernel["correlation_id"] == launch["correlation_id"]
    assert trace.column("failed")["clFinish"] == 1
    assert trace.fields("clCreateImage")[0]["image_desc"]["image_width"] == 9
    assert trace.fields("clCreateProgramWithSource")[0]["strings"] == ["int a;", "int b;"]


def test_losses_are_counted_even_at_the_end_of_a_stream():
    trace = make_trace("lose 2\n= opencl:clFinish\nlose 3")
    assert (trace.tally()["lost_events"], trace.tally()["complete"]) == (5, False)
    assert "5 events were lost" in hetrace("tally", trace.path).stderr


def test_a_call_does_not_pair_across_a_loss():
    make_trace("> opencl:clFinish\nlose 4\n<")
    assert '"kind":"exit"' in (exit := run(BIN / "read_all", "trace").stdout.splitlines()[1])
    assert '"duration_ns":0,' in exit


def test_ten_thousand_ranks_need_no_descriptors():
    ranks = (f"host n{r // 500}\nprocess {r + 1} {r}\n= nccl:ncclGroupEnd" for r in range(10000))
    tally = make_trace("\n".join(ranks)).tally()
    assert (tally["hosts"], tally["processes"], tally["events"]) == (20, 10000, 20000)
