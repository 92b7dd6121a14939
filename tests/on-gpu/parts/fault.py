"""A kernel that faults: the program gets its error, and earlier kernels keep their times."""

from traces import RECORDS

ORDER = 90
ILLEGAL_ADDRESS = 700


def expect_usable(run, api):
    """A fault or a kill ends one context and no more. Nothing here ever resets the GPU."""
    run.expect(
        "the GPU then runs another program", "result" in run.alone(run.native(api, "leave")), True
    )


def check_address(run, api):
    program = run.native(api, "fault")
    untraced = run.alone(program)
    run.expect("the wait's status, untraced", untraced["result"], ILLEGAL_ADDRESS)
    trace = run.finish_recording(run.start_recording(program))
    run.expect("that and the next, as untraced", trace.report, untraced)
    run.expect("kernels timed before the fault", len(trace.kernels("tick")), 100)
    run.expect("their times come from", [t["source"] for t in trace.timings[:1]], [RECORDS])
    name = ("cuda", "cuCtxSynchronize") if api == "driver" else ("cudart", "cudaDeviceSynchronize")
    run.expect(f"failed calls of {name[1]}", trace.rows(name[0]).get(name[1], {}).get("failed"), 2)
    told = bool(trace.kernels("fault") or trace.warnings)
    run.expect("the faulting kernel has a time, or a warning says that it has none", told, True)
    for line in trace.warnings:
        run.note(line)
    expect_usable(run, api)
