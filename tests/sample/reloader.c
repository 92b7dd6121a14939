/*
 * Runs each plugin in turn, and prints where it lay. A short-lived thread loads it, so the thread
 * that runs it maps nothing. With "-o FILE" first, each is copied over FILE and loaded from there.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/sendfile.h>
#include <unistd.h>

static void *load(void *path)
{
    return dlopen(path, RTLD_NOW);
}

static void *load_on_a_thread(char *path)
{
    pthread_t thread;
    void *handle = NULL;

    if (pthread_create(&thread, NULL, load, path) == 0)
        pthread_join(thread, &handle);
    return handle;
}

static char *copy(const char *from, char *to)
{
    int source = open(from, O_RDONLY), target = creat(to, 0700);

    sendfile(target, source, NULL, INT_MAX);
    close(source);
    close(target);
    return to;
}

int main(int argc, char **argv)
{
    char *place = argc > 2 && strcmp(argv[1], "-o") == 0 ? argv[2] : NULL;

    /* The runtime and the threads' memory stay, so that nothing else takes the plugin's place. */
    load_on_a_thread("libOpenCL.so.1");
    for (int i = place ? 3 : 1; i < argc; i++) {
        void *plugin = load_on_a_thread(place ? copy(argv[i], place) : argv[i]);
        void (*run)(void) = plugin ? dlsym(plugin, "run") : NULL;

        if (!run)
            return 1;
        printf("%p\n", (void *)run);
        run();
        dlclose(plugin);
    }
    return 0;
}
