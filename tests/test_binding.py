"""A library sees the symbols that it would untraced, however it is loaded, and is still traced."""

from pathlib import Path

import pytest

from harness import BIN, ROOT, Trace, preloaded, record, record_unnoticed, run

OPENER = BIN / "opener"
MODES = ["now", "lazy", "now+deep", "lazy+deep", "lazy+global"]
HEADERS = "#define _GNU_SOURCE\n#include <dlfcn.h>\n#include <stdio.h>\n"

WEAK = """
__attribute__((weak)) void GOMP_parallel(void (*)(void *), void *, unsigned, unsigned);
__attribute__((weak)) int cudaGetDeviceCount(int *), MPI_Finalized(int *), clFlush(void *);
static int (*volatile table[])(int *) = {cudaGetDeviceCount, MPI_Finalized};
__attribute__((constructor)) void run(void)
{
    printf("%d %d %d %d\\n", !!GOMP_parallel, !!table[0], !!table[1], clFlush ? clFlush(0) : 0);
}
"""
NOTHING_SEEN = "0 0 0 0\n"
FLUSHING = 'int clFlush(void *); void run(void) { puts("before"); printf("%d\\n", clFlush(0)); }'
EAGER = "int clFlush(void *); __attribute__((constructor)) static void first(void) { clFlush(0); }"


def build(name, source, *flags):
    kind = ["-shared", "-fPIC"] if name.endswith(".so") else []
    Path(f"{name}.c").write_text(HEADERS + source)
    run("gcc", *kind, f"{name}.c", "-o", name, "-Wl,--no-as-needed,-rpath,$ORIGIN", "-L.", *flags)
    return f"./{name}"


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("as_dependency", [False, True])
def test_weak_references_to_absent_runtimes_are_null_from_the_constructor_on(mode, as_dependency):
    plugin = build("libweak.so", WEAK)
    if as_dependency:
        plugin = build("libouter.so", "", "-lweak")
    assert record_unnoticed(OPENER, mode, plugin, "run", plugin).stdout == NOTHING_SEEN * 2


def test_so_are_those_of_a_library_that_comes_with_the_program():
    build("libweak.so", WEAK)
    assert record_unnoticed(build("app", "int main(void) {}", "-lweak")).stdout == NOTHING_SEEN


@pytest.mark.parametrize(("mode", "calls"), [("now", {}), ("now+global", {"clFlush": 1})])
def test_a_runtime_that_another_plugin_has_loaded_shows_only_if_it_is_global(mode, calls):
    trace = record_unnoticed(OPENER, mode, "libOpenCL.so.1", "now", build("libweak.so", WEAK))
    assert (trace.stdout == NOTHING_SEEN, trace.calls()) == (not calls, calls)


@pytest.mark.parametrize("earlier", [[], ["now", "libOpenCL.so.1"]])
@pytest.mark.parametrize(("mode", "flags"), [("now", []), ("lazy", ["-fno-plt"])])
def test_a_plugin_that_lacks_a_function_is_refused_in_the_same_words(earlier, mode, flags):
    trace = record_unnoticed(OPENER, *earlier, mode, build("libneedy.so", FLUSHING, *flags))
    assert trace.stdout == "refused: ./libneedy.so: undefined symbol: clFlush\n"


def test_so_is_one_that_is_newer_than_its_runtime():
    source = "int MPI_Session_init(void); void run(void) { MPI_Session_init(); }"
    trace = record_unnoticed(OPENER, "now", build("libnew.so", source, "-l:libmpi.so.40"))
    assert "undefined symbol: MPI_Session_init" in trace.stdout


@pytest.mark.parametrize("earlier", [[], ["now", "libOpenCL.so.1"]])
def test_a_lazy_call_of_a_missing_function_ends_the_program_as_the_loader_does(earlier):
    plugin = build("libneedy.so", FLUSHING)
    trace = record_unnoticed(OPENER, *earlier, "lazy", plugin, "run", plugin, status=127)
    assert trace.stdout == "before\n" and "undefined symbol: clFlush" in trace.stderr


@pytest.mark.parametrize("binding", ["lazy", "now"])
def test_a_program_that_lacks_a_function_ends_as_it_would(binding):
    build("libruntime.so", "int clFlush(void *queue) { return 0; }")
    app = build("app", FLUSHING + "int main(void) { run(); }", "-lruntime", f"-Wl,-z,{binding}")
    build("libruntime.so", "")
    alone = run(app, status=127)
    assert run(app, env=preloaded(), status=127).stderr == alone.stderr


