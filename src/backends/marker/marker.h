/* Ranges and marks, whichever marker API they come through. A `domain` must last, or be NULL. */
#ifndef HT_BACKENDS_MARKER_MARKER_H
#define HT_BACKENDS_MARKER_MARKER_H

#include "capture/range.h"
#include "generated/marker.h"

/* Keeps the ids that ROCTx chooses, and those of ITT's events and tasks, apart from ours. */
#define HT_MARKER_ROCTX (UINT64_C(1) << 52)
#define HT_MARKER_ITT (UINT64_C(1) << 62)
#define HT_MARKER_ITT_TASK (UINT64_C(1) << 63)

extern const struct ht_backend ht_marker_backend;

/* The stacks of ranges that are in no domain. A domain's stack goes by the domain's handle. */
enum { HT_STACK_OWN = 1, HT_STACK_NVTX, HT_STACK_ROCTX, HT_STACK_RPD };

/* Each returns the range's depth in its stack, from 0; or -1 if there is none to pop. */
int ht_marker_push(uintptr_t stack, const void *caller, const char *name, const char *domain);
int ht_marker_pop(uintptr_t stack);

/* Pushes on HT_STACK_RPD a call that the program describes. */
void ht_marker_push_call(const void *caller, const char *name, const char *domain,
                         const char *args);

void ht_marker_mark(const void *caller, const char *name, const char *domain);

/* An `id` of 0 has one chosen. Returns the id. */
uint64_t ht_marker_start(uint64_t id, const char *name, const char *domain);
void ht_marker_end(uint64_t id);

void ht_marker_name_thread(const char *name);

/* A `thread` of 0 stands for the whole process. */
void ht_marker_pause(uint64_t thread);
void ht_marker_resume(uint64_t thread);

/* NVTX's plain calls and its payload extension share these. A domain's handle is its name. */
static inline uintptr_t ht_nvtx_stack(const char *domain)
{
    return domain ? (uintptr_t)domain : HT_STACK_NVTX;
}
int ht_nvtx_pop(const char *domain);
void ht_nvtx_end(const char *domain, uint64_t id);
void ht_nvtx_payloads_forked(void);

/* Exported without the prefix. */
void ht_tool_hetrace_start(void);
void ht_tool_hetrace_stop(void);
void ht_tool_hetrace_range_push(const char *name);
void ht_tool_hetrace_range_pop(void);
void ht_tool_hetrace_mark(const char *name);
int ht_tool_InitializeInjectionNvtx2(const void *(*export_table)(uint32_t id));
int ht_tool_InitializeInjectionNvtxExtension(const void *module_info);
void ht_tool___itt_api_init(void *global);

#endif
