/*
 * A child whose environment lacks our variables gets them at its end, with a count. Our
 * constructor in the child cuts them off again, so the program sees what its parent gave it.
 */
#include "capture/exec.h"

#include "capture/leaving.h"
#include "capture/modules.h"
#include "capture/process.h"
#include "session/text.h"

#include <alloca.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PRELOAD "LD_PRELOAD="
#define SESSION HT_SESSION_VARIABLE "="
#define CARRIED "HETRACE_CARRIED="
#define MAX_VARIABLES 40

/* Copies, since the program may overwrite its environment's strings. */
static char storage[6 * PATH_MAX];
static char *variables[MAX_VARIABLES];
static size_t variable_count;
static char libraries[PATH_MAX];

/* The loader takes the last of several. */
static const char *value_in(char *const *environment, const char *prefix, size_t length)
{
    const char *value = NULL;

    for (; environment && *environment; environment++) {
        if (strncmp(*environment, prefix, length) == 0)
            value = *environment + length;
    }
    return value;
}
#define VALUE_IN(environment, prefix) value_in(environment, prefix, sizeof(prefix) - 1)

static size_t length_of(char *const *list)
{
    size_t count = 0;

    while (list && list[count])
        count++;
    return count;
}

void ht_exec_start(void)
{
    const char *carried = VALUE_IN(environ, CARRIED);
    size_t count = length_of(environ);
    size_t used = 0;

    HT_EACH_MODULE (module, ht_first_module()) {
        if (ht_module_is_ours(module) && used < sizeof libraries)
            used += (size_t)snprintf(libraries + used, sizeof libraries - used, "%s%s",
                                     used ? ":" : "", module->l_name);
    }
    used = 0;
    for (size_t i = 0; i < count && variable_count < MAX_VARIABLES; i++) {
        size_t size = strlen(environ[i]) + 1;

        if (ht_starts_with(environ[i], "HETRACE_") && !ht_starts_with(environ[i], CARRIED) &&
            size <= sizeof storage - used) {
            variables[variable_count++] = memcpy(storage + used, environ[i], size);
            used += size;
        }
    }

    /* A shell or a static program in between may have reordered them: then they stay. */
    size_t hidden = carried ? strtoul(carried, NULL, 10) : 0;
    if (hidden && hidden <= count && ht_starts_with(environ[count - hidden], CARRIED) &&
        ht_starts_with(environ[count - 1], PRELOAD)) {
        while (hidden--)
            environ[--count] = NULL;
    }
}

/* An empty HETRACE_SESSION is the way to start a child untraced. */
static bool needs_carrying(char *const *environment)
{
    const char *session = VALUE_IN(environment, SESSION);
    const char *preload = VALUE_IN(environment, PRELOAD);

    return ht_process.session.page &&
           (!session || (session[0] && !(preload && (strstr(preload, "libhetrace") ||
                                                     strstr(preload, "librpd_tracer")))));
}

static size_t room_for(char *const *environment)
{
    const char *preload = VALUE_IN(environment, PRELOAD);

    return (length_of(environment) + MAX_VARIABLES + 3) * sizeof(char *) + 64 + strlen(libraries) +
           (preload ? strlen(preload) : 0);
}

static char **carry(char *const *environment, void *room)
{
    const char *preload = VALUE_IN(environment, PRELOAD);
    size_t given = length_of(environment);
    size_t count = given + 1;
    char **result = room;
    char *text = (char *)(result + given + MAX_VARIABLES + 3);

    for (size_t i = 0; i < given; i++)
        result[i] = environment[i];
    for (size_t i = 0; i < variable_count; i++) {
        if (!value_in(environment, variables[i], strcspn(variables[i], "=") + 1))
            result[count++] = variables[i];
    }
    result[count++] = text;
    result[count] = NULL;
    text +=
        1 + sprintf(text, PRELOAD "%s%s%s", libraries, preload ? ":" : "", preload ? preload : "");
    result[given] = text;
    sprintf(text, CARRIED "%zu", count - given);
    return result;
}

