"""The fuzzer's first inputs. `seeds.py FOLDER [PLACE...]` adds the traces under each PLACE."""

import json
import re
import struct
import sys
import tempfile
from pathlib import Path

from harness import BUILD, ROOT, hetrace
from logs import EXECUTED, FORKED, LAUNCHED, REAPED, SIGNALLED, STOPPED, device_entry, log_files
from made import make_trace

CALLS_A_SEED = 30
LARGEST = 100_000

WORDS = [
    "tally\nt\n--format\ncsv\n--by=thread\n--api\nopencl,mpi\n--top\n3",
    "print\nt\n--from\n1.5ms\n--to=2s\n--all\n--format\njsonl",
    "timeline\n-o\nout.json\n--from\n10us\n--\nt",
    "flame\nt\n-oout.svg\n--weight\ndevice\n--state\nall\n--by\nrank\n--to\n1e3",
    "diff\nt\nt\n--fail-above\n2.5%\n--top\n1",
    "record\n-o\nt\n--api\nmpi\n--mode=full\n--only\ncl*\n--ring\n1M\n--\ntrue",
    "iprof\n-m\nfull\n-b\nmpi:3,omp\n--traced-ranks\n0,1\n-l\nout\n--trace-output=t\n-j\ntrue",
    "e\nHETRACE_API=opencl,mpi\nHETRACE_MODE=full\nHETRACE_RING=1.5GiB\nHETRACE_SAMPLE=1kHz\n"
    "HETRACE_HANG_TIMEOUT=2.5min\nHETRACE_RANKS=0,4-7\nPMIX_RANK=5\nPMIX_NAMESPACE=a",
    "e\nHETRACE_ONLY=cl[A-F]*Range?ernel\nHETRACE_SKIP=*[!x]y\nHETRACE_DUMP=sources,buffers\n"
    "HETRACE_DUMP_KERNELS=a_*\nHETRACE_DUMP_LAUNCHES=1,4-7\nHETRACE_MAX_SIZE=64M\n"
    "HETRACE_PYTHON=calls\nHETRACE_TRANSPORT=file\nHETRACE_COMPRESS=yes",
]
SUPPRESSIONS = '\ufeff# known\r\nleak clCreate*  # ours\nfailed-call: "app+0x[12]*"\n*\ta.c:12\n'

# Made traces have no page of their own. One of zeros says that the run had nothing to report.
SESSION = {".session": b"HTS1" + bytes(8192), ".ends": bytes(32)}
SIDE_FILES = (".session", ".ends", ".processes", ".switches", ".devices", ".timed-out")

# A shell runs mpirun, which runs the stories' two processes and ends one when the other has died.
PROCESSES = [
    (0, LAUNCHED, 90, 89, -1, "sh"),
    (0, FORKED, 91, 90, -1, "sh"),
    (0, EXECUTED, 91, 90, -1, "mpirun"),
    (0, EXECUTED, 100, 91, 0, "app"),
    (0, EXECUTED, 101, 91, 1, "app"),
    (2, SIGNALLED, 103, 100, 15),
    (3, FORKED, 103, 100, 0, "app"),
    (4, REAPED, 103, 100, 15),
    (5, FORKED, 103, 101, 1, "app"),
    (6, STOPPED, 103, 0, 0),
    (7, REAPED, 104, 90, 11),
    (1000, REAPED, 101, 91, 11),
    (1001, SIGNALLED, -100, 91, 9),
    (1002, REAPED, 100, 91, 9),
    (1003, REAPED, 91, 90, 139 << 8),
    (1004, REAPED, 90, 89, 139 << 8),
]
SWITCHES = [(2, 0, False), (4, 1, True), (6, 1, False), (8, 0, True), (10, 2, False)]
SWITCHES += [(12, 1, 2 * 100), (14, 1, 2 * 100 + 1)]
DEVICES = [
    device_entry(1, "opencl", 0, address="0000:3b:00.0", part="1"),
    device_entry(2, "cuda", 0, uuid="a", address="0000:3b:00.0"),
    device_entry(0, "nvml:0", 0, address="0000:3b:00.0"),
]


