/* The table is ours because glibc's sigabbrev_np is newer than the systems that clusters run. */
#include "util/signal_name.h"

#include "schema/base.h"

#include <signal.h>
#include <stdio.h>

#define NAMED(signal) [signal] = #signal

static const char *const names[] = {
    NAMED(SIGHUP),  NAMED(SIGINT),  NAMED(SIGQUIT),   NAMED(SIGILL),    NAMED(SIGTRAP),
    NAMED(SIGABRT), NAMED(SIGBUS),  NAMED(SIGFPE),    NAMED(SIGKILL),   NAMED(SIGUSR1),
    NAMED(SIGSEGV), NAMED(SIGUSR2), NAMED(SIGPIPE),   NAMED(SIGALRM),   NAMED(SIGTERM),
    NAMED(SIGXCPU), NAMED(SIGXFSZ), NAMED(SIGVTALRM), NAMED(SIGSTKFLT), NAMED(SIGPROF),
    NAMED(SIGIO),   NAMED(SIGPWR),  NAMED(SIGSYS),
};

struct ht_signal_name ht_signal_name(int number)
{
    struct ht_signal_name name;

    if ((size_t)number < HT_COUNT(names) && names[number])
        snprintf(name.text, sizeof name.text, "%s", names[number]);
    else
        snprintf(name.text, sizeof name.text, "signal %d", number);
    return name;
}
