/* Functions that the program gets from the driver by name. */
#include "backends/ze/ze.h"

void ht_ze_wrap_address(const char *name, void **address)
{
    if (name && address)
        *address = ht_route_wrap(name, *address);
}
