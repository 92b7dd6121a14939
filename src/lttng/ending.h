/* Letting a process end although LTTng's threads never do. */
#ifndef HT_LTTNG_ENDING_H
#define HT_LTTNG_ENDING_H

/* For the main thread to call, and the one thread of a forked child. */
void ht_lttng_watch_main(void);

#endif
