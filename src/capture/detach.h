/* Starting a helper from inside the traced program, so that the program cannot tell. */
#ifndef HT_CAPTURE_DETACH_H
#define HT_CAPTURE_DETACH_H

/* The helper is not traced. Returns a socket to its stderr, or -errno. Signals must be blocked. */
int ht_run_detached(const char *path, const char *const *argv);

#endif