def test_a_lazy_call_finds_a_runtime_that_became_global_after_its_plugin_was_loaded():
    plugin = build("libneedy.so", FLUSHING)
    steps = ("now", "libOpenCL.so.1", "lazy", plugin, "now+global", "libOpenCL.so.1", "run", plugin)
    assert record_unnoticed(OPENER, *steps).calls() == {"clFlush": 1}


def test_a_lazy_call_finds_a_runtime_that_only_a_sibling_needs():
    build("libneedy.so", FLUSHING)
    plugin = build("libouter.so", "", "-lneedy", "-lOpenCL")
    assert record_unnoticed(OPENER, "lazy", plugin, "run", plugin).calls() == {"clFlush": 1}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("flags", [[], ["-fno-plt", "-Wl,-z,now,-z,relro"]])
def test_a_constructors_call_is_traced(mode, flags):
    plugin = build("libeager.so", EAGER, "-lOpenCL", *flags)
    assert record_unnoticed(OPENER, mode, plugin).calls() == {"clFlush": 1}


def test_and_so_it_is_in_a_program_built_for_gprof():
    app = build("app", (ROOT / "tests/programs/opener.c").read_text(), "-pg", "-rdynamic")
    trace = record_unnoticed(app, "now", build("libeager.so", EAGER, "-lOpenCL"))
    assert trace.calls() == {"clFlush": 1} and Path("gmon.out").exists()


def test_a_plugin_with_no_start_files_is_traced_from_the_next_look_up():
    plugin = build("libbare.so", FLUSHING, "-lOpenCL", "-nostartfiles")
    trace = record(OPENER, "now", "libOpenCL.so.1", "now", plugin, "run", plugin)
    assert trace.calls() == {"clFlush": 1}


def two_versions():
    Path("versions").write_text("OLD {}; NEW {} OLD;")
    source = """
    __attribute__((symver("clFlush@OLD"))) int old(void *queue) { return 1; }
    __attribute__((symver("clFlush@@NEW"))) int new(void *queue) { return 2; }
    """
    build("libruntime.so", source, "-Wl,--version-script=versions")


@pytest.mark.parametrize("mode", ["now", "lazy", "lazy+deep", "linked"])
@pytest.mark.parametrize(("version", "answer"), [("OLD", 1), ("NEW", 2), (None, 1)])
def test_a_call_reaches_the_version_that_it_was_linked_to(mode, version, answer):
    Path("first").write_text(f"{version or ''} {{ global: clFlush; }};")
    build("libruntime.so", "int clFlush(void *queue) { return 0; }", "-Wl,--version-script=first")
    plugin = build("libuser.so", FLUSHING, "-lruntime")
    two_versions()
    if mode == "linked":
        command = [build("app", "void run(void); int main(void) { run(); }", "-luser")]
    else:
        command = [OPENER, mode, plugin, "run", plugin]
    trace = record_unnoticed(*command)
    assert (trace.stdout, trace.calls()) == (f"before\n{answer}\n", {"clFlush": 1})


@pytest.mark.parametrize(("mode", "answer"), [("lazy", 1), ("now", 1), ("lazy+deep", 2)])
def test_of_two_runtimes_the_global_one_answers_unless_the_plugin_is_deep_bound(mode, answer):
    for number in (1, 2):
        build(f"libcopy{number}.so", f"int clFlush(void *queue) {{ return {number}; }}")
    source = """int clFlush(void *);
    void run(void)
    {
        printf("%d %d\\n", clFlush(0), ((int (*)(void *))dlsym(RTLD_DEFAULT, "clFlush"))(0));
    }"""
    plugin = build("libuser.so", source, "-lcopy2")
    trace = record_unnoticed(OPENER, "now+global", "./libcopy1.so", mode, plugin, "run", plugin)
    assert (trace.stdout, trace.calls()) == (f"{answer} {answer}\n", {"clFlush": 2})


@pytest.mark.parametrize("flags", [["-fPIE", "-pie"], ["-fno-pic", "-no-pie"]])
def test_dlsym_gives_the_address_that_the_program_has_for_a_function(flags):
    source = """int clFlush(void *);
    int main(void)
    {
        int (*found)(void *) = dlsym(RTLD_DEFAULT, "clFlush");
        printf("%d %d\\n", found == clFlush, found(0));
    }"""
    trace = record_unnoticed(build("app", source, *flags, "-lOpenCL"))
    assert (trace.stdout, trace.calls()) == ("1 -36\n", {"clFlush": 1})


