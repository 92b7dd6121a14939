/* Borrows the C++ runtime's demangler, loaded on first need so that other runs start faster. */
#include "util/demangle.h"

#include "session/text.h"

#include <dlfcn.h>
#include <pthread.h>

static char *(*demangle)(const char *name, char *buffer, size_t *size, int *status);

static void load(void)
{
    void *runtime = dlopen("libstdc++.so.6", RTLD_LAZY);

    if (!runtime)
        runtime = dlopen("libc++abi.so.1", RTLD_LAZY);
    if (runtime)
        demangle = dlsym(runtime, "__cxa_demangle");
}

char *ht_demangle(const char *name)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int status;

    if (!ht_starts_with(name, "_Z"))
        return NULL;
    pthread_once(&once, load);
    return demangle ? demangle(name, NULL, NULL, &status) : NULL;
}
