/* The tools of this process, and their contexts. A set of contexts is a mask of their indices. */
#ifndef HT_BUFFER_TOOLS_H
#define HT_BUFFER_TOOLS_H

#include "buffer/kinds.h"
#include "buffer/queue.h"

#define HT_MAX_CONTEXTS 32

#define HT_EACH_CONTEXT(index, mask)                                                               \
    for (uint32_t rest = (mask), index; rest && (index = __builtin_ctz(rest), 1); /* NOLINT */     \
         rest &= rest - 1)

/* Runs each tool's hetrace_tool_initialize. Returns whether there is any. */
bool ht_tools_initialize(const struct ht_tap_host *host);

/* Delivers the last records, and runs each tool's `finalize`. */
void ht_tools_finalize(void);

/* Whether the threads that run callbacks end when idle, so as not to keep the process alive. */
void ht_tools_set_transient(bool transient);

void ht_tools_before_fork(void);
void ht_tools_after_fork(bool in_child);

bool ht_context_exists(hetrace_context_t context);
uint32_t ht_contexts_started(void);

/* Those that have enabled an operation; or, given UINT32_MAX, any of the kind. */
uint32_t ht_contexts_wanting(hetrace_kind_t kind, hetrace_operation_t operation);

struct ht_buffer *ht_context_buffer(unsigned index, hetrace_kind_t kind);

/* NULL if there is none. */
struct ht_buffer *ht_buffer_find(hetrace_buffer_t handle);

#endif
