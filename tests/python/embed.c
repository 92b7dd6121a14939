/* Loads Python late, as a host of plugins does, and starts it as often as asked. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    void *python = argc == 4 ? dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL) : NULL;

    if (!python) {
        fprintf(stderr, "usage: embed LIBRARY CODE TIMES\n");
        return 2;
    }
    for (long left = strtol(argv[3], NULL, 10); left > 0; left--) {
        ((void (*)(void))dlsym(python, "Py_Initialize"))();
        if (((int (*)(const char *))dlsym(python, "PyRun_SimpleString"))(argv[2]) != 0)
            return 1;
        ((void (*)(void))dlsym(python, "Py_Finalize"))();
    }
    return 0;
}
