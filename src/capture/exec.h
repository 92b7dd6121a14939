/* Following children that are started with an environment of their own. */
#ifndef HT_CAPTURE_EXEC_H
#define HT_CAPTURE_EXEC_H

/* Remembers the variables that a child needs, and hides those that a parent slipped in. */
void ht_exec_start(void);

#endif
