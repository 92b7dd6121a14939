/* libthapi-ctl.so and libThapi.so: THAPI's names for hetrace_start and hetrace_stop. */
#include "thapi-ctl.h"
#include "thapi.h"

#include <hetrace/hetrace.h>

void thapi_start(void)
{
    hetrace_start();
}

#ifdef HT_STARTS_STOPPED
__attribute__((constructor))
#endif
void thapi_stop(void)
{
    hetrace_stop();
}

int thapi_ctl_init(void)
{
    return 0;
}

int thapi_ctl_start(void)
{
    hetrace_start();
    return 0;
}

int thapi_ctl_stop(void)
{
    hetrace_stop();
    return 0;
}

void thapi_ctl_destroy(void)
{
}
