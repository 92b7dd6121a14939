/* The stacks of a whole live job, merged into one tree. */
#ifndef HT_INSPECT_STACKS_H
#define HT_INSPECT_STACKS_H

#include "session/session.h"
#include "util/map.h"
#include "util/ranks.h"

/* Under the root are the programs, and under each its frames. */
struct ht_stacks_node {
    const char *function; /* a program's is its path */
    const char *file;     /* "" if unknown */
    int line;
    bool is_python;
    uint64_t threads;                            /* that pass through it */
    uint64_t running, waiting;                   /* that end at it */
    ht_ranks ranks, pids;                        /* `pids` of the processes that have no rank */
    HT_VECTOR(struct ht_stacks_node *) children; /* in the order of their first ranks */
};

/* Zero is empty. It owns all that it points to. */
struct ht_stacks {
    struct ht_stacks_node root;
    uint64_t hosts, processes;
    bool complete; /* every thread of every host is there, with all its frames */
    struct ht_dict nodes;
    struct ht_map texts;
};

/* Asks every host, and reports what could not be seen. Reports why not, and returns false. */
bool ht_stacks_gather(struct ht_stacks *stacks, const char *trace);
void ht_stacks_free(struct ht_stacks *stacks);

void ht_stacks_write_text(const struct ht_stacks *stacks, struct ht_out *out);
void ht_stacks_write_json(const struct ht_stacks *stacks, struct ht_out *out);

/*
 * A host's answer, in records that each end in a NUL: "Pproblem"; and for each thread "Tpid rank
 * program", then for each frame "Fis_python line function" and its file, then "Eis_waiting".
 */
void ht_stacks_answer(const struct ht_session *session, const char *argument, struct ht_out *out);

#endif
