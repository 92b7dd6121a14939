/*
 * What the files of the back end share. Everything here needs ht_ze_enter. Its lock is held across
 * our own calls into the driver, none of which waits for a device, since an event must not be reset
 * or destroyed while another thread reads it. It is never held across one of the program's calls.
 */
#ifndef HT_BACKENDS_ZE_STATE_H
#define HT_BACKENDS_ZE_STATE_H

#include "backends/ze/ze.h"
#include "capture/device.h"
#include "capture/table.h"

/* A device's counter and the trace's clock at one moment. `ns` is 0 if the driver will not say. */
struct ht_ze_anchor {
    uint64_t ticks, ns;
};

struct ht_ze_device {
    ze_device_handle_t handle;
    uint32_t number;
    uint64_t ticks_per_second, mask;
    struct ht_ze_anchor anchor;
    struct ht_device_clock clock; /* for want of an anchor */
};

/* A command's first and last tick. */
struct ht_ze_stamp {
    uint64_t start, end;
};

/* An event of ours. */
struct ht_ze_event {
    struct ht_ze_event *next_unused, *next_made;
    ze_event_handle_t handle;
    ze_event_pool_handle_t pool; /* set in the first event of each pool, which owns it */
    struct ht_ze_supply *supply;
    bool taken;        /* by a command */
    bool never_counts; /* the driver will not turn it into a counter-based event */

    /* The program's event whose place it took on a kernel, until the program has waited. */
    ze_event_handle_t replaces;
};

/* Our events for one device in one context, and the lists that draw on them. */
struct ht_ze_supply {
    struct ht_ze_supply *next;
    ze_context_handle_t context;
    struct ht_ze_device *device;
    struct ht_ze_event *unused, *made;
    size_t made_count;
    ze_event_pool_handle_t pool; /* the latest */
    struct ht_ze_list *lists;
};

/* What a device event says of a command. */
struct ht_ze_work {
    const char *name;
    bool is_kernel;
    uint32_t grid[3], block[3];
    uint64_t bytes; /* moved; for a kernel, its shared memory */
};

struct ht_ze_command {
    struct ht_ze_command *next;
    struct ht_ze_work work;
    ze_event_handle_t event; /* where its times appear */
    bool borrows;            /* that is one of the program's events */
    struct ht_ze_event *own; /* ours: `event`, or one that a barrier signals after a borrower */
    bool has_reset;          /* the list resets `own` ahead of the command */
    bool forwards;           /* a barrier waits for `own`, to signal the program's event */
    uint64_t index;          /* among the list's commands that have an event of ours */

    /* What `own`, or else `event`, held before the command was submitted. */
    struct ht_ze_stamp stale;
};

struct ht_ze_list {
    struct ht_ze_list *next, **link; /* in its supply */
    struct ht_ze_list *next_busy;
    ze_command_list_handle_t handle;
    struct ht_ze_supply *supply;
    bool immediate, in_order, busy;
    bool hands_off; /* nothing of ours may go into it */
    bool refuses;   /* the driver will take no event of ours there */
    uint64_t own_count;
    struct ht_ze_pending *first, *last;

    /* An immediate list's. */
    uint64_t finished;          /* the highest index seen to finish */
    struct ht_ze_event *parked; /* that command's event, if a barrier may still need it */

    /* A regular list's. */
    uint32_t ordinal;
    bool confused; /* its runs can no longer be told apart */
    struct ht_ze_command *commands, *last_command;
    struct ht_ze_command *overwrites; /* untimed ones that signal a timestamp event */
    uint64_t untimed;
    uintptr_t queue;             /* of the latest run */
    uint64_t execution;          /* which call made that run */
    struct ht_ze_rescue *rescue; /* what was submitted just ahead of the coming run */
};

/* One call that submitted work. It is retired when the last holder lets go. */
struct ht_ze_run {
    struct ht_launch launch;
    uintptr_t queue;
    size_t holders;
    bool wanted; /* else it is followed only to tell its times from the next run's */
};

/* One run of one command. */
struct ht_ze_pending {
    struct ht_ze_pending *next;
    struct ht_ze_command command;
    struct ht_ze_anchor anchor;
    struct ht_ze_list *list;
    struct ht_ze_run *run;               /* NULL once it is settled */
    struct ht_ze_loan *loan;             /* set if it reads one of the program's events */
    struct ht_ze_rescue *before, *after; /* those submitted on either side of its run */
    bool discarded; /* its times are lost, and it is followed only to get our event back */
};

/* One of the program's events that has timestamps. */
struct ht_ze_loan {
    struct ht_ze_pending *reader;
    bool contested; /* several commands may write it, until the program resets it */
    bool counts;    /* counter-based: it is never reset, and stands for its latest command */
    bool may_block; /* asking about it could wait for its command; see ht_ze_may_count */

    /* A command that is not timed, such as a barrier, may be yet to write it. */
    bool overwritten;
    struct ht_ze_stamp before; /* what it held when that command was submitted */
};

/* A list of ours that copies out one run's times before the next run overwrites them. */
struct ht_ze_rescue {
    struct ht_ze_supply *supply;
    ze_command_list_handle_t list;
    struct ht_ze_event *done;
    struct ze_kernel_timestamp_result_t *times;
    size_t holders;
};

/* Records of one size that are not in use. */
struct ht_ze_spares {
    void *first;
};

