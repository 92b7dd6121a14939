/* NCCL's and RCCL's communicators, and what each member has asked of them. */
#ifndef HT_ANALYSIS_EXPLAIN_NCCL_H
#define HT_ANALYSIS_EXPLAIN_NCCL_H

#include "analysis/explain/devices.h"

struct ht_nccl_comm {
    uint64_t id;
    int32_t size;                              /* 0, until the end, for one made from another */
    HT_VECTOR(struct ht_nccl_member *) joined; /* in the order seen */
    struct ht_nccl_member **members;           /* at the end, by rank; NULL where none was seen */
    bool has_job_ranks;                        /* at the end: its ranks are the job's own */
    bool lacks;                                /* some member's calls are missing */
    HT_VECTOR(int32_t) excluded;               /* if it was shrunk, the parent's ranks left out */
    struct ht_party *absent, *unsplit;         /* those that have not joined it; or split it */
};

/* A communicator as one of its ranks has it. */
struct ht_nccl_member {
    struct ht_nccl_comm *comm;
    const struct ht_traced_process *process;
    struct ht_nccl_member *parent; /* if it was made from another */
    int32_t key, rank;
    uint64_t splits;
    size_t mark;
};

enum ht_nccl_way { HT_NCCL_ALL, HT_NCCL_TO, HT_NCCL_FROM };

/* A member's collectives, or its messages to or from one peer. They match in their order. */
struct ht_nccl_channel {
    struct ht_nccl_member *member;
    enum ht_nccl_way way;
    int32_t peer;
    uint64_t posted;
    uint64_t unfinished; /* at the end: how many of the last are */
};

struct ht_nccl_thread {
    uint64_t group;
    size_t group_depth;
    HT_VECTOR(struct ht_nccl_member *) joining; /* of its latest call or group that made any */
    size_t made;                                /* how many of the last of those are that call's */
};

struct ht_hang_nccl {
    struct ht_dict comms;    /* by id */
    struct ht_dict handles;  /* members, by process and handle */
    struct ht_dict channels; /* by member, way and peer */
    struct ht_dict awaited;  /* members, by process and the variable that is to get their handle */
    struct ht_dict unknown;  /* by process, the handles that were used with no member known */
    struct ht_dict threads, meetings;
    uint64_t groups;
};

struct ht_nccl_channel *ht_nccl_channel(struct ht_hang_nccl *nccl, struct ht_nccl_member *member,
                                        enum ht_nccl_way way, int32_t peer);

/* Whether two functions are the same collective, as ncclBcast and ncclBroadcastConfig are. */
bool ht_nccl_same_collective(const char *a, const char *b);

/* Gives each communicator its `members`. */
void ht_nccl_number_members(struct ht_hang_nccl *nccl);

void ht_nccl_meetings_free(struct ht_hang_nccl *nccl);

#endif
