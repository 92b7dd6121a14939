"""Reading a healthy job while it runs draws no warning. A job that was cut off does."""

import sys

import pytest

from harness import BIN, HETRACE, Trace, hetrace, kill_job, preloaded, start

WAITER = [BIN / "lifecycle", "wait_for_input", 5000]
RECORD = [HETRACE, "record", "-o", "trace"]
READERS = [
    ["tally"],
    ["print"],
    ["validate"],
    ["explain"],
    ["advise"],
    ["diff", "trace"],
    ["timeline", "-o", "out.pftrace"],
    ["report", "-o", "out.html"],
    ["export", "-o", "out.rpd"],
]
WAYS = {
    "launcher": ([*RECORD, "--"], {}),
    "no spool": ([*RECORD, "--"], {"HETRACE_SPOOL": "/nowhere"}),
    "no launcher": ([], preloaded()),
}


@pytest.mark.parametrize("way", WAYS)
def test_a_live_job_draws_no_warning_until_it_is_cut_off(way):
    launcher, variables = WAYS[way]
    job = start(*launcher, *WAITER, env=variables, start_new_session=True)
    try:
        job.stdout.readline()
        said = {name: hetrace(name, "trace", *rest).stderr for name, *rest in READERS}
        complete, calls = Trace().tally()["complete"], Trace().calls()["clSetKernelArg"]
    finally:
        kill_job(job)
    assert not any(said.values()), said
    assert (complete, calls) == (False, 1)
    assert "was cut off" in hetrace("tally", "trace").stderr
    hetrace("repair", "trace")


def test_a_job_that_has_made_no_call_yet_draws_no_warning():
    job = start(*RECORD, "--", "sh", "-c", "echo ready; cat")
    job.stdout.readline()
    said = hetrace("tally", "trace").stderr
    job.communicate()
    assert said == ""


def test_calls_of_an_api_that_was_declared_after_the_reader_began_are_not_called_missing():
    job = start(*RECORD, "--", "sh", "-c", '"$0" calls 9000; echo ready; cat', WAITER[0])
    job.stdout.readline()
    metadata = Trace().host / "metadata"
    whole = metadata.read_text()
    metadata.write_text(whole[: whole.rindex("/* end */", 0, whole.index('"opencl:')) + 10])
    said = hetrace("tally", "trace").stderr
    metadata.write_text(whole)
    job.communicate()
    assert said == ""


def test_device_work_that_is_still_to_finish_is_not_called_lost():
    script = """if True:
        import pyopencl as cl
        context = cl.create_some_context(False)
        gate, data = cl.UserEvent(context), cl.Buffer(context, 0, 64)
        queue = cl.CommandQueue(context)
        cl.enqueue_fill_buffer(queue, data, b"x", 0, 64, wait_for=[gate])
        print("ready", flush=True)
        input()
        gate.set_status(0)
        queue.finish()"""
    job = start(*RECORD, "--", sys.executable, "-c", script)
    assert job.stdout.readline() == "ready\n"
    said = hetrace("tally", "trace").stderr
    job.communicate("\n")
    assert said == ""
    assert Trace().assert_whole().calls("device") == {"fill": 1}


def test_readers_say_nothing_while_processes_come_and_go_and_do_not_take_the_launchers_turn():
    script = 'echo ready; until [ -e stop ]; do "$0" calls 3000; done'
    job = start(HETRACE, "-o", "trace", "--", "sh", "-c", script, WAITER[0])
    job.stdout.readline()
    said = {hetrace("tally", "trace").stderr for _ in range(15)}
    with open("stop", "w"):
        while job.poll() is None:
            said.add(hetrace("tally", "trace").stderr)
    assert said == {""}
    assert "clSetKernelArg" in job.communicate()[1]
