/* Telling the samplers, and later the readers, that this process has started or stopped itself. */
#ifndef HT_CAPTURE_OWN_SWITCH_H
#define HT_CAPTURE_OWN_SWITCH_H

#include "schema/base.h"

/* Call it in each new program and forked child, which may have the pid of an earlier process. */
void ht_own_switch_start(void);

/* Call it after ht_process.tracing has changed. Keeps errno. */
void ht_own_switch_publish(void);

/* Tells readers that a thread has been paused or resumed. A `tid` of 0 stands for the process. */
void ht_own_switch_log_thread(int32_t tid, bool on);

/* This process's number in the switch log; 0 until it has recorded an event. */
uint32_t ht_own_switch_process(void);

#endif
