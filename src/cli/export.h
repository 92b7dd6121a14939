/* The formats that `hetrace export` writes. Each registers itself in `exporters`. */
#ifndef HT_CLI_EXPORT_H
#define HT_CLI_EXPORT_H

#include "reader/trace.h"
#include "util/registry.h"

struct ht_exporter {
    const char *extension; /* with its dot */
    /* Reports why not, and returns false. */
    bool (*write)(struct ht_trace *trace, const char *path);
};

#endif
