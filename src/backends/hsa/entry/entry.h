/* How the library that HSA loads as a tool reaches the tracer. */
#ifndef HT_BACKENDS_HSA_ENTRY_H
#define HT_BACKENDS_HSA_ENTRY_H

#include "schema/base.h"

/* The runtime calls both under its own lock, in the first hsa_init and the last hsa_shut_down. */
HT_EXPORT bool hetrace_private_hsa_load(void *tables);
HT_EXPORT void hetrace_private_hsa_unload(void);

#endif
