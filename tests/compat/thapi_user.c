/* A program written for THAPI. Each stretch makes a power of two of calls, so sums tell which. */
#include "opencl.h"

#include <thapi-ctl.h>
#include <thapi.h>

static void control(void)
{
    CHECK(thapi_ctl_init() == 0);
    ping(1);
    CHECK(thapi_ctl_start() == 0);
    ping(2);
    CHECK(thapi_ctl_stop() == 0);
    ping(4);
    thapi_ctl_destroy();
}

static void toggle(void)
{
    ping(1);
    thapi_start();
    ping(2);
    thapi_stop();
    ping(4);
}

MAIN(SCENARIO(control), SCENARIO(toggle))
