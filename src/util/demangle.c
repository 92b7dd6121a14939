/* Borrows the C++ runtime's demangler. */
#include "util/demangle.h"

#include "session/text.h"
#include "util/memory.h"

#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <string.h>

#ifdef HT_HAVE_SUPCXX
/* A name refers to its own earlier parts, so 300 bytes can stand for terabytes. */
#define LONGEST ((size_t)64 << 10)

/* It allocates nothing, so it may be left by a jump. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier): GCC's name */
int __gcclibcxx_demangle_callback(const char *name, void (*take)(const char *, size_t, void *),
                                  void *context);

struct growing {
    char *text;
    size_t length;
    jmp_buf too_long;
};

static void take_piece(const char *piece, size_t size, void *context)
{
    struct growing *growing = context;

    if (size > LONGEST - growing->length)
        longjmp(growing->too_long, 1);
    growing->text = ht_resize(growing->text, growing->length + size + 1);
    *(char *)mempcpy(growing->text + growing->length, piece, size) = '\0';
    growing->length += size;
}

static bool grow(const char *name, struct growing *growing)
{
    if (setjmp(growing->too_long))
        return false;
    return __gcclibcxx_demangle_callback(name, take_piece, growing) == 0;
}

static char *expand(const char *name)
{
    struct growing growing = {0};

    if (grow(name, &growing))
        return growing.text;
    free(growing.text);
    return NULL;
}
#else
static char *(*demangle)(const char *name, char *buffer, size_t *size, int *status);

static void load(void)
{
    void *runtime = dlopen("libstdc++.so.6", RTLD_LAZY);

    if (!runtime)
        runtime = dlopen("libc++abi.so.1", RTLD_LAZY);
    if (runtime)
        demangle = dlsym(runtime, "__cxa_demangle");
}

/* The library is loaded on first need, so that other runs start faster. */
static char *expand(const char *name)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int status;

    pthread_once(&once, load);
    return demangle ? demangle(name, NULL, NULL, &status) : NULL;
}
#endif

char *ht_demangle(const char *name)
{
    return ht_starts_with(name, "_Z") ? expand(name) : NULL;
}
