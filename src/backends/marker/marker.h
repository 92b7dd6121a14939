/* Ranges and marks, whichever marker API they come through. A `domain` may be NULL. */
#ifndef HT_BACKENDS_MARKER_MARKER_H
#define HT_BACKENDS_MARKER_MARKER_H

#include "generated/marker.h"

/* Keeps the ids that ROCTx chooses, and those of ITT's events, apart from ours. */
#define HT_MARKER_ROCTX (UINT64_C(1) << 52)
#define HT_MARKER_ITT (UINT64_C(1) << 62)

extern const struct ht_backend ht_marker_backend;

/* Each returns the range's depth, from 0; or -1 if there is none to pop. */
int ht_marker_push(const void *caller, const char *name, const char *domain);
int ht_marker_pop(void);

void ht_marker_mark(const void *caller, const char *name, const char *domain);

/* An `id` of 0 has one chosen. Returns the id. */
uint64_t ht_marker_start(uint64_t id, const char *name, const char *domain);
void ht_marker_end(uint64_t id);

void ht_marker_name_thread(const char *name);

/* Exported without the prefix. */
void ht_tool_hetrace_start(void);
void ht_tool_hetrace_stop(void);
void ht_tool_hetrace_range_push(const char *name);
void ht_tool_hetrace_range_pop(void);
void ht_tool_hetrace_mark(const char *name);
int ht_tool_InitializeInjectionNvtx2(const void *(*export_table)(uint32_t id));
void ht_tool___itt_api_init(void *global);

#endif
