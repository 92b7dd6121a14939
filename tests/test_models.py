"""Every model agrees with the vendor's own header, and the generator refuses bad notes."""

import re
import shutil
import sys
from pathlib import Path

import pytest

from current_mpis import MPICH, OPEN_MPI
from harness import BUILD, LLVM_OPENMP, ROOT, hetrace, run

sys.path.insert(0, str(ROOT / "tools"))
from apigen.model import OLDER, expand_braces, read_model
from apigen.notes import Globs, read_notes, setting
from apigen.plan import plan_api
from check_model import compare

CUDA = BUILD / "deps/cuda/nvidia"
CUDA_12 = BUILD / "deps/cuda-12/nvidia/cuda_runtime"
CUDA_13_5 = BUILD / "deps/cuda-13.5/nvidia/cu13"
RUNTIMES = BUILD / "deps/gpu-runtimes"
NCCL = BUILD / "deps/nccl-2.32/nvidia/nccl"
IN_CUDA = [f"-I{CUDA}/cu13/include", f"-I{NCCL}/include"]

# A unit and a version of its headers, the flags that find them, and how many of the model's
# functions and structs they must have. Debian's are older than the models.
HEADERS = {
    "cuda/cuda": ([f"-I{CUDA_13_5}/include"], 720),
    "cuda/cupti": (IN_CUDA, 8),
    "cudart/cudart": ([f"-I{CUDA_13_5}/include"], 410),
    "cudart/cudart 12": ([f"-I{CUDA_12}/include", *IN_CUDA], 350),
    "nccl/nccl": (IN_CUDA, 100),
    "hip/hip 5": ([], 350),
    "hsa/hsa": ([f"-I{RUNTIMES}/include"], 270),
    "hsa/hsa 5": ([], 240),
    "ze/ze 1.4": ([], 400),
    "opencl/opencl": ([], 180),
    "mpi/mpich": (run("pkg-config", "--cflags", "mpich").stdout.split(), 600),
    "mpi/mpich 5": ([f"-I{MPICH}/include"], 670),
    "mpi/standard": ([f"-I{MPICH}/include"], 630),
    "mpi/openmpi 5": ([f"-I{OPEN_MPI}/include"], 460),
    "mpi/openmpi": (run("pkg-config", "--cflags", "ompi-c").stdout.split(), 400),
    "openmp/ompt": ([f"-idirafter{LLVM_OPENMP}/clang/19/include"], 0),
}

# What the vendor changed between the packaged header and the model's.
CHANGED = {
    # The structs have kept their sizes, and put reserved room to use.
    "cudart/cudart 12": """cuda{DevAttr,FuncAttribute}Max cudaGraphNodeTypeCount cudaFuncAttributes
        cudaMemAllocNodeParams cudaMemPoolProps""",
    "hip/hip 5": """hipArrayMapInfo hipMemPoolProps hipJitOptionNumOptions
        hipGraphNodeType{Count,Empty,EventRecord,Graph,Host,Kernel,Memset,WaitEvent}
        hipGraphNodeTypeMemcpy{,FromSymbol,ToSymbol} hipMemoryType{Array,Device,Host,Unified}
        hipPointerAttribute_t hipMipmappedArray""",
    "hsa/hsa": "hsa_amd_pointer_info_t",
    "hsa/hsa 5": "HSA_AMD_LAST_EXTENSION hsa_amd_pointer_info_t",
    "ze/ze 1.4": "ZE_API_VERSION_CURRENT",
    "opencl/opencl": """clCommand{BarrierWithWaitList,FillBuffer,FillImage}KHR
        clCommandCopy{Buffer,BufferRect,BufferToImage,Image,ImageToBuffer}KHR
        clUpdateMutableCommandsKHR""",
}


def names(text):
    return {name for word in text.split() for name in expand_braces(word)}


@pytest.mark.parametrize("headers", HEADERS)
def test_signatures_sizes_offsets_and_values_are_the_headers(headers):
    includes, least = HEADERS[headers]
    notes = ROOT / f"api/{headers.split()[0]}.notes"
    verdict = compare(notes, includes)

    # Of a function or a struct that has two forms, one must be the header's.
    other_forms = {name + OLDER for name in verdict.agreed}
    other_forms |= {name.removesuffix(OLDER) for name in verdict.agreed}
    assert verdict.differing - other_forms == names(CHANGED.get(headers, ""))
    constants = read_model(notes.with_suffix(".model")).constants
    assert len(verdict.agreed) > 20 and len(verdict.agreed - set(constants)) >= least


def exports(library):
    return set(re.findall(r" [TW] (\w+)", run("nm", "-D", "--defined-only", library).stdout))


def test_the_level_zero_model_is_the_newest_loaders_functions_and_the_drivers_own():
    functions = set(read_model(ROOT / "api/ze/ze.model").functions)
    exported = exports(RUNTIMES / "lib/libze_loader.so.1")
    public = {
        name for name in exported if re.fullmatch(r"ze[rst]?[A-Z]\w+(?<!ProcAddrTable)", name)
    }
    assert {name for name in public - functions if not name.startswith("zeLoader")} == set()
    own = {
        name for name in functions - exported if not re.match(r"zex|zeIntel|\w+Graph\w*Exp", name)
    }
    assert own == names("""ze{CommandList,Graph}VisitExt zeDeviceGetPriorityLevels
        zeKernelGetModuleHandleExt zeModuleGetDeviceHandleExt""")


# A call of one of these, which no header declares, is named in a warning.
UNDECLARED = "cudaSubgrid{,WorkerGrid,Workset}Create"


@pytest.mark.parametrize(
    ("name", "library", "pattern"),
    [
        ("cuda", BUILD / "deps/cuda-driver/cuda-compat/libcuda.so.1", r"cu(?!dbg)\w+"),
        ("cudart", CUDA_13_5 / "lib/libcudart.so.13", r"cuda\w+"),
        ("cudart", CUDA_12 / "lib/libcudart.so.12", r"cuda\w+"),
        ("nccl", NCCL / "lib/libnccl.so.2", r"nccl\w+"),
        ("hip", RUNTIMES / "lib/libamdhip64.so.6", r"(__)?hip\w+"),
        ("hsa", RUNTIMES / "lib/libhsa-runtime64.so.1", r"hsa_\w+"),
    ],
)
def test_each_function_of_the_real_library_is_traced_or_left_out_on_purpose(name, library, pattern):
    exported = {symbol for symbol in exports(library) if re.fullmatch(pattern, symbol)}
    notes = ROOT / f"api/{name}/{name}.notes"
    left_out = Globs(setting(read_notes(notes), "unit", "left_out"))
    lacking = exported - set(read_model(notes.with_suffix(".model")).functions)
    assert len(exported) > 30
    assert {symbol for symbol in lacking if symbol not in left_out} == names(UNDECLARED) & exported


def test_each_timed_level_zero_append_gets_our_event_in_the_place_of_its_signal():
    (unit,) = plan_api(ROOT / "api/ze")
    timed = [call for call in unit.calls if "ht_ze_append_begin" in call.notes.get("before", "")]
    assert {call.function.name for call in timed} == {
        call.function.name
        for call in unit.calls
        if call.notes.get("state") == "struct ht_ze_append"
    }
    assert len(timed) > 15
    for call in timed:
        params = [param.name for param in call.function.params]
        place = params.index("hEvent" if "hEvent" in params else "hSignalEvent")
        words = ", ".join(f"a{i}" for i in range(len(params)))
        assert call.notes["before"].endswith(f"&a{place})"), call.function.name
        assert call.notes["call"].endswith(f"a{place}, $real({words}))"), call.function.name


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
