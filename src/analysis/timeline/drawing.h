/* What the parts of the timeline share while it is drawn. Times here count from the epoch. */
#ifndef HT_ANALYSIS_TIMELINE_DRAWING_H
#define HT_ANALYSIS_TIMELINE_DRAWING_H

#include "analysis/timeline/canvas.h"
#include "analysis/timeline/lanes.h"
#include "reader/steps.h"

/* A process's rows for a device's queue, or for its ranges that need not nest. */
struct ht_band {
    const struct ht_traced_process *process;
    const char *api; /* NULL for ranges */
    uint64_t device, queue;
    unsigned queue_number; /* from 1 on its device; 0 if the work names no queue */
    struct ht_lanes lanes;
    HT_VECTOR(struct ht_track *) tracks;
};

struct ht_drawn_process {
    struct ht_track *track; /* NULL until something is drawn in it */
    uint64_t last_ns;
    bool has_python;
    bool replaced; /* by another with its pid */
    bool has_main; /* a thread has taken the id that is also the pid */
};

/* Slices that nest. It takes another track each time that they go past what one can hold. */
struct ht_stack {
    HT_VECTOR(struct ht_track *) tracks;
    size_t depth; /* how many are open */
};

/* Marker ranges need not nest in Python's calls, so where there are such calls they stand apart. */
enum ht_stack_kind { HT_STACK_CALLS, HT_STACK_RANGES, HT_STACK_KINDS };

struct ht_drawn_thread {
    struct ht_stack stacks[HT_STACK_KINDS];
    size_t considered; /* how many of its open calls are drawn, or are never to be */
    uint64_t last_ns;  /* of its event before this one */
};

struct ht_drawing {
    struct ht_steps steps;
    uint64_t from_ns, to_ns;
    uint64_t last_ns; /* of the latest event */
    uint64_t slices, arrows;
    struct ht_map texts;

    /* tracks.c */
    HT_VECTOR(struct ht_track *) tracks;
    HT_VECTOR(struct ht_drawn_process) processes;
    HT_VECTOR(struct ht_drawn_thread) threads;
    struct ht_dict hosts, pids, bands, queue_counts, given_names;
    struct ht_map ids;
    uint32_t spare_ids;

    /* arguments.c */
    HT_VECTOR(struct ht_argument) arguments;
    HT_VECTOR(const char **) keys; /* for each class, what its fields are shown as */
    struct ht_dict origins;
    struct ht_out values;

    /* work.c. Launches are in the newer of two generations, or else the older. */
    struct ht_dict launches[2], open_ranges;
    const char *device_api, *device_category;
    uint64_t work_too_early;

    /* counters.c */
    struct ht_dict counters, allocations;
    HT_VECTOR(struct ht_memory_roles *) memory_roles; /* for each class */

    /* messages.c */
    uint64_t messages_in_doubt, messages_too_early;

    struct ht_canvas canvas;
};

static inline bool ht_drawing_shows(const struct ht_drawing *drawing, uint64_t begin, uint64_t end)
{
    return begin <= drawing->to_ns && end >= drawing->from_ns;
}

/* A place for the canvas. A time outside the window moves to its edge. */
static inline struct ht_tip ht_drawing_tip(const struct ht_drawing *drawing,
                                           const struct ht_track *track, uint64_t time_ns)
{
    time_ns = HT_MAX(HT_MIN(time_ns, drawing->to_ns), drawing->from_ns);
    return (struct ht_tip){track, time_ns - drawing->steps.trace->start_ns};
}

/* A text that lasts as the drawing does. */
const char *ht_drawing_text(struct ht_drawing *drawing, const char *format, ...) HT_PRINTF(2, 3);

/* The same for a field's. NULL if it is empty or missing. */
const char *ht_drawing_field_text(struct ht_drawing *drawing, const struct ht_record *record,
                                  const char *field);

/* Each end of a slice takes the arguments that have been gathered since the last. */
void ht_draw_begin(struct ht_drawing *drawing, const struct ht_track *track, uint64_t time_ns,
                   const char *category, const char *name);
void ht_draw_end(struct ht_drawing *drawing, const struct ht_track *track, uint64_t time_ns);

/* Comes between the two ends of the slice that it points to. */
void ht_draw_arrow(struct ht_drawing *drawing, const char *name, struct ht_tip from,
                   struct ht_tip to);

/* tracks.c. A track is made when it is first asked for. */
void ht_tracks_note_step(struct ht_drawing *drawing, const struct ht_step *step);
bool ht_tracks_take_name(struct ht_drawing *drawing, const struct ht_step *step);
struct ht_track *ht_track_add(struct ht_drawing *drawing, enum ht_track_kind kind,
                              const struct ht_track *group, char *name);
struct ht_track *ht_host_track(struct ht_drawing *drawing, const struct ht_host *host);
struct ht_track *ht_process_track(struct ht_drawing *drawing,
                                  const struct ht_traced_process *process);
struct ht_track *ht_thread_track(struct ht_drawing *drawing, const struct ht_traced_thread *thread,
                                 enum ht_stack_kind kind, size_t depth);
/* A row that is free for that time: of the queue that ran `work`, or for NULL of the ranges. */
struct ht_track *ht_band_track(struct ht_drawing *drawing, const struct ht_traced_process *process,
                               const struct ht_record *work, struct ht_stretch stretch);
void ht_tracks_finish(struct ht_drawing *drawing);

/* arguments.c */
void ht_gather_number(struct ht_drawing *drawing, const char *key, uint64_t number);
void ht_gather_label(struct ht_drawing *drawing, const char *key, const char *label);
/* `entry` is that of an exit's call, and otherwise NULL. */
void ht_gather_fields(struct ht_drawing *drawing, const struct ht_record *record,
                      const struct ht_record *entry);
void ht_gather_origin(struct ht_drawing *drawing, const char *key, struct ht_origin *origin);
/* Says so if the window cuts a slice. */
void ht_gather_cut(struct ht_drawing *drawing, uint64_t begin, uint64_t end);
void ht_gather_done(struct ht_drawing *drawing);
void ht_gather_free(struct ht_drawing *drawing);

/* calls.c */
void ht_calls_step(struct ht_drawing *drawing, const struct ht_step *step);
void ht_calls_finish(struct ht_drawing *drawing, const struct ht_traced_thread *thread,
                     uint64_t end_ns);
/* The track on which the thread's innermost call is drawn, or would be. */
struct ht_track *ht_calls_track(struct ht_drawing *drawing, const struct ht_traced_thread *thread);

/* work.c */
void ht_work_launched(struct ht_drawing *drawing, const struct ht_open_call *call,
                      const struct ht_track *track);
void ht_work_forget(struct ht_drawing *drawing, uint64_t correlation);
void ht_work_draw(struct ht_drawing *drawing, const struct ht_step *step);
bool ht_ranges_step(struct ht_drawing *drawing, const struct ht_step *step);
void ht_work_finish(struct ht_drawing *drawing);

/* messages.c. The model draws as it is fed. */
struct ht_mpi_job *ht_messages_open(struct ht_drawing *drawing);
void ht_messages_report(const struct ht_drawing *drawing);

/* counters.c */
void ht_counters_take_exit(struct ht_drawing *drawing, const struct ht_step *step);
void ht_counters_take_sample(struct ht_drawing *drawing, const struct ht_step *step);
void ht_counters_finish(struct ht_drawing *drawing);

/* The latest time at which the process may have been alive. */
uint64_t ht_drawing_process_end(const struct ht_drawing *drawing,
                                const struct ht_traced_process *process);

#endif
