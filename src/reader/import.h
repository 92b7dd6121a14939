/* Other tools' traces, which are read by way of a temporary trace of ours. See `importers`. */
#ifndef HT_READER_IMPORT_H
#define HT_READER_IMPORT_H

#include "util/registry.h"

struct ht_importer {
    /* Says nothing, and is quick: it is asked about every trace, ours too. */
    bool (*recognises)(const char *path);
    /* Writes a trace into the empty `folder`. Reports why not, and returns false. */
    bool (*convert)(const char *path, const char *folder);
};

#endif
