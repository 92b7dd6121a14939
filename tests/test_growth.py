"""An analysis does work in proportion to the trace, however much is in flight at once."""

import re
import shutil

import growth
from harness import HETRACE, run
from made import make_trace

SIZES = (100, 200, 1100)


def instructions(lines):
    """`report` runs validate, explain and advise, and `timeline` pairs messages for its arrows."""
    make_trace("\n".join(lines))
    counter = ["valgrind", "--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=/dev/null"]
    total = 0
    for command in (["report", "-o", "out.html"], ["timeline", "-o", "out.pftrace"]):
        said = run(*counter, HETRACE, *command, "trace").stderr
        total += int(re.search(r"I +refs: +([\d,]+)", said)[1].replace(",", ""))
    shutil.rmtree("trace")
    return total


def test_ten_times_the_calls_take_about_ten_times_the_instructions():
    least, some, many = (instructions(growth.all_runs(size)) for size in SIZES)
    assert many - least < 10.5 * (some - least)
