/*
 * A stand-in Level Zero driver. Each queue and immediate list has a thread for an engine. What the
 * specification forbids ends the process. Files that comments name are those of Intel's driver, in
 * intel/compute-runtime 26.31 under level_zero/core/source. The environment sets what goes wrong:
 *
 *   STAND_IN_FAIL     a function that fails, by its name here
 *   STAND_IN_SPARE    how many calls of that function succeed first
 *   STAND_IN_WRAP_MS  how long after its first use the 32-bit kernel clock wraps
 *   STAND_IN_BITS     how many bits that clock has instead
 *   STAND_IN_NO_TIMES if set, timestamps are zero
 *   STAND_IN_SWAPPED  if set, each command ends before it starts
 *   STAND_IN_REFUSE   if set, no kernel or copy may signal a timestamp event
 *   STAND_IN_BLOCK_MS how long a query of an unsignalled event takes
 */
#ifndef TESTS_ZE_DRIVER_H
#define TESTS_ZE_DRIVER_H

#include "newer.h"

#include <level_zero/ze_ddi.h>
#include <level_zero/zes_ddi.h>
#include <level_zero/zet_ddi.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define TICKS_PER_SECOND 19200000
#define COPY_GROUP 1

enum kind { FREED, CONTEXT, QUEUE, LIST, POOL, EVENT, MODULE, KERNEL, MEMORY, IMAGE, FENCE, GRAPH };

enum action { LAUNCH, COPY, FILL, BARRIER, RESET, QUERY, FINISH };

struct command {
    struct command *next;
    enum action action;
    struct object *signal, *wait, *subject; /* events; the subject is reset or queried */
    struct object *list;                    /* for FINISH, the fence */
    void *to;
    const void *from;
    size_t size;
    uint64_t ticks;
    uint8_t pattern;
};

struct commands {
    struct command *first, *last;
};

/* One type for every handle, so that a freed one comes back as any other kind. */
struct object {
    struct object *next; /* among those that are free, or among allocations */
    enum kind kind;
    struct object *context, *parent;
    size_t children;
    size_t uses, waits; /* by commands that have been submitted and are not over */
    uint32_t flags, count, ordinal;
    bool *taken; /* a pool's places */
    bool signalled, immediate, closed, stopping;
    bool counts;                     /* a counter-based event, or a pool of them */
    bool converted, never_converted; /* any other event, as an in-order list may make it one */
    const struct command *latest;    /* the one that such an event stands for */
    bool in_order;
    bool tied; /* a timestamp event, to its in-order list, until the host sees it signalled */
    struct object *graph;   /* that a list is captured into, or an event was signalled in */
    struct object *printer; /* the kernel whose output a wait for this event prints */
    bool talks;             /* a kernel that calls printf */
    ze_kernel_timestamp_result_t times;
    struct commands recorded, queued;
    pthread_t engine;
    ze_memory_type_t type;
    char *data;
    size_t size;
    uint64_t ticks;
};

/* One lock covers everything, and one condition stands for every change. */
extern pthread_mutex_t lock;
extern pthread_cond_t changed;

int enter(void);
void leave(int *unused);
bool fails(const char *function);
void require(bool condition, const char *rule);

#define ENTER                                                                                      \
    __attribute__((cleanup(leave), unused)) int entered = enter();                                 \
    if (fails(__func__))                                                                           \
    return ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY

struct object *as(enum kind kind, const void *handle);
void *create(enum kind kind, struct object *parent);
ze_result_t destroy(struct object *object);

uint32_t kernel_clock_bits(void);
uint64_t device_ticks(void);
void engine_start(struct object *owner);
void engine_stop(struct object *owner);
void engine_submit(struct object *owner, const struct command *command);
void commands_add(struct commands *commands, const struct command *command);

#define EVENTS ze_event_handle_t signal, uint32_t count, ze_event_handle_t *waits
ze_result_t append_copy(ze_command_list_handle_t list, void *to, const void *from, size_t size,
                        EVENTS);
ze_result_t append_barrier(ze_command_list_handle_t list, EVENTS);

/* Each file fills its part of the loader's tables. */
void fill_objects(ze_dditable_t *core);
void fill_devices(ze_dditable_t *core, zes_dditable_t *sysman);
void fill_events(ze_dditable_t *core);
void fill_images(ze_dditable_t *core);
void fill_lists(ze_dditable_t *core);
void *event_extension(const char *name);
void *list_extension(const char *name);
void *graph_extension(const char *name);

/* False if the list cannot signal that event. */
bool event_assign(struct object *event, const struct object *list);

/* False if the list is not being captured, and so is to run the command. */
bool graph_capture(struct object *list, const struct command *command);

#endif