/* On the stack, because the caller may be the child of a vfork. */
#define FOLLOWED(environment)                                                                      \
    (needs_carrying(environment) ? carry(environment, alloca(room_for(environment)))               \
                                 : (environment))

HT_EXPORT int execve(const char *path, char *const argv[], char *const envp[])
{
    ht_leaving_drain();
    return HT_NEXT(execve)(path, argv, FOLLOWED(envp));
}

HT_EXPORT int execvpe(const char *file, char *const argv[], char *const envp[])
{
    ht_leaving_drain();
    return HT_NEXT(execvpe)(file, argv, FOLLOWED(envp));
}

HT_EXPORT int fexecve(int fd, char *const argv[], char *const envp[])
{
    ht_leaving_drain();
    return HT_NEXT(fexecve)(fd, argv, FOLLOWED(envp));
}

/* glibc has it from 2.34, as nothing but the system call. */
HT_EXPORT int exec_at(int folder, const char *path, char *const argv[], char *const envp[],
                      int flags) __asm__("execveat");
int exec_at(int folder, const char *path, char *const argv[], char *const envp[], int flags)
{
    ht_leaving_drain();
    return (int)syscall(SYS_execveat, folder, path, argv, FOLLOWED(envp), flags);
}

HT_EXPORT int execv(const char *path, char *const argv[])
{
    if (needs_carrying(environ))
        return execve(path, argv, environ);
    ht_leaving_drain();
    return HT_NEXT(execv)(path, argv);
}

HT_EXPORT int execvp(const char *file, char *const argv[])
{
    if (needs_carrying(environ))
        return execvpe(file, argv, environ);
    ht_leaving_drain();
    return HT_NEXT(execvp)(file, argv);
}

enum list_form { PLAIN, SEARCHING, WITH_ENVIRONMENT };

static int exec_list(enum list_form form, const char *file, const char *first, va_list rest)
{
    size_t count = 1;
    va_list counting;

    va_copy(counting, rest);
    for (const char *word = first; word; word = va_arg(counting, const char *))
        count++;
    va_end(counting);

    char **argv = alloca(count * sizeof *argv);
    argv[0] = (char *)first;
    for (size_t i = 1; i < count; i++)
        argv[i] = va_arg(rest, char *);
    if (form == WITH_ENVIRONMENT)
        return execve(file, argv, va_arg(rest, char **));
    return form == SEARCHING ? execvp(file, argv) : execv(file, argv);
}

#define EXEC_LIST(name, form)                                                                      \
    HT_EXPORT int name(const char *file, const char *arg, ...)                                     \
    {                                                                                              \
        va_list rest;                                                                              \
                                                                                                   \
        va_start(rest, arg);                                                                       \
        int result = exec_list(form, file, arg, rest);                                             \
        va_end(rest);                                                                              \
        return result;                                                                             \
    }

EXEC_LIST(execl, PLAIN)
EXEC_LIST(execlp, SEARCHING)
EXEC_LIST(execle, WITH_ENVIRONMENT)

HT_EXPORT int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,
                          const posix_spawnattr_t *attributes, char *const argv[],
                          char *const envp[])
{
    return HT_NEXT(posix_spawn)(pid, path, actions, attributes, argv, FOLLOWED(envp));
}

HT_EXPORT int posix_spawnp(pid_t *pid, const char *file, const posix_spawn_file_actions_t *actions,
                           const posix_spawnattr_t *attributes, char *const argv[],
                           char *const envp[])
{
    return HT_NEXT(posix_spawnp)(pid, file, actions, attributes, argv, FOLLOWED(envp));
}

/* These start their shell inside libc, out of our reach. */
static void warn_unfollowed(const char *function)
{
    if (needs_carrying(environ))
        ht_warn("%s() was called with hetrace's variables gone from the environment; "
                "what it started is not traced",
                function);
}

HT_EXPORT int system(const char *command)
{
    warn_unfollowed("system");
    return HT_NEXT(system)(command);
}

HT_EXPORT FILE *popen(const char *command, const char *mode)
{
    warn_unfollowed("popen");
    return HT_NEXT(popen)(command, mode);
}
