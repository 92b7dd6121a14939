"""`advise` on the examples of waste, as they really run, however long that takes."""

import re
import shutil
from pathlib import Path

import pytest

from advising import Advice
from harness import BIN, LLVM_OPENMP, MPIRUN, ROOT, hetrace, record

# On a machine that is busy enough, any program has these.
BY_TIMING = {"device-idle", "low-device-use", "host-wait", "load-imbalance"}

LAUNCHERS = {"mpi": [*MPIRUN["openmpi"], "-n", 2]}
OPTIONS = {"openmp": ["--use-libomp"]}
EXAMPLES = [
    ("opencl", "rebuild-in-loop", "clBuildProgram"),
    ("opencl", "allocation-in-loop", "clCreateBuffer"),
    ("opencl", "redundant-transfer", "clEnqueueWriteBuffer"),
    ("opencl", "small-transfers", "clEnqueueWriteBuffer"),
    ("opencl", "sync-after-every-launch", "clFinish"),
    ("opencl", "blocking-transfer", "clEnqueueReadBuffer"),
    ("opencl", "device-idle", "clEnqueueNDRangeKernel"),
    ("opencl", "low-device-use", None),
    ("opencl", "host-wait", "clFinish"),
    ("mpi", "load-imbalance", "MPI_Allreduce"),
    ("mpi", "small-transfers", "MPI_Send"),
    ("mpi", "creation-in-loop", "MPI_Comm_split"),
    ("openmp", "load-imbalance", "omp parallel"),
    ("cuda", "pageable-transfer", "cuMemcpyHtoDAsync"),
]


def run_example(program, *arguments):
    command = [*LAUNCHERS.get(program, []), BIN / f"waste_{program}", *arguments]
    trace = record(*command, options=OPTIONS.get(program, []), env={"HETRACE_CUPTI": "off"})
    advice = Advice("--all")
    shutil.rmtree("trace")
    return trace.stdout.split()[1], advice


@pytest.mark.parametrize(("program", "rule", "text"), EXAMPLES)
def test_an_example_draws_its_rule_and_its_cure_draws_none(program, rule, text):
    result, advice = run_example(program, rule)
    assert not advice.stood_down
    if text:
        lines = (ROOT / f"examples/waste/{program}.c").read_text().splitlines()
        findings = [f for f in advice.findings if f["rule"] == rule and f["file"]]
        assert {Path(finding["file"]).name for finding in findings} == {f"{program}.c"}
        assert any(text in lines[finding["line"] - 1] for finding in findings)

    cured_result, advice = run_example(program, rule, "cured")
    assert cured_result == result
    assert set(advice.rules) <= BY_TIMING


def test_saxpy_draws_nothing():
    record(BIN / "saxpy")
    assert set(Advice("--all").rules) <= BY_TIMING


def test_offloading_the_same_array_again_is_seen_through_openmp():
    record(BIN / "waste_offload", "redundant-transfer", env={"LD_LIBRARY_PATH": LLVM_OPENMP})
    assert {"redundant-transfer", "allocation-in-loop"} <= set(Advice("--all").rules)
    shutil.rmtree("trace")
    record(
        BIN / "waste_offload", "redundant-transfer", "cured", env={"LD_LIBRARY_PATH": LLVM_OPENMP}
    )
    assert set(Advice("--all").rules) <= BY_TIMING


@pytest.mark.parametrize(
    ("options", "rule", "reason"),
    [
        (["--no-device"], "sync-after-every-launch", "--no-device"),
        (["--skip", "clFinish"], "sync-after-every-launch", "--skip"),
        (["--mode", "minimal"], "rebuild-in-loop", "--mode"),
    ],
)
def test_a_rule_stands_down_where_its_calls_were_left_out(options, rule, reason):
    record(BIN / "waste_opencl", rule, options=options)
    advice = Advice("--all")
    assert rule not in advice.rules
    assert reason in advice.stood_down[rule]
    assert re.search(
        f"Not checked in full, because .*:\n.*{rule}", hetrace("advise", "trace").stdout
    )
    shutil.rmtree("trace")


def test_gccs_runtime_hides_its_threads_and_the_advice_says_so():
    record(BIN / "waste_openmp", "load-imbalance")
    assert "--use-libomp" in Advice().stood_down["load-imbalance"]


def test_the_guide_lists_the_table_of_rules_and_each_has_an_example():
    table = (ROOT / "src/analysis/advise/rules.c").read_text()
    rules = re.findall(r'\{"([a-z-]+)", HT_SEVERITY_(\w+),\s+"([^"]+)"\}', table)
    assert len(rules) == table.count("[HT_WASTE_")
    guide = (ROOT / "docs/advise.md").read_text()
    listed = re.findall(r"^\| `([a-z-]+)` \| (warning|note) \| ([^.|]+)", guide, re.MULTILINE)
    assert listed == [(name, severity.lower(), summary) for name, severity, summary in rules]
    assert {name for name, _, _ in rules} == {rule for _, rule, _ in EXAMPLES}


def test_bad_usage():
    assert "nowhere" in hetrace("advise", "nowhere", status=2).stderr
    assert "text" in hetrace("advise", ".", "--format", "xml", status=2).stderr
