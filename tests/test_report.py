"""`hetrace report`: its figures, its size, and the page in a real browser."""

import json
import re
import shutil
from pathlib import Path

import pytest

from browser import look
from harness import BIN, MPIRUN, ROOT, hetrace, record
from made import make_trace

WORLD = "comm=MPI_COMM_WORLD"
HOSTILE = [
    "</script><script>document.title='hacked'</script>",
    "<!--<script>",
    "]]></text></svg><img src=x onerror=\"document.title='hacked'\">",
    "{{data}} &amp; \\u003c ' \" `${1}`",
    "__proto__",
    "line\nbreak \x1b[31m \udcff \u2028 \u202e",
]
SHOWN = [*HOSTILE[:-1], r"line\nbreak \x1b[31m \xff \u2028 \u202e"]


def report(trace="trace", output="report.html"):
    """The figures that the page draws, and what the command said."""
    done = hetrace("report", trace, "-o", output)
    assert done.stdout == ""
    page = Path(output).read_text()
    data = json.loads(re.search('type="application/json">(.*?)</script>', page, re.DOTALL)[1])
    return {**data, "stderr": done.stderr}


def quoted(text):
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'


def work(name, begin, end, kind="kernel", device=0):
    return f"opencl:{kind} name={quoted(name)} begin_ns={begin} end_ns={end} device={device}"


def send(to, count=1, result=0):
    data = f"buf=0x100 count={count} datatype=MPI_INT"
    return f"= mpi:MPI_Send {data} dest={to} tag=0 {WORLD} -> result={result}"


def job(size, calls_of, ranks=None):
    lines = ["use openmpi"]
    for rank in ranks or range(size):
        lines += [f"process {100 + rank} {rank}", "1000 = mpi:MPI_Init -> result=0"]
        lines += [f"mpi:world job=1 rank={rank} size={size}", *calls_of(rank)]
    return "\n".join(lines)


def cells(data):
    rows = enumerate(data["messages"]["rows"])
    return {(sender, cell[0]): tuple(cell[1:]) for sender, row in rows for cell in row}


def test_device_work_that_overlaps_counts_once_in_any_order():
    make_trace(
        "\n".join(
            [
                f"9000 {work('inner', 2000, 3000)}",
                work("copy", 4000, 7000, "transfer"),
                work("outer", 1000, 5000),
                work("alone", 8000, 8500),
                work("elsewhere", 1000, 2000, device=1),
            ]
        )
    )
    data = report()
    first, second = data["devices"]
    assert (first["busy_ns"], first["kernel_ns"], second["busy_ns"]) == (6500, 4500, 1000)
    assert max(first["busy"]) == 1000
    assert sum(first["busy"]) * data["time"]["bin_ns"] / 1000 == pytest.approx(6500, abs=2)


def test_each_instant_of_a_thread_goes_to_its_innermost_call():
    make_trace(
        """use openmpi
        1000 > marker:range name=step
        2000 > mpi:MPI_Allreduce
        2500 > opencl:clFinish
        2700 < result=0
        3000 < result=0
        3000 > opencl:clEnqueueNDRangeKernel
        3030 < result=0
        4000 <
        thread 101
        3000 > opencl:clBuildProgram
        3007 < result=0"""
    )
    time = report()["time"]
    assert time["ns"] == [1970, 30, 800, 200, 7]
    assert {api["name"]: sum(api["ns"]) for api in time["apis"]} == {"mpi": 800, "opencl": 237}


def test_idle_workers_and_lost_time_count_as_nothing():
    def part(region, start):
        task = f"{start} > openmp:implicit_task parallel_id={region} index=1"
        return [task, f"{start + 10} > openmp:implicit_barrier"]

    lines = ["process 100", "thread 101", *part(1, 1000), "1015 <", "1015 <", *part(2, 5000)]
    lines += ["thread 102", "0 > opencl:clFinish", "7 <", "lose 4"]
    lines += ["9000 > opencl:clFinish", "9002 <"]
    make_trace("\n".join(lines))
    outside, _, _, waiting, _ = report()["time"]["ns"]
    assert (outside, waiting) == (10 + 10, 5 + 7 + 2)


def test_the_matrix_has_sends_whose_receiver_was_not_traced_and_none_that_failed():
    calls = [send(2, 10), send(2, 5), send(1, 7, result=1), send("MPI_PROC_NULL"), send(0, 0)]
    make_trace(job(3, lambda _: [*calls, "> mpi:MPI_Send dest=2 " + WORLD], ranks=[1]))
    data = report()
    assert cells(data) == {(1, 2): (2, 60), (1, 0): (1, 0)}
    assert (data["messages"]["ranks"], data["messages"]["left_out"]) == (3, 1)


