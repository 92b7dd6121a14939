/*
 * Ranks or threads that meet again and again at one place. Only the waiting that stays with the
 * same members counts, since noise makes a different one late each time.
 */
#ifndef HT_ANALYSIS_ADVISE_TEAMS_H
#define HT_ANALYSIS_ADVISE_TEAMS_H

#include "analysis/advise/adviser.h"

struct ht_teammate {
    struct ht_moment at; /* zero until it has taken part */
    uint64_t waited_ns;
    int32_t number; /* its world rank, or its number in a team of threads */
};

struct ht_team {
    uint64_t meetings;
    uint64_t period_ns; /* the time that led up to them */
    bool of_threads;
    size_t size;
    struct ht_teammate members[];
};

/* `leader` and `size` tell apart the teams that meet at a place. */
struct ht_team *ht_team_at(struct ht_adviser *adviser, struct ht_moment place, const void *leader,
                           size_t size);

/* Makes suspects of them, and frees them. */
void ht_teams_finish(struct ht_adviser *adviser);

#endif
