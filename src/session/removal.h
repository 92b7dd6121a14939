/* Removing a host's part of a trace. Whoever adds a file to a host's folder lists it in removal.c.
 */
#ifndef HT_SESSION_REMOVAL_H
#define HT_SESSION_REMOVAL_H

/* Removes the files that hetrace writes, and the host's spool. The folder goes if it is then empty.
 */
void ht_host_remove(const char *folder);

#endif
