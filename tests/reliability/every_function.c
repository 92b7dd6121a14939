/*
 * every_function LIBRARY VALUE NAME...: makes each function the first call of a process, with VALUE
 * for every argument, and prints what came of it.
 */
#include "scenario.h"

#include <dlfcn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define TIMES_5(x) x, x, x, x, x
#define TIMES_20(x) TIMES_5(x), TIMES_5(x), TIMES_5(x), TIMES_5(x)

typedef int function(TIMES_20(long));

static _Noreturn void call(const char *name, function *target, long value)
{
    /* More of them, for a struct that is passed by value. */
    volatile long below[64] = {0};

    int result = target(TIMES_20(value));
    dprintf(STDOUT_FILENO, "%s returned %d\n", name, result);
    _exit((int)below[0]);
}

int main(int argc, char **argv)
{
    void *library = argc > 2 ? dlopen(argv[1], RTLD_NOW) : NULL;

    CHECK(library && setrlimit(RLIMIT_CORE, &(struct rlimit){0}) == 0);
    arguments = argv;
    for (int i = 3; i < argc; i++) {
        function *target = (function *)dlsym(library, argv[i]);
        pid_t child = target ? fork() : -1;
        int status = -1;

        if (child == 0)
            call(argv[i], target, number_argument(2));
        if (child < 0 || waitpid(child, &status, 0) < 0 || status)
            dprintf(STDOUT_FILENO, "%s %s %d\n", argv[i], target ? "ended" : "missing", status);
    }
    return 0;
}
