"""Finding what this machine has of CUDA, and building hetrace and the programs with it."""

import importlib.metadata
import os
import platform
import shutil
import sys
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from commands import Abandoned, text_of

HERE = Path(__file__).resolve().parent
PROGRAMS = HERE / "programs"
ROOT = HERE.parent.parent

# How scenarios.c reaches CUDA: by the driver API, or by the runtime API linked in either way.
APIS = ("driver", "static", "shared")

FIND_DRIVER = """
import ctypes
ctypes.CDLL("libcuda.so.1")
with open("/proc/self/maps") as maps:
    print(next(line.split(None, 5)[5].strip() for line in maps if "/libcuda.so" in line))
"""


def first(paths):
    return next(iter(paths), None)


class Machine:
    """A toolkit may be NVIDIA's installer's, Python's packages, or some of each."""

    def __init__(self, build):
        self.build, self.hetrace = build, build / "bin/hetrace"
        self.driver = None
        packages = [path for place in sys.path for path in sorted(Path(place).glob("nvidia/*/"))]
        named = Path(os.environ.get("CUDA_HOME") or "/usr/local/cuda")
        places = [os.environ.get("PATH", os.defpath), os.path.dirname(sys.executable)]
        places += [str(folder / "bin") for folder in (named, *packages)]
        os.environ["PATH"] = os.pathsep.join(places)
        preferred = f"{named}/bin" if os.environ.get("CUDA_HOME") else ""
        self.nvcc = shutil.which("nvcc", path=preferred) or shutil.which("nvcc")
        homes = (
            [Path(self.nvcc).parent.parent, Path(self.nvcc).resolve().parent.parent]
            if self.nvcc
            else []
        )
        toolkits = [home for home in (*homes, named) if (home / "include/cuda.h").exists()]
        self.home = first(toolkits) or named
        self.folders = list(dict.fromkeys([self.home, named, *packages]))

    def library(self, name, folders=None):
        places = ("lib64", "lib", "extras/CUPTI/lib64", "lib/*-linux-gnu")
        return first(
            path
            for folder in folders or [*self.folders, Path("/usr")]
            for place in places
            for path in sorted(folder.glob(f"{place}/{name}"))
            if path.exists()
        )

    def linking(self, name):
        """Python's packages have no libNAME.so for -l to find, so the linker is given the file."""
        path = self.library(f"lib{name}.so.*")
        if not path:
            raise Abandoned(f"lib{name}.so is in none of {', '.join(map(str, self.folders))}")
        return [path, f"-Wl,-rpath,{path.parent}"]

    @cached_property
    def native_env(self):
        """Tells hetrace where the toolkit is; and where CUPTI is, only if the toolkit lacks it."""
        env = {"CUDA_HOME": self.home}
        elsewhere = self.library("libcupti.so.*")
        has_own = self.library("libcupti.so*", [self.home])
        if elsewhere and not has_own and "HETRACE_CUPTI" not in os.environ:
            env["HETRACE_CUPTI"] = elsewhere
        return env

    @cached_property
    def nsys(self):
        """Nsight Compute brings one too, which is not on the PATH."""
        patterns = ("nsight-systems*/*/bin/nsys", "nsight-compute/*/host/target-*/nsys")
        return shutil.which("nsys") or first(
            path for pattern in patterns for path in sorted(Path("/opt/nvidia").glob(pattern))
        )

    def find_driver(self, run):
        found = run.command("driver", sys.executable, "-c", FIND_DRIVER)
        self.driver = text_of(found.out).splitlines()[-1]

    def describe(self, run):
        torch = None
        with suppress(importlib.metadata.PackageNotFoundError):
            torch = importlib.metadata.version("torch")
        facts = {
            "system": f"{platform.platform()}, {len(os.sched_getaffinity(0))} cores",
            "Python": f"{platform.python_version()} at {sys.executable}, with PyTorch {torch}",
            "driver": self.driver,
            "toolkit": f"{self.home}, with nvcc {self.nvcc}",
            "CUPTI": os.environ.get("HETRACE_CUPTI") or self.library("libcupti.so.*"),
            "NCCL": self.library("libnccl.so.*"),
            "nsys": self.nsys,
        }
        with suppress(Abandoned):
            gpus = run.gpus("name", "driver_version")
            facts["GPUs"] = "; ".join(f"{g['name']}, driver {g['driver_version']}" for g in gpus)
        for name, value in facts.items():
            run.log.say(f"{name:8}{value or 'not found'}")

    def build_hetrace(self, run):
        if not self.hetrace.exists():
            fresh = not (self.build / "CMakeCache.txt").exists()
            generator = ["-G", "Ninja"] if fresh and shutil.which("ninja") else []
            python = f"-DPython3_EXECUTABLE={sys.executable}"
            run.command(
                "configure", "cmake", "-S", ROOT, "-B", self.build, *generator, python, seconds=120
            )
        jobs = len(os.sched_getaffinity(0))
        run.command("build", "cmake", "--build", self.build, "--parallel", jobs, seconds=420)

    def make(self, run, name, *words):
        """Runs a compiler, unless this host has run that command since its inputs last changed."""
        path = self.build / "gpu-check/programs" / name
        inputs = [*PROGRAMS.iterdir(), *(word for word in words if isinstance(word, Path))]
        recipe = repr((platform.node(), words, max(file.stat().st_mtime_ns for file in inputs)))
        stamp = path.with_name(f"{name}.recipe")
        if not (path.exists() and stamp.exists() and text_of(stamp) == recipe):
            path.parent.mkdir(parents=True, exist_ok=True)
            stamp.unlink(missing_ok=True)
            run.command(f"build-{name}", *words, "-o", path, seconds=120)
            stamp.write_text(recipe)
        return path

    def compile(self, run, source):
        """An object file of a .c or .cu file in programs/."""
        flags = ["-O2", "-g", "-c", PROGRAMS / source]
        flags += [f"-I{f}/include" for f in self.folders if (f / "include").is_dir()]
        if source.endswith(".c"):
            flags += [f'-DKERNELS_PTX="{PROGRAMS}/kernels.ptx"']
            return self.make(run, f"{source}.o", os.environ.get("CC", "cc"), *flags)
        return self.make(run, f"{source}.o", self.nvcc or "nvcc", "-arch=native", *flags)

    def program(self, run, api, source="scenarios.c", libraries=()):
        """A program of `source` and the `api` form of gpu.h."""
        layer = "driver.c" if api == "driver" else "runtime.cu"
        words = [self.compile(run, source), self.compile(run, layer)]
        for library in libraries:
            words += self.linking(library)
        if api == "driver":
            words += [self.driver]
        elif api == "shared":
            words += self.linking("cudart")
        else:
            words += [self.library("libcudart_static.a") or "-lcudart_static"]
        linker = os.environ.get("CC", "cc") if api == "driver" else os.environ.get("CXX", "c++")
        words += ["-Wl,--allow-shlib-undefined", "-pthread", "-ldl", "-lrt"]
        return self.make(run, f"{Path(source).stem}-{api}", linker, *words)
