/* Temporary copies of a trace, which hold its arguments and must not outlast an interrupt. */
#ifndef HT_READER_SCRATCH_H
#define HT_READER_SCRATCH_H

/* For our own commands. A program that only links the reader keeps its signals. */
void ht_scratch_guard(void);

/* Has a folder removed if SIGINT, SIGTERM or SIGHUP ends the process. It may be NULL. */
void ht_scratch_note(const char *folder);

#endif
