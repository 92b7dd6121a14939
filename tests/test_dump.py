"""--dump on PoCL: the files, their bytes, and a program that runs as it would have."""

import stat
from array import array

import pytest

from harness import BIN, HETRACE, MPIRUN, Trace, hetrace, preloaded, record, record_unnoticed, run

WORK = BIN / "dump_work"
ITEMS = 65536
BUFFERS = ["--dump", "buffers"]
SOURCES = ["--dump", "sources"]
HOST_WRITE_ONLY, HOST_NO_ACCESS = 1 << 7, 1 << 9


def counting(start, count=ITEMS):
    return array("i", range(start, start + count))


def announced(trace, event):
    found = trace.fields(event, "instant")
    for fields in found:
        fields["bytes"] = (trace.host / fields["file"]).read_bytes()
        assert len(fields["bytes"]) == fields["size"]
    return found


def buffers(trace):
    found = announced(trace, "dump_buffer")
    keyed = {
        (f["kernel"], f["launch"], f["argument"], f["moment"]): array("i", f["bytes"])
        for f in found
    }
    assert len(keyed) == len(found)
    return keyed


def programs(trace):
    return {f["content"]: f["bytes"] for f in announced(trace, "dump_program")}


def test_the_first_launch_of_each_kernel_is_kept_and_refused_ones_do_not_count():
    trace = record_unnoticed(WORK, "launches", options=BUFFERS)
    assert buffers(trace) == {
        ("add", 1, 0, "before"): counting(0),
        ("add", 1, 0, "after"): counting(10),
        ("copy", 1, 0, "before"): counting(0),
        ("copy", 1, 0, "after"): counting(50),
        ("copy", 1, 2, "before"): counting(50),
        ("copy", 1, 2, "after"): counting(50),
        ("odd$name", 1, 0, "before"): counting(50),
        ("odd$name", 1, 0, "after"): array("i", [-1]) + counting(51, ITEMS - 1),
    }
    assert programs(trace) == {}


@pytest.mark.parametrize("more", [[], ["--no-device"], ["--mode", "minimal"], ["--api", "opencl"]])
def test_kernels_and_launches_are_chosen(more):
    options = [*BUFFERS, "--dump-kernels", "a*", "--dump-launches", "2, 4-9", *more]
    assert buffers(record_unnoticed(WORK, "launches", options=options)) == {
        ("add", launch, 0, moment): counting(10 * (launch - (moment == "before")))
        for launch in (2, 4, 5)
        for moment in ("before", "after")
    }


def test_our_reads_are_not_in_the_tally_and_dumps_name_their_launch():
    plain = record(WORK, "launches", output="plain")
    trace = record(WORK, "launches", options=["--dump", "Sources, buffers"])
    assert (trace.calls(), trace.calls("device")) == (plain.calls(), plain.calls("device"))
    assert not (plain.host / "dumps").exists()
    work = {e["correlation_id"]: e["name"] for e in trace.events(kind="device")}
    dumps = trace.events("dump_buffer")
    assert [work[e["fields"]["correlation_id"]] for e in dumps] == [
        *["add"] * 2,
        *["copy"] * 4,
        *["odd$name"] * 2,
    ]


def test_files_are_private_announced_and_not_named_by_the_program():
    trace = record(WORK, "launches", options=["--dump", "sources", "--dump", "BUFFERS"])
    folder = trace.host / "dumps"
    named = [f["file"] for e in ("dump_buffer", "dump_program") for f in announced(trace, e)]
    assert sorted(named) == sorted(f"dumps/{file.name}" for file in folder.iterdir())
    assert not any("odd" in name for name in named)
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert {stat.S_IMODE(file.stat().st_mode) for file in folder.iterdir()} == {0o600}


@pytest.mark.parametrize("flags", [0, HOST_NO_ACCESS, HOST_WRITE_ONLY])
def test_launches_gated_on_a_user_event_in_an_unordered_queue(flags):
    trace = record_unnoticed(WORK, "gated", flags, options=[*BUFFERS, "--dump-launches", "All"])
    assert trace.stdout == "1901 1901\n"
    assert buffers(trace) == {
        ("add", 1 + turn, 0, moment): array("i", [100 * turn + added]) * ITEMS
        for turn in range(20)
        for added, moment in enumerate(["before", "after"])
    }


def test_a_launch_that_never_runs_does_not_block_exit():
    trace = record(WORK, "never_opened", options=[*BUFFERS, "--no-device"])
    assert trace.stderr == (
        "hetrace: some buffers were not dumped, as their process ended before their launch\n"
    )
    assert buffers(trace) == {}


def test_a_launch_that_is_called_off_fails_as_it_would_have():
    # Freed memory is overwritten, so that the runtime trips over an event that has gone too soon.
    trace = record(WORK, "called_off", options=BUFFERS, env={"MALLOC_PERTURB_": 165})
    assert trace.stdout == run(WORK, "called_off").stdout
    assert trace.stderr == (
        "hetrace: some buffers were not dumped, as their launch or what it waited for failed\n"
    )
    assert buffers(trace) == {}


def test_the_programs_event_is_still_its_kernels():
    trace = record(WORK, "own_event", options=BUFFERS)
    assert trace.rows("device")["add"]["total_ns"] == int(trace.stdout)
    (given,) = (f["event"] for f in trace.fields("clEnqueueNDRangeKernel", "exit"))
    assert trace.fields("clWaitForEvents")[0]["event_list"] == [given]
    assert buffers(trace)["add", 1, 0, "after"] == counting(1)


def test_a_cloned_kernel_and_a_sub_buffer():
    assert buffers(record_unnoticed(WORK, "clone_and_part", options=BUFFERS)) == {
        ("add", 1, 0, "before"): counting(1024, 100),
        ("add", 1, 0, "after"): counting(1031, 100),
    }


