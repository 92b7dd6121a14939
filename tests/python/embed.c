/* Loads Python late, as a host of plugins does, and starts it twice. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    void *python = argc == 3 ? dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL) : NULL;

    if (!python) {
        fprintf(stderr, "usage: embed LIBPYTHON CODE\n");
        return 2;
    }
    for (int round = 0; round < 2; round++) {
        ((void (*)(void))dlsym(python, "Py_Initialize"))();
        if (((int (*)(const char *))dlsym(python, "PyRun_SimpleString"))(argv[2]) != 0)
            return 1;
        ((void (*)(void))dlsym(python, "Py_Finalize"))();
    }
    return 0;
}
