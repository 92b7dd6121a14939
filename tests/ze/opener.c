/* Reaches Level Zero only through a library that it opens privately. */
#include "scenario.h"

#include <dlfcn.h>

static void plugin(void)
{
    void *library = dlopen(arguments[2], RTLD_NOW | RTLD_LOCAL);

    CHECK(library);
    ((void (*)(void))dlsym(library, "run_kernels"))();
    CHECK(!dlclose(library));
}

MAIN(SCENARIO(plugin))