def test_source_il_and_binaries_are_kept_byte_for_byte():
    trace = record(WORK, "built", options=SOURCES)
    kept = programs(trace)
    kept.pop("build_log", None)
    assert kept == {
        "source": b"kernel void first(global int *x) { *x = 1; }\n",
        "built_binary": bytes.fromhex(trace.stdout),
        "given_binary": bytes.fromhex(trace.stdout),
        "il": b"\x03\x02\x23\x07\0IL",
    }


@pytest.mark.parametrize("callback", [0, 1])
def test_a_failed_build_leaves_its_source_and_log(callback):
    text = "kernel void broken(void) { no_such_name; }"
    trace = record(WORK, "build_argument", text, callback, options=SOURCES)
    kept = programs(trace)
    assert (trace.stdout, set(kept)) == ("-11\n", {"source", "build_log"})
    assert kept["source"] == text.encode()
    assert b"undeclared identifier 'no_such_name'" in kept["build_log"]


def test_a_build_with_a_callback_leaves_its_binary():
    trace = record_unnoticed(WORK, "build_argument", "kernel void k(void) {}", 1, options=SOURCES)
    assert programs(trace)["built_binary"].startswith(b"poclbin")


def test_compiling_and_linking_each_leave_a_binary():
    trace = record_unnoticed(WORK, "linked", options=SOURCES)
    found = announced(trace, "dump_program")
    assert [f["program"] for f in found if f["content"] == "built_binary"] == [
        trace.fields(call, "exit")[0]["result"]
        for call in ("clCreateProgramWithSource", "clLinkProgram")
    ]


def test_ranks_keep_their_files_apart():
    launcher = [HETRACE, "record", "-o", "trace", *BUFFERS, "--dump-kernels", "add"]
    run(*MPIRUN["openmpi"], "-n", 2, *launcher, "--", WORK, "launches")
    found = announced(Trace(), "dump_buffer")
    assert len({f["file"] for f in found}) == 4
    assert sorted(array("i", f["bytes"])[0] for f in found) == [0, 0, 10, 10]


def test_it_works_with_no_launcher():
    run(WORK, "launches", env={**preloaded(), "HETRACE_DUMP": "buffers"})
    assert buffers(Trace())["add", 1, 0, "after"] == counting(10)


def test_force_replaces_the_files():
    assert (record(WORK, "launches", options=BUFFERS).host / "dumps").is_dir()
    trace = record(WORK, "built", options=[*SOURCES, "--force"])
    assert not list((trace.host / "dumps").glob("*-arg*"))
    assert "source" in programs(trace)


def test_a_full_disk_gives_one_warning_and_no_cut_files():
    script = """for host in trace/*/; do mkdir "$host/dumps"; done
        mount -t tmpfs -o size=300k none "$host/dumps"; "$0" launches; ls "$host/dumps" """
    trace = record("unshare", "--mount", "sh", "-ec", script, WORK, options=BUFFERS)
    (fields,) = trace.fields("dump_buffer", "instant")
    assert trace.stdout == f"added 50\n{fields['file'][len('dumps/') :]}\n"
    (warning,) = trace.stderr.splitlines()
    assert warning.startswith("hetrace: some dumps are missing: No space left on device")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (SOURCES, "--dump needs a folder to keep its files in: -o DIR"),
        (
            ["--dump", "source"],
            "cannot dump 'source' (did you mean 'sources'?); use sources, buffers or both",
        ),
        (["--dump-kernels", "add"], "--dump-kernels needs --dump buffers"),
        ([*SOURCES, "--dump-launches", "1"], "--dump-launches needs --dump buffers"),
        ([*BUFFERS, "--dump-launches", "0-3"], "'0-3' is no list of launches; they count from 1"),
        ([*BUFFERS, "--dump-launches", "x"], "'x' is no list of launches"),
    ],
)
def test_bad_options_get_one_line(options, message):
    done = hetrace(*options, "--", "echo", "ran", status=125)
    assert (done.stdout, done.stderr.count("\n")) == ("", 1)
    assert done.stderr.startswith(f"hetrace: {message}")


def test_a_refused_launch_leaves_nothing_in_the_queue_to_wait_for_its_user_event():
    assert buffers(record_unnoticed(WORK, "refused_at_a_gate", options=BUFFERS)) == {
        ("add", 1, 0, "before"): counting(0),
        ("add", 1, 0, "after"): counting(1),
    }


def test_reads_on_a_queue_of_our_own_keep_the_launchs_place_in_the_programs():
    assert buffers(record_unnoticed(WORK, "behind_a_fill", options=BUFFERS)) == {
        ("add", 1, 0, "before"): array("i", [7]) * ITEMS,
        ("add", 1, 0, "after"): array("i", [8]) * ITEMS,
    }


@pytest.mark.parametrize("flags", [0, HOST_NO_ACCESS])
def test_an_image_is_kept_as_packed_pixels(flags):
    before, after = counting(0, 8 * 4 * 3 * 4), counting(0, 8 * 4 * 3 * 4)
    pixel = (2 * 8 * 4 + 1) * 4
    after[pixel : pixel + 4] = array("i", [-1] * 4)
    assert buffers(record_unnoticed(WORK, "image", flags, options=BUFFERS)) == {
        ("paint", 1, 0, "before"): before,
        ("paint", 1, 0, "after"): after,
    }


def test_shared_virtual_memory_is_kept_from_the_argument_on_and_outlives_our_reads():
    options = [*BUFFERS, "--dump-launches", "all"]
    assert buffers(record_unnoticed(WORK, "shared_memory", options=options)) == {
        ("add", 1, 0, "before"): counting(0),
        ("add", 1, 0, "after"): counting(5),
    }
