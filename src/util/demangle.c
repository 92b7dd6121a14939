/* C++ names go to GCC's demangler. Fortran's only join a module's name to a procedure's. */
#include "util/demangle.h"

#include "session/text.h"
#include "util/memory.h"
#include "util/sycl_names.h"

#include <dlfcn.h>
#include <pthread.h>
#include <setjmp.h>
#include <string.h>

#define FORTRAN_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789_"

#if defined(HT_HAVE_LIBIBERTY) || defined(HT_HAVE_SUPCXX)
/* A name refers to its own earlier parts, so 300 bytes can stand for terabytes. */
#define LONGEST ((size_t)64 << 10)

typedef void take_function(const char *piece, size_t size, void *context);

/* The demangler allocates nothing in these forms, so it may be left by a jump. */
#ifdef HT_HAVE_LIBIBERTY
/* Distributions put its demangle.h in different places, or leave it out. */
enum { DMGL_PARAMS = 1, DMGL_ANSI = 2 };
int cplus_demangle_v3_callback(const char *name, int options, take_function *take, void *context);
#define DEMANGLE(name, ...) cplus_demangle_v3_callback(name, DMGL_PARAMS | DMGL_ANSI, __VA_ARGS__)
#else
/* NOLINTNEXTLINE(bugprone-reserved-identifier): GCC's name */
int __gcclibcxx_demangle_callback(const char *name, take_function *take, void *context);
#define DEMANGLE(...) (__gcclibcxx_demangle_callback(__VA_ARGS__) == 0)
#endif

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
    return DEMANGLE(name, take_piece, growing);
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

/* Fortran's compilers write its names in lower case, and each name begins with a letter. */
static bool is_fortran_name(const char *name, size_t length)
{
    return length && name[0] >= 'a' && name[0] <= 'z' &&
           strspn(name, FORTRAN_LETTERS ".") >= length;
}

/* __physics_MOD_solve. A submodule is physics.parts, and OpenMP adds a suffix after a dot. */
static char *from_gfortran(const char *name)
{
    const char *joint = ht_starts_with(name, "__") ? strstr(name + 2, "_MOD_") : NULL;
    int length = joint ? (int)(joint - name - 2) : 0;

    if (!is_fortran_name(name + 2, (size_t)length) || !joint[strlen("_MOD_")])
        return NULL;
    return ht_format("%.*s::%s", length, name + 2, joint + strlen("_MOD_"));
}

/* physics_mp_solve_, which has _MP_ under -standard-semantics. */
static char *from_intel(const char *name)
{
    const char *joint = strstr(name, "_MP_");

    if (!joint && !(joint = strstr(name, "_mp_")))
        return NULL;

    const char *procedure = joint + strlen("_mp_");
    size_t length = strlen(procedure);
    if (!is_fortran_name(name, (size_t)(joint - name)) || !is_fortran_name(procedure, length) ||
        procedure[length - 1] != '_')
        return NULL;
    return ht_format("%.*s::%.*s", (int)(joint - name), name, (int)length - 1, procedure);
}

/*
 * _QMphysicsPsolve. A capital opens each part: M a module, S a submodule, F a host procedure, which
 * has no name if it is the main program, and last P the procedure.
 */
static char *from_flang(const char *name)
{
    char *text = ht_zalloc(2 * strlen(name)), *to = text;

    for (const char *at = name + strlen("_Q"); *at && strchr("MSFP", *at);) {
        char kind = *at++;
        size_t length = strspn(at, FORTRAN_LETTERS);

        if (length && to > text)
            to = stpcpy(to, kind == 'S' ? "." : "::");
        if (kind == 'P' && length && (!at[length] || at[length] == '.')) {
            memcpy(to, at, strlen(at) + 1);
            return text;
        }
        to = mempcpy(to, at, length);
        at += length;
    }
    free(text);
    return NULL;
}

char *ht_demangle(const char *name)
{
    if (name[0] != '_')
        return from_intel(name);
    if (ht_starts_with(name, HT_SYCL_FUNCTION_PREFIX))
        return ht_sycl_kernel_name(ht_format("%s", name));
    if (name[1] == 'Z')
        return ht_sycl_kernel_name(expand(name));
    return name[1] == 'Q' ? from_flang(name) : from_gfortran(name);
}

char *ht_function_name(const char *symbol)
{
    static const char *const suffixes[] = {"@",      ".cold",      ".constprop.", ".isra.",
                                           ".llvm.", ".lto_priv.", ".part."};
    size_t length = strlen(symbol);

    for (size_t i = 0; i < HT_COUNT(suffixes); i++) {
        const char *at = strstr(symbol, suffixes[i]);

        length = at ? HT_MIN(length, (size_t)(at - symbol)) : length;
    }

    char *plain = ht_copy_text(symbol, length), *demangled = ht_demangle(plain);
    if (demangled)
        free(plain);
    return demangled ? demangled : plain;
}
