/*
 * Fortran bindings convert their arguments and call the C function, often under its profiling name
 * and among other calls that the program never made. So a Fortran call only leaves word of which
 * function it is, and the one C call that matches is recorded, with C's arguments, as the
 * program's.
 */
#ifndef HT_CAPTURE_FORTRAN_H
#define HT_CAPTURE_FORTRAN_H

#include "capture/unit.h"

void *ht_fortran_wrapper(const struct ht_function *function);

/* Whether this thread is in a Fortran call that has not reached C yet. */
bool ht_fortran_waiting(void);

/* The ticket of the Fortran call that is waiting for `function`, or 0. */
uint32_t ht_fortran_claim(const struct ht_function *function);

#endif