@pytest.mark.parametrize("earlier", ["closed", "refused"])
def test_a_plugin_is_deep_bound_whatever_was_unloaded_before_it(earlier):
    for number in (1, 2):
        build(f"libcopy{number}.so", f"int clFlush(void *queue) {{ return {number}; }}")
    plugin = build("libuser.so", FLUSHING, "-lcopy2")
    source = "void run(void) {}" if earlier == "closed" else "extern int absent; int *p = &absent;"
    other = build("libother.so", source)
    steps = ["now+global", "./libcopy1.so", "run", other, "lazy+deep", plugin, "run", plugin]
    assert record_unnoticed(OPENER, *steps).stdout.endswith("before\n2\n")


@pytest.mark.parametrize("mode", ["now", "lazy"])
def test_a_global_runtime_stays_loaded_for_the_plugin_that_is_bound_to_it(mode):
    runtime = build("libruntime.so", "int clFlush(void *queue) { return 7; }")
    plugin = build("libneedy.so", FLUSHING)
    steps = ("now+global", runtime, mode, plugin, "run", plugin, "close", runtime, "run", plugin)
    assert record_unnoticed(OPENER, *steps).stdout == "before\n7\n" * 2


@pytest.mark.parametrize("flags", [["-pie", "-fPIE"], ["-no-pie", "-fno-pie"]])
def test_a_function_has_one_address_and_every_copy_of_it_is_traced(flags):
    library = "int clFlush(void *); int (*table[])(void *) = {0, clFlush};"
    build("libtable.so", library + "void *taken(void) { return clFlush; }", "-lOpenCL")
    source = """int clFlush(void *); void *taken(void); extern int (*table[2])(void *);
    int main(void)
    {
        Dl_info info;

        printf("%d %d %d\\n", taken() == clFlush, table[1] == clFlush, table[1](0));
        dladdr(dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), "clFlush"), &info);
        printf("%s %s\\n", info.dli_fname, info.dli_sname);
    }"""
    trace = record_unnoticed(build("app", source, *flags, "-ltable", "-lOpenCL"))
    assert trace.stdout.startswith("1 1 ") and trace.stdout.endswith("libOpenCL.so.1 clFlush\n")
    assert trace.calls() == {"clFlush": 1}


def test_a_failed_look_up_names_its_caller():
    source = 'void run(void) { dlsym(RTLD_DEFAULT, "MPI_Init"); puts(dlerror()); }'
    plugin = build("libasking.so", source)
    assert "MPI_Init" in record_unnoticed(OPENER, "now", plugin, "run", plugin).stdout


@pytest.mark.parametrize("mode", ["lazy", "lazy+deep"])
def test_a_plugin_opens_others_by_its_own_run_path(mode):
    Path("inner").mkdir()
    build("inner/libeager.so", EAGER, "-lOpenCL")
    source = 'void run(void) { printf("%d\\n", !!dlopen("libeager.so", RTLD_NOW)); }'
    plugin = build("libouter.so", source, "-Wl,-rpath,$ORIGIN/inner")
    trace = record_unnoticed(OPENER, mode, plugin, "run", plugin)
    assert (trace.stdout, trace.calls()) == ("1\n", {"clFlush": 1})


def test_stubs_do_not_run_out_when_a_plugin_comes_and_goes():
    names = ["clFlush", "clFinish", "clRetainEvent", "clReleaseEvent", "clRetainKernel"]
    source = "".join(f"int {name}(void *); void f{name}(void) {{ {name}(0); }}" for name in names)
    plugin = build("libmany.so", source + "void run(void) { fclFlush(); }", "-lOpenCL")
    run(OPENER, "now", "libOpenCL.so.1", *["run", plugin] * 3400, env=preloaded())
    assert Trace().calls() == {"clFlush": 3400}


def test_threads_that_load_and_look_up_at_once_lose_no_call():
    for number in range(3):
        build(f"lib{number}.so", EAGER, "-lOpenCL")
    source = """#include <pthread.h>
    static void *work(void *name)
    {
        for (int i = 0; i < 200; i++) {
            void *handle = dlopen(name, RTLD_LAZY);

            dlsym(RTLD_DEFAULT, "puts");
            dlclose(handle);
        }
        return 0;
    }
    int main(void)
    {
        char *names[] = {"./lib0.so", "./lib1.so", "./lib2.so"};
        pthread_t threads[3];

        dlopen("libOpenCL.so.1", RTLD_NOW);
        for (int i = 0; i < 3; i++)
            pthread_create(&threads[i], 0, work, names[i]);
        for (int i = 0; i < 3; i++)
            pthread_join(threads[i], 0);
    }"""
    assert record_unnoticed(build("app", source, "-pthread")).calls() == {"clFlush": 600}
