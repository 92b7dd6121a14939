/*
 * The ranks of `mpirun hetrace COMMAND`, sharing that command's work. MPI is loaded only then, so
 * neither building nor starting hetrace needs it.
 */
#ifndef HT_CLI_TEAM_H
#define HT_CLI_TEAM_H

#include "schema/base.h"

/* With a size of 1 there is no MPI: rank 0 does all the work, and any other rank none. */
struct ht_team {
    int rank, size;
};

/* Call it before any thread is started. It may return in a child, whose status becomes ours. */
struct ht_team ht_team_form(void);
void ht_team_disband(struct ht_team team);

void ht_team_send(int rank, const char *bytes, size_t size);

/* For the caller to free. */
char *ht_team_receive(int rank, size_t *size);

#endif
