/*
 * Between the files of the CUPTI back end.
 *
 * A launch is remembered by the id that CUPTI's callback gives it. CUPTI writes records in buffers
 * of ours, and hands them back on any thread. One worker flushes, reads the buffers and reports the
 * work, so nothing that reads a record needs a lock of CUPTI's or holds one of the program's.
 */
#ifndef HT_BACKENDS_CUDA_CUPTI_PARTS_H
#define HT_BACKENDS_CUDA_CUPTI_PARTS_H

#include "backends/cuda/cupti.h"
#include "generated/cupti.h"

/* cupti_library.c */

#define HT_CUPTI_FUNCTIONS(X)                                                                      \
    X(GetVersion, uint32_t *version)                                                               \
    X(GetResultString, int result, const char **name)                                              \
    X(Subscribe, uintptr_t *subscriber, void *callback, void *data)                                \
    X(Unsubscribe, uintptr_t subscriber)                                                           \
    X(Finalize, void)                                                                              \
    X(EnableDomain, uint32_t enable, uintptr_t subscriber, int domain)                             \
    X(EnableCallback, uint32_t enable, uintptr_t subscriber, int domain, uint32_t which)           \
    X(GetCallbackName, int domain, uint32_t which, const char **name)                              \
    X(GetStreamIdEx, uintptr_t context, uintptr_t stream, uint8_t per_thread, uint32_t *id)        \
    X(ActivityRegisterTimestampCallback, uint64_t (*clock)(void))                                  \
    X(ActivityRegisterCallbacks, void *request, void *complete)                                    \
    X(ActivityEnable, int kind)                                                                    \
    X(ActivityDisable, int kind)                                                                   \
    X(ActivityFlushAll, uint32_t flags)                                                            \
    X(ActivityGetNextRecord, uint8_t *buffer, size_t size, void **record)                          \
    X(ActivityGetNumDroppedRecords, uintptr_t context, uint32_t stream, size_t *dropped)           \
    X(ActivityConfigureUnifiedMemoryCounter, void *counters, uint32_t count)

#define HT_CUPTI_MEMBER(name, ...) int (*name)(__VA_ARGS__); /* NOLINT(bugprone-macro-*) */

extern struct ht_cupti {
    HT_CUPTI_FUNCTIONS(HT_CUPTI_MEMBER)
    uint32_t version;
} ht_cupti;

#define HT_CUPTI_REASON_SIZE 256

/*
 * Binds each CUPTI that may suit, best first, until `subscribe` succeeds with one. If the program
 * has called a CUPTI, `programs` is that function. On failure it says why in `reason`.
 */
bool ht_cupti_find(int (*subscribe)(void), const void *programs, char reason[HT_CUPTI_REASON_SIZE]);

/* Whether a function belongs to the CUPTI that is bound. */
bool ht_cupti_has_function(const void *function);

const char *ht_cupti_error_name(int result);

/* cupti_static.c. Whether a CUPTI is linked into the program, where we cannot see it called. */
bool ht_cupti_is_linked_in(void);

/* cupti.c */

/* Lends CUPTI to the program, if we have it. */
void ht_cupti_lend(const void *function);

/* The worker calls this now and then. It does nothing while the program uses CUPTI. */
void ht_cupti_take_back(void);

void ht_cupti_disable_records(void);
bool ht_cupti_is_wanted(void);
bool ht_cupti_is_ours(void);
void ht_cupti_on_callback(void *data, uint32_t domain, uint32_t which, const void *details);

/* cupti_sharing.c */

struct ht_cupti_program {
    const void *function; /* one that it has called, or NULL */
    uintptr_t subscriber; /* its own, which we may borrow; or 0 */
    uint64_t (*clock)(void);
    bool is_using;
    uint64_t active_ns; /* when it last did anything, on the monotonic clock */
};
struct ht_cupti_program ht_cupti_program(void);

/* CUPTI's buffer callbacks are always these, which give each buffer back to whoever owns it. */
void ht_cupti_on_buffer_wanted(uint8_t **records, size_t *size, size_t *most_records);
void ht_cupti_on_buffer_done(uintptr_t context, uint32_t stream, uint8_t *records, size_t size,
                             size_t used);

/* cupti_flush.c. Whoever asks the worker waits for it, but not for long. */

int ht_cupti_worker_start(void);
void ht_cupti_worker_wake(void);

/* While it is off, the worker calls nothing of CUPTI's, and buffers come back unread. */
void ht_cupti_set_recording(bool on);
bool ht_cupti_is_recording(void);

enum ht_cupti_task {
    HT_CUPTI_AWAIT = 1,   /* give work in flight a moment to finish */
    HT_CUPTI_DISABLE = 2, /* have CUPTI make no more records */
    HT_CUPTI_EMPTY = 4,   /* take all records, finished or not, and retire every launch */
    HT_CUPTI_SALVAGE = 8, /* the same with no flush, since CUPTI has failed */
};
void ht_cupti_worker_ask(unsigned tasks);

/* cupti_buffers.c. Only the worker reads. */

void ht_cupti_give_buffer(uint8_t **records, size_t *size, size_t *most_records);

/* Returns false if the buffer is not ours. */
bool ht_cupti_buffer_returned(const uint8_t *records, size_t used);

/* Reports the records in the buffers that are back. Returns how many. */
size_t ht_cupti_read_returned(void);

/* Reports the finished records in those that CUPTI has held for this long. Returns how many. */
size_t ht_cupti_read_withheld(uint64_t age_ns);

/* How many buffers CUPTI has been given, and how many from the first on have all been read. */
struct ht_cupti_buffers {
    uint64_t given, back;
};
struct ht_cupti_buffers ht_cupti_buffers(void);
bool ht_cupti_holds_buffers(void);

/* cupti_records.c */

struct ht_cupti_activity {
    struct ht_gpu_work work; /* with no name, if the record is of no work that we report */
    uint64_t start, end;     /* in the trace's ticks */
    uint32_t device, context, stream, id;
    bool is_fault, is_write; /* a GPU's page fault is no work, and has only an address */
};
struct ht_cupti_activity ht_cupti_decode(const void *record);

/* cupti_activity.c */

void ht_cupti_on_launch_call(const struct CUpti_CallbackData *data);

/* Returns false, having done nothing, for a record that is not `delivered` and has no times yet. */
bool ht_cupti_on_record(const void *record, bool delivered);
void ht_cupti_retire_finished(void);
void ht_cupti_retire_all(void);
uint64_t ht_cupti_launch_count(void);

/* cupti_runtime.c */

/* Lets a static runtime's calls be recorded. Returns whether they are wanted. */
bool ht_cupti_open_runtime(void);

/* Records no more of them, and gives those that are open a moment to get their exits. */
void ht_cupti_close_runtime(void);

void ht_cupti_on_runtime_call(const struct CUpti_CallbackData *data);

#endif
