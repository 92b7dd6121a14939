/*
 * Under Yama's default rule, as on Ubuntu, only an ancestor may read a process's memory. The
 * sampler is the program's sibling, so each process names the launcher, whose descendants then may.
 */
#include "backends/sample/permit.h"

#include "session/session.h"
#include "session/text.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/prctl.h>

static long launcher;

static void permit(void)
{
    HT_SYS(prctl, PR_SET_PTRACER, launcher);
}

/* The variable may have been passed on to another host, where the pid is someone else's. */
__attribute__((constructor)) static void permit_sampler(void)
{
    const char *value = getenv(HT_SAMPLER_VARIABLE);
    char here[HT_HOST_NAME_SIZE];

    if (!value)
        return;
    for (; *value >= '0' && *value <= '9' && launcher < INT_MAX; value++)
        launcher = 10 * launcher + (*value - '0');
    ht_host_name(here);
    if (*value == '@' && ht_compare(value + 1, here) == 0) {
        permit();
        pthread_atfork(NULL, NULL, permit);
    }
}