@pytest.mark.unreadable
def test_warnings_and_losses_come_once_and_reach_the_page():
    calls = ["= opencl:clFinish -> result=0"] * 3
    trace = make_trace("\n".join([*calls, "lose 7", *calls, work("k", 1, 9), "thread 101", *calls]))
    segment = sorted(trace.host.glob("stream-*"))[-1]
    segment.write_bytes(segment.read_bytes()[:-9])
    said = hetrace("tally", "trace").stderr
    data = report()
    assert data["stderr"] == said and len(said.splitlines()) >= 2
    assert "".join(f"hetrace: {text}\n" for text in data["warnings"]["list"]) == said
    assert (data["complete"], data["lost_events"]) == (0, trace.tally()["lost_events"])


def test_runs_show_their_own_sections_and_no_others():
    trace = record(*MPIRUN["openmpi"], "-n", 2, BIN / "halo", 5)
    data = report()
    assert data["stderr"] == ""
    assert cells(data) == {(0, 1): (5, 5 * 4096), (1, 0): (5, 5 * 8192)}
    sent = data["tallies"]["sent"]["rows"]
    assert (sent[0]["name"], sent[0]["bytes"]) == ("MPI_Sendrecv", 5 * 4096 + 5 * 8192)
    for section in ("host", "device", "memory"):
        rows = data["tallies"][section]["rows"] + sent * (section == "memory")
        assert {row["name"]: row["total"] for row in rows} == trace.column("total_ns", section)
    in_calls = sum(trace.column("self_ns").values())
    assert sum(data["time"]["ns"][1:]) == pytest.approx(in_calls, rel=1e-4)
    for command in ("validate", "advise"):
        found = json.loads(hetrace(command, "trace", "--format", "json").stdout)["findings"]
        assert [f["message"] for f in data[command]["list"]] == [f["message"] for f in found]

    script = ROOT / "tests/sample/launches.py"
    options = ["--python", "calls", "--sample", "100"]
    record("/usr/bin/python3", script, options=options, output="python")
    report("python", "python.html")
    shutil.rmtree("python")
    record("true", output="empty")
    report("empty", "empty.html")

    receive = f"> mpi:MPI_Recv buf=0x100 count=1 datatype=MPI_INT tag=0 {WORLD} source="
    make_trace(job(2, lambda rank: [f"{receive}{1 - rank}", "9000 hetrace:polling"]), "hung")
    assert report("hung", "hung.html")["time"]["unreturned_ns"] > 15000

    mpi, python, empty, hung = look(
        """const tips = all('.plot').filter(plot => plot.clientWidth).map(plot => {
             const box = plot.getBoundingClientRect();
             plot.onpointermove({clientX: box.right, clientY: box.top});
             return texts('#tip')[0];
           });
           return {tips, sections: all('section[id]').map(e => e.id), title: texts('h1')[0],
                   tabs: texts('.tabs button'), text: texts('main')[0],
                   broken: all('nav a, #summary a').filter(
                     link => link.hash && !page.querySelector(link.hash)).length};""",
        *("report.html", "python.html", "empty.html", "hung.html"),
    )
    assert (mpi["title"], mpi["tips"][-1]) == ("halo", "From 0 to 1\n5 messages, 20.0 KiB")
    assert [name for name in mpi["sections"] if name != "advice"] == (
        ["summary", "time", "devices", "findings", "ranks", "messages", "flames", "tallies"]
    )
    assert {"Running", "Python functions", "Python lines"} <= set(python["tabs"])
    assert not {"ranks", "messages"} & set(python["sections"])
    assert empty["sections"] == [] and "holds no calls" in empty["text"]
    assert hung["sections"][:2] == ["summary", "failure"] and "never returned" in hung["text"]
    for page in (mpi, python, empty, hung):
        assert not page["broken"] and not re.search(r"NaN|undefined|\[object", str(page))


