/*
 * every_function LIBRARY VALUE NAME...: makes each function the first call of a process, with VALUE
 * for every argument, and prints what came of it: for a call that returns, the result and the
 * bytes of stack that it took.
 */
#include "painted.h"

#include <dlfcn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static _Noreturn void call(const char *name, void *target, long value)
{
    /* Zeros above the arguments, for a struct that is passed by value. */
    painted_size -= 4096;
    painted.function = target;
    for (int i = 0; i < PAINTED_WORDS; i++)
        painted.words[i] = value;

    int result = call_painted();
    dprintf(STDOUT_FILENO, "%s returned %d %zu\n", name, result, painted.depth);
    _exit(0);
}

int main(int argc, char **argv)
{
    void *library = argc > 2 ? dlopen(argv[1], RTLD_NOW) : NULL;

    CHECK(library && setrlimit(RLIMIT_CORE, &(struct rlimit){0}) == 0);
    arguments = argv;
    for (int i = 3; i < argc; i++) {
        void *target = dlsym(library, argv[i]);
        pid_t child = target ? fork() : -1;
        int status = -1;

        if (child == 0)
            call(argv[i], target, number_argument(2));
        if (child < 0 || waitpid(child, &status, 0) < 0 || status)
            dprintf(STDOUT_FILENO, "%s %s %d 0\n", argv[i], target ? "ended" : "missing", status);
    }
    return 0;
}
