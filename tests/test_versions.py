"""With two versions of a real runtime, a call reaches its own, and is shown in its own form."""

import pytest

from harness import BIN, BUILD, record, record_unnoticed
from test_binding import build
from test_gpu import SOURCES

DEPS = BUILD / "deps"
CUDA = {12: DEPS / "cuda-12/nvidia/cuda_runtime", 13: DEPS / "cuda-13.5/nvidia/cu13"}

USER = """#include <cuda_runtime_api.h>
void NAME(void)
{
    struct cudaResourceViewDesc view = {.lastLayer = 8};
    int version;

    cudaRuntimeGetVersion(&version);
    printf("%d ", version);
    cudaCreateTextureObject(NULL, NULL, NULL, &view);
#if CUDART_VERSION < 13000
    cudaMemPrefetchAsync(NULL, 12, 3, (cudaStream_t)0x12);
#else
    cudaMemPrefetchAsync(NULL, 13, (struct cudaMemLocation){1, 4}, 0, (cudaStream_t)0x13);
#endif
}
"""
OPENING = """int main(void)
{
    own();
    ((void (*)(void))dlsym(dlopen("./libuser.so", MODE), "plugin"))();
    own();
}
"""


def with_cuda(major):
    home = CUDA[major]
    includes = [f"-I{home}/include", f"-I{CUDA[13]}/include"]
    return [*includes, f"{home}/lib/libcudart.so.{major}", f"-Wl,-rpath,{home}/lib"]


@pytest.mark.parametrize(("own", "other", "mode"), [(13, 12, "RTLD_NOW"), (12, 13, "RTLD_LAZY")])
def test_cuda_12_and_13_in_one_process(own, other, mode):
    build("libuser.so", USER, "-DNAME=plugin", *with_cuda(other))
    program = build("app", USER + OPENING, "-DNAME=own", f"-DMODE={mode}", *with_cuda(own))
    trace = record_unnoticed(program)
    order = [own, other, own]
    assert [int(version) // 1000 for version in trace.stdout.split()] == order

    location = {"type": "cudaMemLocationTypeDevice", "id": 4}
    forms = {
        12: {"devPtr": "0x0", "count": 12, "dstDevice": 3, "stream": "0x12"},
        13: {"devPtr": "0x0", "count": 13, "location": location, "flags": 0, "stream": "0x13"},
    }
    assert trace.fields("cudaMemPrefetchAsync") == [forms[major] for major in order]
    views = [fields["pResViewDesc"] for fields in trace.fields("cudaCreateTextureObject")]
    assert [(view["lastLayer"], "reserved" in view) for view in views] == [
        (8, major == 13) for major in order
    ]
    assert trace.calls()["cudaMemPrefetchAsync"] == 3


# The real runtimes of 12.9 and 13.0 ask the driver for forms up to these versions.
@pytest.mark.parametrize(("version", "stream"), [(12080, "0x12"), (13000, "0x13")])
def test_a_static_runtimes_calls_have_its_own_form_and_newer_ones_are_named(version, stream):
    trace = record(BIN / "cuda_program", "static_runtime_of", version, env=SOURCES["cupti"])
    (prefetch,) = trace.assert_whole().fields("cudaMemPrefetchAsync")
    assert (prefetch["count"], prefetch["stream"]) == (version // 1000, stream)
    assert trace.stderr.endswith("are not traced: cudaLater\n") and trace.stderr.count("\n") == 1


HIP_USER = """int hipRuntimeGetVersion(int *);
void NAME(void)
{
    int (*found)(int *) = dlvsym(RTLD_DEFAULT, "hipRuntimeGetVersion", "hip_4.2");
    int linked = 0, looked_up = 0;

    hipRuntimeGetVersion(&linked);
    found(&looked_up);
    printf("%d %d ", linked, looked_up);
    if (dlvsym(RTLD_DEFAULT, "hipRuntimeGetVersion", "hip_6.0"))
        puts("a version that it does not have");
}
"""


@pytest.mark.parametrize("mode", ["RTLD_NOW", "RTLD_LAZY|RTLD_DEEPBIND"])
def test_hips_versioned_symbols_are_reached_by_linking_and_by_dlvsym(mode):
    build("libuser.so", HIP_USER, "-DNAME=plugin", "-lamdhip64")
    program = build("app", HIP_USER + OPENING, "-DNAME=own", f"-DMODE={mode}", "-lamdhip64")
    trace = record_unnoticed(program)
    versions = list(map(int, trace.stdout.split()))
    assert [version // 10**7 for version in versions] == [5] * 6
    assert [f["runtimeVersion"] for f in trace.fields("hipRuntimeGetVersion", "exit")] == versions
