"""A kernel that does not end: explain names it, and the kernels before it have their times."""

import re
import signal

from commands import last_lines, text_of
from parts.fault import expect_usable
from traces import RECORDS, counts

ORDER = 99
TIMED_OUT = 124
HANG_SECONDS = 3


def expect_explained(run, trace):
    explanation = text_of(trace.read("explain", status=None).out)
    run.note(last_lines(explanation))
    named = re.findall(r"not seen to finish: kernel (\w+)", explanation)
    run.expect("kernels that explain names", sorted(set(named)), ["endless"])
    run.expect("kernels timed", counts(trace.kernels()), {"tick": 100})
    run.expect_source(trace, RECORDS)


def check_timeout(run, api):
    trace = run.start_recording(run.native(api, "hang"), "--hang-timeout", HANG_SECONDS)
    try:
        expect_explained(run, run.finish_recording(trace, TIMED_OUT))
    finally:
        expect_usable(run, api)


def check_killed(run):
    """With no timeout to force a flush, records must be read in the buffer that CUPTI withholds."""
    trace = run.start_recording(run.native("driver", "hang"))
    try:
        run.watch(trace, lambda live: len(live.kernels()) >= 100, 25)
        trace.recorder.process.send_signal(signal.SIGTERM)
        expect_explained(run, run.finish_recording(trace, -signal.SIGTERM))
    finally:
        trace.recorder.end()
        expect_usable(run, "driver")
