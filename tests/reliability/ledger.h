/* What `counted` has done, in a mapped file that is right however the program is killed. */
#ifndef TESTS_LEDGER_H
#define TESTS_LEDGER_H

#include "scenario.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#define WORKERS 8

struct ledger {
    struct {
        _Atomic long begun, ended;
    } workers[WORKERS];
    _Atomic long pid;
};

/* The test makes the file. */
static inline struct ledger *open_ledger(void)
{
    int fd = open("ledger", O_RDWR);
    struct ledger *ledger = mmap(NULL, sizeof *ledger, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    CHECK(ledger != MAP_FAILED && close(fd) == 0);
    return ledger;
}

#endif
