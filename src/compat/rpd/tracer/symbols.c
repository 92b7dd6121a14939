/* What librpd_tracer.so exports beyond libhetrace.so, and its start and end. */
#include "backends/marker/marker.h"
#include "capture/leaving.h"
#include "capture/modules.h"
#include "capture/process.h"
#include "capture/route.h"
#include "capture/thread.h"
#include "compat/rpd/tracer/link.h"

#include <stdlib.h>
#include <unistd.h>

/* NOLINTBEGIN(bugprone-reserved-identifier): the C++ ABI's names, and libc's */
int __cxa_atexit(void (*function)(void *), void *argument, void *module);

/* Starts less stops. */
static _Atomic int depth;
static long first_pid;

/* Ours, or that of the copy that we give way to. */
#define EXPORTED(name)                                                                             \
    (ht_rpd_gives_way() ? (__typeof__(&ht_tool_##name))ht_route_export(#name) : ht_tool_##name)

static void change_depth(int by)
{
    int before = depth, now;

    while (!atomic_compare_exchange_weak(&depth, &before, HT_MAX(before + by, 0))) {
    }

    /* Of threads that race, the last to finish has applied the last depth. */
    do {
        now = depth;
        (now ? EXPORTED(hetrace_start) : EXPORTED(hetrace_stop))();
    } while (now != depth);
}

HT_EXPORT void rpdstart(void)
{
    change_depth(1);
}

HT_EXPORT void rpdstop(void)
{
    change_depth(-1);
}

HT_EXPORT void rpdflush(void)
{
    int saved = errno;

    ht_process_start();
    ht_process_drain();
    ht_rpd_flush(false);
    errno = saved;
}

HT_EXPORT void rpd_rangePush(const char *domain, const char *name, const char *args)
{
    if (ht_rpd_gives_way())
        EXPORTED(hetrace_range_push)(name);
    else if (ht_process.session.page)
        ht_marker_push_call(__builtin_return_address(0), name, domain, args);
}

HT_EXPORT void rpd_rangePop(void)
{
    if (ht_rpd_gives_way())
        EXPORTED(hetrace_range_pop)();
    else if (ht_process.session.page)
        ht_marker_pop(HT_STACK_RPD);
}

HT_EXPORT void rpd_mark(const char *domain, const char *name, const char *args)
{
    rpd_rangePush(domain, name, args);
    rpd_rangePop();
}

/* The older three do not nest: one stop ends tracing, whether or not it began by itself. */
HT_EXPORT void _Z12init_tracingv(void)
{
    ht_process_start();
}

HT_EXPORT void _Z13start_tracingv(void)
{
    change_depth(depth == 0);
}

HT_EXPORT void _Z12stop_tracingv(void)
{
    change_depth(-depth);
}

/*
 * A handler from a preloaded constructor runs after all destructors; after a dlopen, only one from
 * a destructor does. Both are set, and the later one leaves.
 */
static void at_exit(void *unused)
{
    static _Atomic int calls;

    (void)unused;
    if (++calls == 2)
        HT_KEEPING_ERRNO(ht_rpd_flush(true));
}

/* Before the core's, so that the handler runs after the core's. */
__attribute__((constructor(101))) static void loaded(void)
{
    const char *autostart = getenv("RPDT_AUTOSTART");

    first_pid = HT_SYS(getpid, 0);
    __cxa_atexit(at_exit, NULL, NULL);
    depth = !autostart || strtol(autostart, NULL, 10) != 0;
    ht_process_start();
    if (!ht_rpd_gives_way())
        change_depth(0);
}

__attribute__((destructor)) static void unloading(void)
{
    __cxa_atexit(at_exit, NULL, NULL);
}

/* Shells and Python's workers end so. The child of a vfork must leave its parent's lock alone. */
HT_EXPORT void _exit(int status)
{
    bool first = HT_SYS(getpid, 0) == first_pid;

    ht_leaving_drain();
    if (first || ht_writers())
        ht_rpd_flush(first);
    HT_NEXT(_exit)(status);
    __builtin_unreachable();
}

HT_EXPORT void _Exit(int status)
{
    _exit(status);
}
/* NOLINTEND(bugprone-reserved-identifier) */
