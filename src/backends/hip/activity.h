/*
 * Device times from HIP's activity records, which is how AMD's roctracer gets them. The runtime has
 * one slot for a tracer's callback (hipRegisterTracerCallback), which it calls:
 *
 *   1. at the start of each API call, for an id to stamp on the commands that the call makes;
 *   2. as it makes each command, to ask whether to time it;
 *   3. with a record of each finished command, on a thread of its own. It does so in batches: after
 *      the program waits on a stream, or after about 1,000 commands.
 *
 * tracer.c holds the slot and speaks that protocol. flights.c matches records with their launches.
 */
#ifndef HT_BACKENDS_HIP_ACTIVITY_H
#define HT_BACKENDS_HIP_ACTIVITY_H

#include "backends/hip/runtime.h"

/* Our ids have this bit, which a profiler's counter never reaches. Alone, it marks no launch. */
#define HT_HIP_OUR_ID (UINT64_C(1) << 63)

enum ht_hip_operation { HT_HIP_DISPATCH, HT_HIP_COPY };

/* The runtime's activity_record_t (rocclr/platform/prof_protocol.h). */
struct ht_hip_record {
    uint32_t domain, command, operation;
    uint64_t id, begin_ns, end_ns;
    int32_t node;
    uint64_t queue;
    union {
        uint64_t bytes;
        const char *name; /* of a dispatch; it lasts only during the callback */
    };
};

/* What the runtime has asked during one launch, on the launching thread. */
struct ht_hip_questions {
    uint64_t id; /* the answer to the first */
    bool for_id, about_dispatch;
    bool in_call;          /* one that was given the id, and has not returned */
    uint32_t about_copies; /* it asks once for each copy or fill, but often for a dispatch */
    struct ht_hip_questions *outer;
};

/* What a launch knows of its work, and the records do not. */
struct ht_hip_origin {
    struct ht_launch launch;
    struct ht_gpu_work work;
    struct ht_gpu_place place;
    bool is_single; /* it has one record */
};

/* In records.c. Writes the record's event, or counts it as lost. */
void ht_hip_report_record(const struct ht_hip_record *record, const struct ht_hip_origin *origin);

/* ---- tracer.c ---- */

/* Call it before any other call into HIP, so that a running profiler sees none of ours. */
void ht_hip_tracer_take_slot(void);

/* One of these follows, after ht_hip_survey and inside ht_hip_enter. */
void ht_hip_tracer_start(void);
void ht_hip_tracer_leave_slot(void);

/* Why records cannot be had now, or NULL. */
const char *ht_hip_tracer_obstacle(void);

/* Has the runtime's questions on this thread answered for a launch, and noted. */
void ht_hip_tracer_listen(struct ht_hip_questions *questions);

/* Returns false if the slot proves to have been taken from us. `ok` is the launch's outcome. */
bool ht_hip_tracer_stop_listening(struct ht_hip_questions *questions, bool ok);

/* ---- flights.c: a flight is a launch whose records have not all come ---- */

/* A graph's records cannot be counted in advance. */
#define HT_HIP_ANY_NUMBER UINT32_MAX

/* NULL if there is no memory for it. */
struct ht_hip_flight *ht_hip_flight_begin(const struct ht_call *call, uintptr_t stream);

/* `work` is NULL if the launch failed. */
void ht_hip_flight_launched(struct ht_hip_flight *flight, const struct ht_gpu_work *work,
                            uint32_t kernels);

bool ht_hip_flights_exist(void);
void ht_hip_flights_take(const struct ht_hip_record *record);

/* Has the runtime deliver the records of each idle stream, and waits a little for them. */
void ht_hip_flights_drain(void);

void ht_hip_flights_forked(void);

#endif
