"""A function that is newer than its model runs unharmed, and a warning names it if it is called."""

import pytest

from harness import hetrace, preloaded, record, record_unnoticed, run
from test_binding import MODES, OPENER, build

WARNING = "hetrace: calls of functions that hetrace has no model of are not traced: "

# Every register, the stack, a result in memory, a variable count of floats, and an exception.
SIGNATURES = """
#include <stdarg.h>
struct big { long words[300]; };
struct big ncclWide(long, long, long, long, long, long, long, long, long, struct big);
double ncclFloats(double, double, double, double, double, double, double, double, double);
double ncclVariadic(int count, ...);
int ncclGetVersion(int *), ncclNeverCalled(void), ncclOnlyInside(void);
int ncclCallsBack(void (*)(void));
extern int ncclVariable;
"""
RUNTIME = """
int ncclVariable = 5;
struct big ncclWide(long a, long b, long c, long d, long e, long f, long g, long h, long i,
                    struct big big)
{
    big.words[299] += a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i;
    return big;
}
double ncclFloats(double a, double b, double c, double d, double e, double f, double g, double h,
                  double i)
{
    return a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h + 9 * i;
}
double ncclVariadic(int count, ...)
{
    double sum = 0;
    va_list list;

    va_start(list, count);
    while (count--)
        sum = 2 * sum + va_arg(list, double);
    return sum;
}
int ncclCallsBack(void (*back)(void)) { back(); return 0; }
int ncclNeverCalled(void) { return 0; }
int ncclOnlyInside(void) { return 7; }
int ncclGetVersion(int *version) { *version = ncclOnlyInside(); return 0; }
"""
USER = """
void run(void)
{
    static int (*volatile unused)(void) = ncclNeverCalled;
    int version;

    for (int again = 0; again < 3; again++)
        printf("%ld %g %g\\n",
               ncclWide(1, 2, 3, 4, 5, 6, 7, 8, 9, (struct big){{[299] = 1000}}).words[299],
               ncclFloats(1, 2, 3, 4, 5, 6, 7, 8, 9),
               ncclVariadic(9, 1., 2., 3., 4., 5., 6., 7., 8., 9.));
    ncclGetVersion(&version);
    printf("%d %d %d\\n", version, ncclVariable, !unused);
}
"""
PRINTED = "1285 285 1013\n" * 3 + "7 5 0\n"
MAIN = "int main(void) { run(); }"


def runtime(source=RUNTIME):
    build("libnccl.so", SIGNATURES + source)


def named(stderr):
    """The names in each line, of which there must be no other kind."""
    lines = stderr.splitlines()
    assert all(line.startswith(WARNING) for line in lines), stderr
    return [sorted(line[len(WARNING) :].split(", ")) for line in lines]


CALLED = [["ncclFloats", "ncclVariadic", "ncclWide"]]


@pytest.mark.parametrize("mode", MODES)
def test_only_what_a_plugin_calls_is_named_and_any_signature_passes(mode):
    runtime()
    plugin = build("libuser.so", SIGNATURES + USER, "-lnccl")
    trace = record(OPENER, mode, plugin, "run", plugin).assert_whole()
    assert (trace.stdout, named(trace.stderr)) == (PRINTED, CALLED)
    assert trace.calls() == {"ncclGetVersion": 1}
    assert named(hetrace("tally", "trace").stderr) == CALLED


@pytest.mark.parametrize("flags", ["-pie", "-fno-plt", "-no-pie -fno-pie"])
def test_a_function_has_one_address_however_it_is_found(flags):
    runtime()
    source = """int main(void)
    {
        void *found = dlsym(RTLD_DEFAULT, "ncclFloats");
        Dl_info info;

        run();
        dladdr(dlsym(dlopen("libnccl.so", RTLD_NOW), "ncclWide"), &info);
        printf("%d %s %d\\n", found == (void *)ncclFloats, info.dli_sname,
               *(int *)dlsym(RTLD_DEFAULT, "ncclVariable"));
    }"""
    trace = record(build("app", SIGNATURES + USER + source, "-lnccl", *flags.split()))
    assert (trace.stdout, named(trace.stderr)) == (PRINTED + "1 ncclWide 5\n", CALLED)


def test_an_exception_passes_through():
    runtime()
    source = """extern "C" int ncclCallsBack(void (*)());
    int main() { try { ncclCallsBack([] { throw 3; }); } catch (int thrown) { return thrown; } }"""
    run("g++", "-xc++", "-", "-o", "app", "-L.", "-lnccl", "-Wl,-rpath,$ORIGIN", input=source)
    assert named(record("./app", status=3).stderr) == [["ncclCallsBack"]]


