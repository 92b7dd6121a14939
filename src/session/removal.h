/* Removing a host's part of a trace. A new kind of file there must be listed in removal.c. */
#ifndef HT_SESSION_REMOVAL_H
#define HT_SESSION_REMOVAL_H

/* Removes hetrace's own files and the host's spool, and then the folder if it is empty. */
void ht_host_remove(const char *folder);

#endif
