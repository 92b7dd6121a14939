/* Warnings from inside the traced process. capture/process.h declares the plain one, ht_warn. */
#ifndef HT_CAPTURE_WARNING_H
#define HT_CAPTURE_WARNING_H

#include <stdbool.h>

/* Notes which file is the program's stderr. Comes before any warning. */
void ht_warnings_start(void);

/* Whether a launcher will finish the trace, and show its warnings. */
bool ht_has_launcher(void);

/* Writes a line on stderr, if that is still the program's. */
void ht_say(const char *text);

/* Adds a name, once, to the line `heading: name, name` that a host's processes share. */
void ht_warn_of_name(const char *heading, const char *name);

/* With no launcher to show them, writes the lines that this process added names to on stderr. */
void ht_warnings_end(void);

#endif
