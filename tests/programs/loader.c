/* Every way of reaching a runtime that the program is not linked to. */
#include "scenario.h"

#include <dlfcn.h>
#include <unistd.h>

typedef int call(void *);

static void by_name(void)
{
    for (int round = 0; round < 2; round++) {
        void *runtime = dlopen("libOpenCL.so.1", RTLD_NOW);
        call *finish = dlsym(runtime, "clFinish");
        call *versioned = dlvsym(runtime, "clFlush", "OPENCL_1.0");

        CHECK(finish == dlsym(runtime, "clFinish") && !dlerror());
        printf("%d %d\n", finish(NULL), versioned(NULL));
        printf("%p %p\n", dlsym(runtime, "clMemFreeINTEL"), dlvsym(runtime, "clFlush", "NO_SUCH"));
        printf("%s\n", dlerror());
        printf("%p\n", dlsym(RTLD_DEFAULT, "clFinish"));

        /* A pending error outlasts a call, even the first from its place. */
        CHECK(!dlopen("no such library", RTLD_NOW));
        finish(NULL);
        printf("%s\n", dlerror());
        dlclose(runtime);
    }
    CHECK(dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_GLOBAL));
    printf("%d\n", ((call *)dlsym(RTLD_DEFAULT, "clFinish"))(NULL));
    printf("%d\n", ((call *)dlsym(RTLD_NEXT, "clFinish"))(NULL));
    printf("%d\n", ((call *)dlsym(dlopen(NULL, RTLD_NOW), "clFinish"))(NULL));
}

static void absent(void)
{
    static const char *const names[] = {"clFinish",  "MPI_Init",      "PMPI_Init",
                                        "mpi_init_", "GOMP_parallel", "MPI_UNWEIGHTED"};

    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        CHECK(!dlsym(RTLD_DEFAULT, names[i]) && strstr(dlerror(), names[i]) && !dlerror());
        CHECK(!dlsym(RTLD_NEXT, names[i]) && dlerror());
        CHECK(!dlsym(dlopen(NULL, RTLD_NOW), names[i]) && dlerror());
    }
    CHECK(dlsym(dlopen("libmpich.so.12", RTLD_NOW), "MPI_UNWEIGHTED"));
}

static void run_plugin(void *handle)
{
    CHECK(handle);
    printf("%d\n", ((int (*)(void))dlsym(handle, "plugin_run"))());
    dlclose(handle);
}

/* The plugins are found through this program's $ORIGIN. */
static void plugin(void)
{
    for (int round = 0; round < 2; round++)
        run_plugin(dlopen(arguments[2], RTLD_LAZY | RTLD_LOCAL));
}

static void deep_plugin(void)
{
    run_plugin(dlopen(arguments[2], RTLD_LAZY | RTLD_DEEPBIND));
}

static void other_namespace(void)
{
    CHECK(dlmopen(LM_ID_NEWLM, "libOpenCL.so.1", RTLD_NOW));
}

static void two_plugins(void)
{
    void *first = dlopen(arguments[2], RTLD_LAZY | (int)number_argument(4));
    void *second = dlopen(arguments[3], RTLD_LAZY);

    CHECK(first && second);
    printf("%d\n", ((int (*)(void))dlsym(second, "plugin_run"))());
    printf("%d\n", ((int (*)(void))dlsym(first, "plugin_run"))());
}

static void process_group(void)
{
    printf("%d\n", getpgrp());
}

MAIN(SCENARIO(by_name), SCENARIO(absent), SCENARIO(plugin), SCENARIO(deep_plugin),
     SCENARIO(other_namespace), SCENARIO(two_plugins), SCENARIO(process_group))
