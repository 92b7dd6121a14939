/* What the reader asks of the babeltrace2 plugin, which it loads to read LTTng's traces. */
#ifndef HT_READER_LTTNG_H
#define HT_READER_LTTNG_H

#include "reader/trace.h"

/* Converts these CTF folders to one trace of ours. Reports why not, and returns false. */
typedef bool ht_babeltrace_import(const ht_paths *folders, const char *output);
#define HT_BABELTRACE_ENTRY hetrace_private_import

/* How LTTng's metadata begins when it is in packets, as its daemon writes it. */
#define HT_METADATA_PACKET_MAGIC 0x75D11D57U

#endif