@pytest.mark.parametrize(
    ("library", "function"),
    [
        ("libcuda.so", "cuLater"),
        ("libcudart.so", "cudaLater"),
        ("libamdhip64.so", "hipLater"),
        ("libhsa-runtime64.so", "hsa_later"),
        ("libze_loader.so", "zeLater"),
        ("libOpenCL.so", "clLater"),
        ("libmpi.so", "MPI_Later"),
        ("libmpi.so", "MPIX_Later"),
        ("libmpifort.so", "mpi_later_f08_"),
        ("librccl.so", "ncclLater"),
        ("libgomp.so", "GOMP_later"),
        ("libroctx64.so", "roctxLater"),
    ],
)
def test_each_runtimes_functions_are_watched_from_dlsym_across_dlclose(library, function):
    build(library, f"int {function}(void) {{ return 3; }}")
    source = f"""int main(void)
    {{
        for (int again = 0; again < 2; again++) {{
            void *library = dlopen("./{library}", RTLD_NOW);

            printf("%d", ((int (*)(void))dlsym(library, "{function}"))());
            dlclose(library);
        }}
    }}"""
    trace = record(build("app", source))
    assert (trace.stdout, named(trace.stderr)) == ("33", [[function]])


def test_a_table_that_a_look_up_hands_out_is_left_alone():
    """Intel's NPU driver answers an extension's name with a static table of functions."""
    driver = """static int three(void) { return 3; }
    static int (*const table[])(void) = {three};
    int zeDriverGetExtensionFunctionAddress(void *driver, const char *name, void **address)
    {
        *address = name[0] == 'Z' ? (void *)table : (void *)three;
        return 0;
    }"""
    build("libze_loader.so", driver)
    source = """int zeDriverGetExtensionFunctionAddress(void *, const char *, void *);
    int main(void)
    {
        int (**table)(void), (*function)(void);

        zeDriverGetExtensionFunctionAddress(NULL, "ZE_extension_graph", &table);
        zeDriverGetExtensionFunctionAddress(NULL, "zexLater", &function);
        printf("%d%d", table[0](), function());
    }"""
    trace = record(build("app", source, "-lze_loader"))
    assert (trace.stdout, named(trace.stderr)) == ("33", [["zexLater"]])


@pytest.mark.parametrize("function", ["ncclGroupStart", "ncclLater"])
def test_a_function_from_another_namespace_outlives_the_closing_of_some_other_library(function):
    runtime(f"int {function}(void) {{ return 3; }}")
    build("libother.so", "int other;")
    source = f"""int main(void)
    {{
        dlopen("./libnccl.so", RTLD_NOW);
        int (*found)(void) = dlsym(dlmopen(LM_ID_NEWLM, "./libnccl.so", RTLD_NOW), "{function}");

        dlclose(dlopen("./libother.so", RTLD_NOW));
        printf("%d", found());
    }}"""
    assert record(build("app", source)).stdout == "3"


def test_the_operators_of_mpis_fortran_modules_are_not_named():
    """As NVIDIA's and Intel's compilers spell them, for `comm == MPI_COMM_NULL`."""
    names = ["mpi_f08_types_ompi_comm_op_eq_", "mpi_constants_commeq_", "mpi_constants_mp_commeq_"]
    build("libmpifort.so", "".join(f"void {name}(void) {{}}" for name in names))
    calls = "".join(f"void {name}(void); {name}();" for name in names)
    record_unnoticed(build("app", f"int main(void) {{ {calls} }}", "-lmpifort"))


def test_a_namesake_of_the_programs_own_or_a_function_left_out_on_purpose_is_not_named():
    build("libcudart.so", "int __cudaRegisterFatBinary(void) { return 1; }")
    build("libamdhip64.so", "int hipGetCmdName(void) { return 2; }")
    build("libmine.so", "int cudaCheck(void) { return 3; }")
    source = """int __cudaRegisterFatBinary(void), hipGetCmdName(void), cudaCheck(void);
    int main(void) { printf("%d", __cudaRegisterFatBinary() + hipGetCmdName() + cudaCheck()); }"""
    assert record_unnoticed(build("app", source, "-lcudart", "-lamdhip64", "-lmine")).stdout == "6"


@pytest.mark.parametrize("options", [["--api", "mpi"], ["--skip", "nccl[FVW]*"]])
def test_nothing_is_said_of_what_the_options_leave_out(options):
    runtime()
    record_unnoticed(build("app", SIGNATURES + USER + MAIN, "-lnccl"), options=options)


def test_with_no_launcher_the_line_comes_at_exit():
    runtime()
    done = run(build("app", SIGNATURES + USER + MAIN, "-lnccl"), env=preloaded())
    assert (done.stdout, named(done.stderr)) == (PRINTED, CALLED)


@pytest.mark.parametrize(("count", "lines"), [(20, 2), (200, 4)])
def test_processes_that_call_at_once_name_each_function_once(count, lines):
    names = [f"ncclLater{number}" for number in range(count)]
    runtime("".join(f"void {name}(void) {{}}" for name in names))
    calls = "".join(f"void {name}(void); {name}();" for name in names)
    source = f"""#include <sys/wait.h>\n#include <unistd.h>
    int main(void) {{ fork(), fork(), fork(); {calls} while (wait(NULL) > 0); }}"""
    said = named(record(build("app", source, "-lnccl")).stderr)
    listed = [name for line in said for name in line]
    assert (len(said), len(listed)) == (lines, len(set(listed)))
    assert set(listed) == set(names if count == 20 else [*names[: len(listed) - 1], "and more"])
