/* Where in Python a process failed. It is noted in every run, with or without --python calls. */
#ifndef HT_BACKENDS_PYTHON_FAILURES_H
#define HT_BACKENDS_PYTHON_FAILURES_H

/* Writes the thread's frames. It takes no lock and runs no Python, so a signal handler may. */
void ht_py_note_frames(void);

/* Takes each of Python's audit events, and notes an exception that is ending the process. */
void ht_py_watch_exceptions(const char *event, void *arguments);

#endif
