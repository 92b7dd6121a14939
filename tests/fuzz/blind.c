/*
 * `fuzz_blind SEED RUNS INPUT...` damages the inputs in turn, with no regard to coverage, so that
 * the same arguments always give the same cases. Each is in the file `input` while it runs. With
 * RUNS 0, it runs the inputs as they are.
 */
#include "fuzz.h"
#include "util/report.h"

#include <stdio.h>
#include <sys/time.h>

#define ROOM ((size_t)1 << 20)
#define CPU_SECONDS 20

static uint8_t data[ROOM];

static void run(const char *path, uint64_t seed, uint64_t mutations)
{
    long length = ht_read_file(path, (char *)data, sizeof data);
    size_t size = (size_t)length;

    if (length <= 0) {
        ht_report("cannot read %s", path);
        exit(HT_EXIT_USAGE);
    }

    /* SIGPROF ends a case that hangs, and a busy machine does not bring it on. */
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = CPU_SECONDS}, NULL);
    for (uint64_t i = 0; i < mutations; i++)
        size = LLVMFuzzerCustomMutator(data, size, sizeof data, (unsigned)(seed * 64 + i));
    ht_unlink("input");
    ht_write_file("input", data, size, 0);
    LLVMFuzzerTestOneInput(data, size);
}

int main(int argc, char **argv)
{
    if (argc < 4) {
        ht_report("usage: fuzz_blind SEED RUNS INPUT...");
        return HT_EXIT_USAGE;
    }

    uint64_t seed = strtoull(argv[1], NULL, 10), runs = strtoull(argv[2], NULL, 10);
    uint64_t inputs = (uint64_t)argc - 3, done = 0;
    for (; done < (runs ? runs : inputs); done++) {
        choose_from(seed + done);
        run(argv[3 + done % inputs], seed + done, runs ? 1 + below(1U << below(5)) : 0);
    }
    fprintf(stderr, "ran %llu cases\n", (unsigned long long)done);
    return 0;
}
