"""`hetrace flame`: device time by its launch, the drawing, and bad usage."""

import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness import BIN, ROOT, hetrace, record, run
from sampling import SAMPLED, folded, line_of, sample, weight

HOSTILE = (
    b"]]></text></svg></script><script>document.title='hacked'</script>&;\"\n\x1b\xff\xef\xbf\xbf"
)
SVG = "{http://www.w3.org/2000/svg}"
LAUNCH = ["launch", "clEnqueueNDRangeKernel", "spin"]
SCRIPT = ROOT / "tests/sample/launches.py"


def test_device_time_goes_under_the_range_the_caller_and_the_call():
    total = record(BIN / "two_launchers", "step").column("total_ns", "device")["spin"]
    assert folded() == {";".join(["step", *LAUNCH]): total}
    line = line_of(ROOT / "tests/sample/two_launchers.c", "clEnqueue")
    assert weight(folded("--lines"), f"launch (two_launchers.c:{line})") == total


def test_the_nearest_sample_gives_a_launch_its_callers():
    total = sample(BIN / "two_launchers", "step", 12).column("total_ns", "device")["spin"]
    stacks = folded("--weight", "device")
    assert stacks.total() == total
    assert weight(stacks, "main", "forward", *LAUNCH) > weight(stacks, "main", "backward", *LAUNCH)
    assert weight(stacks, "backward")


def test_python_calls_give_the_line_that_launched():
    trace = record("/usr/bin/python3", SCRIPT, options=["--python", "calls"])
    stacks = folded()
    assert stacks.total() == trace.column("total_ns", "device")["spin"]
    assert (
        weight(stacks, f"forward (launches.py:{line_of(SCRIPT, '# launches')})") == stacks.total()
    )
    assert all(stack.endswith(";clEnqueueNDRangeKernel;spin") for stack in stacks)
    run("rm", "-r", "trace")


def test_the_nearest_sample_gives_python_frames():
    sample("/usr/bin/python3", SCRIPT, hz=200)
    stacks = folded("--weight", "device")
    assert weight(stacks, "<module> (launches.py)", "forward (launches.py)", *LAUNCH[1:])


def test_hostile_names_stay_text_and_the_graph_answers_clicks_and_searches():
    record(BIN / "two_launchers", HOSTILE)
    (stack,) = folded()
    assert stack.split(";")[1:] == LAUNCH and '&\\x3b"\\n\\x1b\\xff' in stack

    hetrace("flame", "trace", "-o", "graph.SVG")
    names = [text.text for text in ElementTree.parse("graph.SVG").iter(f"{SVG}text")]
    assert names[-3:] == LAUNCH and names[-4].startswith(HOSTILE[:40].decode())

    Path("page.html").write_text(
        f"""<!doctype html><meta charset=utf-8><title>safe</title>{Path("graph.SVG").read_text()}
        <script>
        const all = selector => document.querySelectorAll(selector);
        all('.frame')[2].dispatchEvent(new Event('click'));
        all('input')[0].value = 'SPIN';
        all('input')[0].dispatchEvent(new Event('input'));
        document.title += ` ${{all('.outer').length}} ${{all('.status')[0].textContent}}`;
        </script>"""
    )
    browser = ["chromium", "--headless", "--no-sandbox", "--disable-gpu", "--user-data-dir=profile"]
    page = run(*browser, "--dump-dom", Path("page.html").resolve().as_uri()).stdout
    assert re.search("<title>(.*?)</title>", page)[1] == "safe 2 Found: 100.0%"


def test_frames_are_as_wide_as_their_samples():
    sample(SAMPLED, "split", 160)
    hetrace("flame", "trace", "-o", "graph.svg")
    hetrace("flame", "trace", "-o", "graph.folded")
    stacks = folded()
    assert Path("graph.folded").read_text() == "".join(f"{s} {n}\n" for s, n in stacks.items())
    frames = ElementTree.parse("graph.svg").getroot().iter(f"{SVG}svg")
    widths = {frame.findtext(f"{SVG}text"): float(frame.get("width")[:-1]) for frame in frames}
    share = 100 * weight(stacks, "three_quarters") / stacks.total()
    assert (widths["all"], widths["three_quarters"]) == (100, pytest.approx(share, abs=0.001))


def test_an_empty_graph_and_bad_usage_say_why():
    record("true")
    assert "record with --sample HZ" in hetrace("flame", "trace", "-o", "x.svg").stderr
    assert ElementTree.parse("x.svg").getroot().tag == f"{SVG}svg"
    for options, message in {
        (): "needs a file",
        ("-o", "x.png"): "end it in .svg or .folded",
        ("-o", "missing/x.svg"): "cannot write missing/x.svg: No such file",
        ("-o", "x.svg", "--weight", "bytes"): "use samples or device",
        ("-o", "x.svg", "--weight", "device", "--state", "running"): "does not go with",
    }.items():
        assert message in hetrace("flame", "trace", *options, status=2).stderr
