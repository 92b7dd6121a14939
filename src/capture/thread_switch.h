/* Pausing the recording of single threads. Any thread may call these. */
#ifndef HT_CAPTURE_THREAD_SWITCH_H
#define HT_CAPTURE_THREAD_SWITCH_H

#include "schema/base.h"

/* Past 256 paused threads, further ones go on recording. */
void ht_thread_pause(int32_t tid);

/* A `tid` of 0 stands for all. */
void ht_thread_resume(int32_t tid);

/* Whether the calling thread is paused. */
bool ht_thread_is_paused(void);

#endif
