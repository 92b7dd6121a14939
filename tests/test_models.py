"""Every model agrees with the vendor's own header, and the generator refuses bad notes."""

import re
import shutil
import sys
from pathlib import Path

import pytest

from harness import BUILD, LLVM_OPENMP, ROOT, hetrace, run

sys.path.insert(0, str(ROOT / "tools"))
from apigen.model import SCALARS, Type, expand_braces, read_model
from apigen.notes import read_notes, setting

CUDA = [f"-I{BUILD}/deps/cuda/nvidia/{part}/include" for part in ("cu13", "nccl")]

# A unit, the flags that find its header, and how many of the model's functions and structs the
# packaged header must have. Some packages are older than the model.
UNITS = {
    "cuda/cuda": (CUDA, 630),
    "cuda/cupti": (CUDA, 8),
    "cudart/cudart": (CUDA, 330),
    "nccl/nccl": (CUDA, 40),
    "hip/hip": ([], 350),
    "hsa/hsa": ([], 240),
    "ze/ze": ([], 400),
    "opencl/opencl": ([], 180),
    "mpi/mpich": (run("pkg-config", "--cflags", "mpich").stdout.split(), 600),
    "mpi/openmpi": (run("pkg-config", "--cflags", "ompi-c").stdout.split(), 400),
    "openmp/ompt": ([f"-idirafter{LLVM_OPENMP}/clang/19/include"], 0),
}

# What the vendor changed between the packaged header and the model's.
CHANGED = {
    "hip/hip": """HIP_MEMCPY3D hipArrayMapInfo hipExternalMemory{Buffer,Handle}Desc
        hipExternalSemaphore{HandleDesc,SignalParams,WaitParams} hipMem{AllocationProp,PoolProps}
        hipGraphNodeType{Count,Empty,EventRecord,Graph,Host,Kernel,Memset,WaitEvent}
        hipGraphNodeTypeMemcpy{,FromSymbol,ToSymbol} hipMemoryType{Array,Device,Host,Unified}
        hipPointerAttribute_t hipMipmappedArray""",
    "hsa/hsa": "HSA_AMD_LAST_EXTENSION",
    "ze/ze": "ZE_API_VERSION_CURRENT",
    "opencl/opencl": """clCommand{BarrierWithWaitList,FillBuffer,FillImage}KHR
        clCommandCopy{Buffer,BufferRect,BufferToImage,Image,ImageToBuffer}KHR
        clUpdateMutableCommandsKHR""",
}


def as_passed(model, given, spell):
    """A type that gcc takes to be passed in the same way. To it, all pointers are alike."""
    scalar = model.scalar(given)
    if scalar in ("address", "handle"):
        return "void *"
    return SCALARS[scalar][1] if scalar else "void" if given == Type("void") else spell(given.base)


def checks(model, header):
    """One line of C for each fact of the model that the header also has."""
    words = set(re.findall(r"\w+", header))
    tags = set(re.findall(r"\bstruct\s+(\w+)\s*\{", header))
    called = set(re.findall(r"(\w+)\s*\)?\s*\(", header))

    def spell(name):
        return f"struct {name}" if name in tags else name

    for name, function in model.functions.items():
        if name in called:
            params = [as_passed(model, p.type, spell) for p in function.params]
            listed = ", ".join(params + ["..."] * function.variadic) or "void"
            cast = f"({as_passed(model, function.result, spell)} (*)({listed}))"
            yield name, f"void *check_{name} = {cast}{name};"
    for name, struct in model.structs.items():
        if name in words:
            offsets = (f"offsetof({spell(name)}, {m.name}) == {m.offset}" for m in struct.members)
            facts = " && ".join([f"sizeof({spell(name)}) == {struct.size}", *offsets])
            yield name, f'_Static_assert({facts}, "");'
    for name, constant in model.constants.items():
        if name in words and not constant.symbol:
            yield name, f'_Static_assert((uint32_t)({name}) == (uint32_t){constant.value}LL, "");'


@pytest.mark.parametrize("unit", UNITS)
def test_signatures_sizes_offsets_and_values_are_the_headers(unit):
    includes, least = UNITS[unit]
    model = read_model(ROOT / f"api/{unit}.model")
    notes = read_notes(ROOT / f"api/{unit}.notes")
    flags = [*includes, *setting(notes, "extract", "flags").split("|")[0].split()]
    headers = ["stdbool.h", "stddef.h", "stdint.h", *setting(notes, "extract", "headers").split()]
    prelude = "".join(f"#if __has_include(<{h}>)\n#include <{h}>\n#endif\n" for h in headers)
    Path("header.c").write_text(prelude)
    names, lines = zip(*checks(model, run("gcc", "-E", *flags, "header.c").stdout))

    Path("check.c").write_text(prelude + '#line 1 "fact"\n' + "\n".join(lines) + "\n")
    strict = ["-fsyntax-only", "-Werror=cast-function-type", "-Wno-deprecated-declarations"]
    errors = run("gcc", *strict, "-ftrack-macro-expansion=0", *flags, "check.c", status=None).stderr
    places = re.findall(r"^(\S+?):(\d+):\d+: (?:fatal )?error", errors, re.MULTILINE)
    assert {file for file, _ in places} <= {"fact"}, errors[:2000]
    changed = {name for word in CHANGED.get(unit, "").split() for name in expand_braces(word)}
    assert {names[int(line) - 1] for _, line in places} == changed
    assert len(names) > 20 and sum(name not in model.constants for name in names) >= least


def test_doctor_and_the_manual_agree_on_what_is_proven():
    doctor = re.findall(
        r"(.+) \(--api (\w+)\)\n(?:  .*\n)*?  proven on (.+)", hetrace("doctor").stdout
    )
    manual = re.findall(
        r"^\| `(\w+)` \| (.+?) \| (.+?) \|$", (ROOT / "docs/apis.md").read_text(), re.M
    )
    assert sorted((api, title, proof) for title, api, proof in doctor) == sorted(manual)

    features = re.findall(r"device +(.+): proven on (.+)", hetrace("doctor").stdout)
    table = (ROOT / "docs/apis.md").read_text().split("| Device feature")[1].split("\n\n")[0]
    assert sorted(features) == sorted(re.findall(r"\n\| (.+?) \| .+? \| (.+?) \|", table))


@pytest.mark.parametrize(
    ("note", "complaint"),
    [
        ("", "values is an array, and no note gives its length"),
        (".values = array(n)\n.valeus = array(n)", "demo.notes:3: `.valeus` applies to nothing"),
        (".values = sideways", "a clause is one of"),
        (".values = array(n)\ncolour = red", "unknown note colour"),
    ],
)
def test_the_generator_names_what_is_wrong_with_a_note(note, complaint):
    shutil.copytree(ROOT / "api/hetrace", "api/hetrace")
    Path("api/demo").mkdir()
    Path("api/demo/demo.model").write_text("function i32 demo(i32 n, const f64[] values)\n")
    Path("api/demo/demo.notes").write_text(f"[functions *]\n{note}\n")
    done = run(sys.executable, "-B", ROOT / "tools/generate.py", "api", "out", status=1)
    assert complaint in done.stderr