extern struct ht_ze_state {
    struct ht_lock lock;
    struct ht_table devices, lists, kernels, pools, events, images;
    struct ht_table captures;     /* the lists on which a capture was begun, and has not ended */
    struct ht_table replacements; /* from the program's event to ours that `replaces` it */
    struct ht_ze_supply *supplies;
    struct ht_ze_list *busy;
    uint64_t submitted, executions;
    unsigned slow_answers; /* in a row; see ht_ze_driver_blocks */
    struct {
        struct ht_ze_spares supplies, events, lists, commands, runs, pendings, loans, rescues,
            kernels;
    } spare;
} ht_ze;

/* state.c. False if devices are not timed, or if this thread is already inside. */
bool ht_ze_enter(void);
void ht_ze_leave(void);
void *ht_ze_new(struct ht_ze_spares *spares, size_t size); /* zeroed, or NULL */
void ht_ze_free(struct ht_ze_spares *spares, void *record);

/* devices.c. NULL for a device whose times cannot be read. */
struct ht_ze_device *ht_ze_device(ze_device_handle_t handle);

/* clock.c */
void ht_ze_anchor_refresh(struct ht_ze_device *device);
bool ht_ze_to_host(struct ht_ze_device *device, struct ht_ze_anchor anchor,
                   const struct ht_launch *launch, struct ht_ze_stamp stamp,
                   struct ht_device_times *times);

/* supply.c. An event comes unsignalled, and goes back once no device refers to it. */
struct ht_ze_supply *ht_ze_supply(ze_context_handle_t context, ze_device_handle_t device);
struct ht_ze_event *ht_ze_event_take(struct ht_ze_supply *supply);
void ht_ze_event_give(struct ht_ze_event *event);

/* Keeps `own` out of the supply until the program's event is waited for, replaced or destroyed. */
void ht_ze_event_replace(ze_event_handle_t theirs, struct ht_ze_event *own);

/* query.c. Once the driver has been seen to block, nothing more is timed. */
ze_result_t ht_ze_event_read(ze_event_handle_t event, struct ht_ze_stamp *stamp);
bool ht_ze_driver_blocks(void);
bool ht_ze_may_count(const struct ht_ze_list *list, const struct ht_ze_loan *loan);

/* events.c */
bool ht_ze_event_is_plain(ze_event_handle_t handle);
struct ht_ze_loan *ht_ze_loan(ze_event_handle_t handle);

/* Settles the event's reader, if it has one, as lost if need be: another command is to write it. */
void ht_ze_loan_recall(ze_event_handle_t handle);

/* A command that is not timed is being submitted, and will signal the event. `list` may be NULL. */
void ht_ze_loan_overwrite(const struct ht_ze_list *list, ze_event_handle_t handle);

/* The same when the command is appended: now, or whenever a regular `list` is run. */
void ht_ze_event_overwrite(struct ht_ze_list *list, ze_event_handle_t handle);

/* Whether a struct of that type extends `desc`, which the driver has accepted. */
bool ht_ze_is_extended(const void *desc, ze_structure_type_t type);

/* graphs.c. Whether what is appended to an immediate list now could become part of a graph. */
bool ht_ze_capturing(void);

/* lists.c */
struct ht_ze_list *ht_ze_list(ze_command_list_handle_t handle);
void ht_ze_list_free(struct ht_ze_list *list);

/* append.c, which enters by itself. */
void ht_ze_append_end(struct ht_ze_append *append, bool ok, const struct ht_ze_work *work);

/* pending.c. The caller of ht_ze_run_open is the first holder. A run is NULL without memory. */
struct ht_ze_run *ht_ze_run_open(const struct ht_call *call, uintptr_t queue);
void ht_ze_run_close(struct ht_ze_run *run);
void ht_ze_pending_add(struct ht_ze_list *list, struct ht_ze_run *run,
                       const struct ht_ze_command *command);
bool ht_ze_pending_try(struct ht_ze_pending *pending); /* whether it is now settled */
void ht_ze_pending_lose(struct ht_ze_pending *pending);
void ht_ze_pending_end_loan(struct ht_ze_pending *pending); /* loses it, but not our event */
void ht_ze_list_poll(struct ht_ze_list *list, size_t lookahead);
bool ht_ze_list_give_up(struct ht_ze_list *list); /* whether anything was unfinished */
void ht_ze_poll(size_t lookahead);

/* rescue.c. The caller of ht_ze_rescue_submit is the first holder. A null one is ignored. */
struct ht_ze_rescue *ht_ze_rescue_submit(const struct ht_ze_list *list);
struct ht_ze_rescue *ht_ze_rescue_hold(struct ht_ze_rescue *rescue);
void ht_ze_rescue_release(struct ht_ze_rescue *rescue);
ze_result_t ht_ze_rescue_read(const struct ht_ze_rescue *rescue, uint64_t index,
                              struct ht_ze_stamp *stamp);

/* Each place warns once, as ht_warn itself is too slow for every command. */
#define HT_ZE_WARN(...)                                                                            \
    do {                                                                                           \
        static _Atomic bool warned;                                                                \
                                                                                                   \
        if (!atomic_exchange(&warned, true))                                                       \
            ht_warn("Level Zero: " __VA_ARGS__);                                                   \
    } while (0)

#endif