@pytest.mark.unreadable
def test_hostile_names_stay_text_and_a_click_sorts():
    folder = "<img src=x>&{{script}}\udcff"
    lines = ["host node stopped"]
    for i, name in enumerate(HOSTILE):
        lines += [f"> marker:range name={quoted(name)}", "<"] * (i + 1)
        lines += [f"opencl:device_name device={i} name={quoted(name)}"]
        lines += [work(name, 1, 1000 - 100 * i, device=i)]
    make_trace("\n".join([*lines, "lose 3", "> opencl:clFinish"]), folder)
    report(folder)
    assert not re.search(r'(src|href)="|url\(|@import', Path("report.html").read_text())

    (page,) = look(
        """const names = table => texts(`#tally-${table} tbody .name`), orders = [names('device')];
        click('#tally-device th button', 'Time');
        orders.push(names('device'));
        click('#tally-host th button', 'Calls');
        orders.push(names('host').filter(name => name != 'clFinish'));
        click('#tallies .tabs button', 'Device work');
        const dark = page.documentElement.className;
        all('nav button')[0].click();
        return {orders, title: page.title, foreign: all('img').length,
                scripts: all('body > script').length, frames: texts('#flames .frame > text'),
                devices: texts('#devices .strips > :nth-child(3n + 1) small'),
                panes: all('#tallies > div[id]').filter(e => e.offsetHeight).map(e => e.id),
                lacks: texts('#lacks')[0], summary: texts('#summary')[0],
                turned: dark != page.documentElement.className};""",
        "report.html",
    )
    assert page["orders"] == [SHOWN, SHOWN[::-1], SHOWN[::-1]]
    assert page["title"] == r"<img src=x>&{{script}}\xff · hetrace report"
    assert (page["foreign"], page["scripts"], page["devices"]) == (0, 2, SHOWN)
    assert set(SHOWN) <= set(page["frames"])
    assert page["panes"] == ["tally-device"] and page["turned"]
    assert "3 events lost" in page["summary"]
    assert "Tracing was stopped" in page["lacks"] and "<img src=x>&{{script}}" in page["lacks"]


def test_a_huge_trace_gives_a_small_page_that_says_what_it_cut():
    size = 300

    def calls_of(rank):
        names = [f"{'<' * 500}{rank}-{i}" for i in range(8)] + ["é" * 500_000] * (rank == 0)
        yield from (send(to) for to in range(rank % 4, size, 4))
        for i, name in enumerate(names):
            yield from (f"> marker:range name={quoted(name)}", "<")
            yield work(name, 100 * i, 100 * i + 50)

    trace = make_trace(job(size, calls_of))
    data, total = report(), sum(trace.column("total_ns", "device").values())
    shutil.rmtree("trace")
    assert Path("report.html").stat().st_size < 2_000_000
    table = data["tallies"]["device"]
    assert len(table["rows"]) + table["more"] == 8 * size + 1
    assert sum(row["total"] for row in [*table["rows"], table["rest"]]) == total
    assert sum(messages for messages, _ in cells(data).values()) == size * size // 4
    assert sum(row["count"] for row in data["devices"]) == size

    (page,) = look(
        """const rows = () => all('#tally-host tbody tr').length, counts = [rows()];
        all('#tally-host .more')[0].click();
        counts.push(rows());
        const filter = all('#tally-host input')[0];
        filter.value = 'mpi_SEND';
        filter.oninput();
        return {counts, found: texts('#tally-host tbody .name'), notes: texts('.aside, footer'),
                overflows: page.documentElement.scrollWidth > 1200};""",
        "report.html",
    )
    assert page["counts"] == [15, len(data["tallies"]["host"]["rows"])]
    assert page["found"] == ["MPI_Send"] and not page["overflows"]
    for said in (
        "300 devices are binned",
        "a bar is the mean of 5",
        "a cell adds up 4 senders",
        "of 2,401 rows",
        "frames under",
        "Long names were cut",
    ):
        assert said in " ".join(page["notes"])


def test_bad_usage_and_a_full_disk_say_why():
    make_trace("= opencl:clFinish -> result=0")
    Path("full.html").symlink_to("/dev/full")
    for arguments, message in {
        ("trace",): "needs a file",
        ("trace", "-o", "x.pdf"): "end its name in .html",
        ("trace", "-o", "no/x.html"): "cannot write no/x.html: No such file",
        ("trace", "-o", "full.html"): "No space left",
        ("missing", "-o", "x.html"): "cannot read missing",
    }.items():
        assert message in hetrace("report", *arguments, status=2).stderr
    assert not list(Path().glob("x.*"))
    assert re.search(
        r"<pre>.*\nclFinish .*</pre>", hetrace("report", "trace", "-o", "-").stdout, re.S
    )
