/* libhetrace-ctl.so: what an untraced program gets. A preloaded libhetrace.so comes before it. */
#include <hetrace/hetrace.h>

void hetrace_start(void)
{
}

void hetrace_stop(void)
{
}

void hetrace_range_push(const char *name)
{
    (void)name;
}

void hetrace_range_pop(void)
{
}

void hetrace_mark(const char *name)
{
    (void)name;
}
