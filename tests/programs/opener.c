/*
 * Does what its arguments say, in pairs: `now`, `lazy` or `close` and a library, or `run` and one
 * that is open. `+deep` and `+global` after a mode add those flags.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IONBF, 0);
    for (int i = 1; i + 1 < argc; i += 2) {
        const char *verb = argv[i];
        int flags = (strstr(verb, "now") ? RTLD_NOW : RTLD_LAZY) |
                    (strstr(verb, "+deep") ? RTLD_DEEPBIND : 0) |
                    (strstr(verb, "+global") ? RTLD_GLOBAL : 0);
        void *handle = dlopen(argv[i + 1], flags);

        if (!handle) {
            printf("refused: %s\n", dlerror());
        } else if (strcmp(verb, "run") == 0) {
            ((void (*)(void))dlsym(handle, "run"))();
            dlclose(handle);
        } else if (strcmp(verb, "close") == 0) {
            dlclose(handle);
            dlclose(handle);
        }
    }
    return 0;
}
