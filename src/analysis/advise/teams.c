/* load-imbalance: what sharing the work evenly would save. */
#include "analysis/advise/teams.h"

#include "util/table.h"

struct ht_team *ht_team_at(struct ht_adviser *adviser, struct ht_moment place, const void *leader,
                           size_t size)
{
    uintptr_t key[] = {(uintptr_t)place.class, (uintptr_t)place.origin, (uintptr_t)leader, size};
    struct ht_team *team =
        ht_dict_add(&adviser->teams, key, sizeof key, sizeof *team + size * sizeof *team->members);

    team->size = size;
    return team;
}

static void judge(struct ht_adviser *adviser, const struct ht_team *team)
{
    const struct ht_teammate *last = NULL, *first = NULL;
    uint64_t total = 0, count = 0;

    for (const struct ht_teammate *each = team->members; each < team->members + team->size;
         each++) {
        if (!each->at.thread)
            continue;
        last = !last || each->waited_ns < last->waited_ns ? each : last;
        first = !first || each->waited_ns > first->waited_ns ? each : first;
        total += each->waited_ns;
        count++;
    }

    /* With equal shares, all would finish when the average one does now. */
    uint64_t stake = count ? total / count - last->waited_ns : 0;
    if (!stake)
        return;

    struct ht_moment at = first->at;
    at.thread = last->at.thread;

    struct ht_suspect *suspect = ht_suspect_at(adviser, HT_WASTE_IMBALANCE, at);
    const char *noun = team->of_threads ? "thread" : "rank";
    if (stake <= suspect->stake_ns)
        return;
    suspect->stake_ns = stake;
    suspect->whole_ns = team->period_ns;
    suspect->count = team->meetings;
    free(suspect->message);
    suspect->message =
        ht_format("%s %d is the slowest of %zu: %s %d waits %s in all, and %s %d only %s", noun,
                  last->number, team->size, noun, first->number, ht_duration(first->waited_ns).text,
                  noun, last->number, ht_duration(last->waited_ns).text);
    suspect->cure = team->of_threads
                        ? "share the work out evenly, as schedule(dynamic) or schedule(guided) does"
                        : "move work from that rank to the others, or overlap the wait with work";
    for (size_t i = 0; !team->of_threads && i < team->size; i++) {
        if (team->members[i].at.thread)
            ht_ranks_add(&suspect->ranks, team->members[i].number);
    }
}

void ht_teams_finish(struct ht_adviser *adviser)
{
    HT_EACH (team, adviser->teams.values)
        judge(adviser, *team);
    ht_dict_free(&adviser->teams);
}