def pruned(metadata, names):
    """Only the events in use, and their types: damage to the others would reach nothing."""
    head, mark, rest = metadata.partition("/* end */\n")
    kept, words = [], set()
    for part in reversed(re.findall(r"(?ms)^event \{.*?^\};\n|^typealias .*?:= \w+;\n", rest)):
        event = re.match(r'event \{\s*name = "(.*?)(?:_entry|_exit)?"', part)
        if event[1] in names if event else part.split()[-1][:-1] in words:
            kept.append(part)
            words.update(re.findall(r"\w+", part))
    return head + mark + "".join(reversed(kept)) + mark


def files_of(trace):
    lines = hetrace("print", trace, "--format=jsonl", "--raw", status=None).stdout.split("\n")[:-1]
    names = {f"{event['api']}:{event['name']}" for event in map(json.loads, lines)}
    files = {}
    for host in sorted(file.parent for file in trace.glob("*/metadata")):
        own = [file for names in ("stream-*", *SIDE_FILES) for file in host.glob(names)]
        contents = {file.name: file.read_bytes() for file in sorted(own)}
        contents["metadata"] = pruned((host / "metadata").read_text("latin-1"), names).encode()
        files |= {f"trace/{host.name}/{name}": data for name, data in contents.items()}
    return files


def joined(files):
    return b"".join(
        name.encode() + struct.pack("<xI", len(data)) + data for name, data in files.items()
    )


def made(text):
    with tempfile.TemporaryDirectory() as folder:
        return files_of(make_trace(text, f"{folder}/trace").path)


def with_logs(files):
    hosts = sorted({Path(name).parent for name in files})
    logs = log_files(PROCESSES, SWITCHES, DEVICES)
    return files | {f"{host}/{name}": data for host in hosts for name, data in logs.items()}


def every_role():
    """Calls with no arguments, for the fuzzer to fill in: one for each unit's sets of roles."""
    blocks = (BUILD / "generated/blocks.c").read_text()
    for unit, text in re.findall(r'\{"(\w+)", "\w+",\n((?:    ".*\n)+)', blocks):
        roles = re.findall(r'name = \\"(\S+)_entry\\".*\n.*\n.*uri = (.*)', text)
        calls = {re.sub(r"&?(handles|kinds|marked|s?typed?s?)=[^&]*", "", r): n for n, r in roles}
        lines = [f"= {name} @{at + 1}" for at, name in enumerate(calls.values())]
        world = ["= mpi:MPI_Init", "mpi:world size=1"] * ('"mpi:' in text)
        head = [f"use {unit}", "process 100 0", 'hetrace:process executable="/app" mode=2', *world]
        parts = -(-len(lines) // CALLS_A_SEED)
        for part in range(parts):
            yield f"{unit}-{part}", made("\n".join(head + lines[part::parts]))


def write_seeds(folder):
    """The same bytes every time. Returns the paths, by kind."""
    stories = sorted((ROOT / "tests/fuzz/stories").iterdir())
    traces = {story.stem: made(story.read_text()) for story in stories}
    plain = traces["opencl"]
    traces["session"] = plain | {f"trace/host/{name}": data for name, data in SESSION.items()}
    kinds = {
        "stories": traces,
        "logs": {story.stem: with_logs(traces[story.stem]) for story in stories},
        "roles": dict(every_role()),
        "options": {
            n: traces["python"] | {"words": words.encode()} for n, words in enumerate(WORDS)
        },
        "suppressions": {0: plain | {"suppressions": SUPPRESSIONS.encode()}},
    }
    for kind, inputs in kinds.items():
        for name, files in inputs.items():
            (folder / f"{kind}-{name}").write_bytes(joined(files))
    return {kind: sorted(folder.glob(f"{kind}-*")) for kind in kinds}


def harvest(folder, place):
    traces = {file.parent.parent for file in place.glob("**/metadata") if file.is_file()}
    for number, trace in enumerate(sorted(traces)):
        if 0 < sum(file.stat().st_size for file in trace.glob("*/stream-*")) < LARGEST // 2:
            data = joined(files_of(trace))
            if len(data) < LARGEST:
                (folder / f"{place.name}-{number}").write_bytes(data)


if __name__ == "__main__":
    write_seeds(Path(sys.argv[1]))
    for each in sys.argv[2:]:
        harvest(Path(sys.argv[1]), Path(each))
