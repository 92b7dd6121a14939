/* Ways to fault that no compiler sees through. A test finds a line by its `here` comment. */
#ifndef TESTS_FAULTS_H
#define TESTS_FAULTS_H

static int *volatile nowhere = (int *)16;

static __attribute__((noinline)) void poke(volatile int *address)
{
    *address = 1; /* here: poke */
}

#endif
