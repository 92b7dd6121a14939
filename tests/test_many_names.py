"""Traces in which nearly every range has a name of its own."""

import json
import random
from collections import Counter

import pytest

from harness import hetrace
from made import make_trace

NAMES = 30_000


def make_ranges(output="trace", ranks=1, stretch=1):
    """Returns each name's calls and total time. Some recur far apart, and one encloses all."""
    calls, times, lines = Counter(), Counter(), []
    for rank in range(ranks):
        chance, now = random.Random(rank), 0
        lines += [f"process {100 + rank} {rank}", "0 > marker:range name=all"]
        for number in range(NAMES):
            name = f"n{chance.randrange(NAMES) if number % 4 == 0 else number}"
            length = chance.randrange(1, 10**6) * stretch
            lines += [f"{now} > marker:range name={name}", f"{(now := now + length)} <"]
            calls[name] += 1
            times[name] += length
        lines += [f"{now + 7} <"]
        calls["all"] += 1
        times["all"] += now + 7
    make_trace("\n".join(lines), output)
    return calls, times


def largest_first(times):
    return sorted(times, key=lambda name: (-times[name], name))


def tally_rows(*options):
    return json.loads(hetrace("tally", "trace", "--format", "json", *options).stdout)["rows"]


@pytest.mark.parametrize("ranks", [1, 2])
def test_json_and_csv_have_every_name_with_its_own_figures(ranks):
    calls, times = make_ranges(ranks=ranks)
    rows = tally_rows()
    assert [(r["name"], r["calls"], r["total_ns"]) for r in rows] == [
        (name, calls[name], times[name]) for name in largest_first(times)
    ]
    assert (rows[0]["self_ns"], rows[0]["unfinished"]) == (7 * ranks, 0)
    assert tally_rows("--top", 100) == rows[:100]
    assert hetrace("tally", "trace", "--format", "csv").stdout.count("\n") == len(rows) + 1


def test_tables_show_a_screenful_and_add_up_the_rest():
    calls, times = make_ranges()
    make_ranges("slower", stretch=2)
    shown = largest_first(times)[:30]
    hidden_calls = calls.total() - sum(calls[name] for name in shown)
    for command in (["tally", "trace"], ["diff", "trace", "slower"]):
        *rows, rest, total = hetrace(*command).stdout.split("\n\n")[1].splitlines()[1:]
        assert [row.split()[0] for row in rows] == shown
        assert rest.startswith(f"({len(times) - 30:,} more)") and f" {hidden_calls:,}" in rest
        assert total.startswith("Total") and f" {calls.total():,}" in total
