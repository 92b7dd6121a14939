"""`hetrace stacks` on live jobs, which must run on."""

import json
from contextlib import contextmanager
from pathlib import Path

from harness import BIN, HETRACE, MPIRUN, ROOT, hetrace, preloaded, run, start, wait_until
from sampling import PYTHONS, SAMPLED, SCRIPT, line_of

RECORD = [HETRACE, "record", "-o", "trace", "--"]


@contextmanager
def live(*command, ready=1, **options):
    job = start(*command, **options)
    try:
        assert [job.stdout.readline() for _ in range(ready)] == ["ready\n"] * ready
        yield job
    finally:
        Path("go").touch()
        job.communicate("")
    assert job.returncode == 0


def stacks():
    return json.loads(hetrace("stacks", "trace", "--format", "json").stdout)


def whole_stacks(showing=lambda tree: True):
    """On a busy machine a running thread may get no core in time, and so lack its frames."""
    return wait_until(lambda: (tree := stacks())["complete"] and showing(tree) and tree)


def frames(node):
    for child in node.get("programs") or node["children"]:
        yield child
        yield from frames(child)


def find(tree, function):
    return [node for node in frames(tree) if node.get("function") == function]


def test_ranks_that_are_alike_are_merged():
    with live(*MPIRUN["openmpi"], "-n", 4, *RECORD, BIN / "stuck_ranks", ready=4):
        tree = whole_stacks(
            lambda tree: (
                find(tree, "dawdle")
                and [node["ranks"] for node in find(tree, "main")] == [[0, 1, 3], [2]]
            )
        )
        text = wait_until(
            lambda: "(incomplete)" not in (text := hetrace("stacks", "trace").stdout) and text
        )
    assert (tree["schema"], tree["hosts"], tree["processes"]) == (1, 1, 4)
    line = line_of(ROOT / "tests/sample/stuck_ranks.c", "        dawdle")
    assert "+ ranks 0-1,3, 3 threads\n" in text
    assert f"+ rank 2, 1 thread\n      main (stuck_ranks.c:{line})\n      dawdle (" in text


def test_running_and_waiting_threads_are_seen_with_no_launcher_and_no_call():
    with live(SAMPLED, "linger", env=preloaded()) as job:
        tree = whole_stacks(lambda tree: find(tree, "read") and find(tree, "burn"))
    assert (tree["threads"], tree["programs"][0]["pids"]) == (2, [job.pid])
    assert sum(node["running"] for node in frames(find(tree, "spinner")[0])) == 1
    assert sum(node["waiting"] for node in frames(find(tree, "linger")[0])) == 1


def test_python_frames_have_their_lines():
    line = line_of(SCRIPT, "# lingers")
    with live(*RECORD, PYTHONS["3.14"], SCRIPT, "linger", 0):
        (node,) = find(whole_stacks(lambda tree: find(tree, "read")), "linger")
    assert (node["python"], node["file"], node["line"]) == (True, str(SCRIPT), line)
    assert find(node, "read")


def test_another_host_answers_through_the_trace():
    elsewhere = ["unshare", "--uts", "--pid", "--fork", "--mount-proc"]
    rename = ["sh", "-c", 'hostname far && "$@"', "sh"]
    with live(*elsewhere, *rename, *RECORD, SAMPLED, "linger"):
        tree = whole_stacks()
        assert Path("trace/far").is_dir()
    assert (tree["hosts"], tree["threads"]) == (1, 2) and find(tree, "linger")


def test_what_the_kernel_forbids_is_explained():
    with live(*RECORD, SAMPLED, "linger"):
        partly = run(BIN / "forbid", "perf", HETRACE, "stacks", "trace")
        not_at_all = run(BIN / "forbid", "memory", HETRACE, "stacks", "trace", status=2)
    assert "running threads lack native frames: perf_event_open" in partly.stderr
    assert "2 threads (incomplete)" in partly.stdout
    assert "may not be read" in not_at_all.stderr and not not_at_all.stdout


def test_a_run_that_is_over_has_no_stacks():
    run(*RECORD, "true")
    assert "no process of the run in trace is left" in hetrace("stacks", "trace", status=2).stderr
