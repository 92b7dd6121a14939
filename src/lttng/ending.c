/*
 * After `main` calls pthread_exit, a process exits with its last thread. LTTng's threads and our
 * workers must not count.
 */
#include "lttng/ending.h"

#include "capture/worker.h"
#include "session/clock.h"
#include "session/sys.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define TASKS "/proc/self/task"
#define SUFFIX "-ust\n"

static void count_tracers(const char *folder, const char *name, void *count)
{
    char path[PATH_MAX], title[32];
    long size = ht_read_file(ht_path(path, "%s/%s/comm", folder, name), title, sizeof title);

    *(size_t *)count += size > 0 && (strstr(title, SUFFIX) || strstr(title, HT_WORKER_NAME));
}

static bool program_has_ended(void)
{
    struct stat status;
    size_t theirs = 0;

    /* A listing may miss threads as they come and go. The links are two, and one for each. */
    ht_list(TASKS, count_tracers, &theirs);

    /* The main thread is listed to the last, and so is this one. */
    return stat(TASKS, &status) == 0 && status.st_nlink == 2 + theirs + 2;
}

static _Noreturn void *outlive(void *unused)
{
    (void)unused;
    while (!program_has_ended())
        ht_sleep(50 * HT_MILLISECOND);
    exit(0);
}

static void main_has_ended(void *unused)
{
    uint64_t mask = ht_signals_block();
    pthread_t thread;

    (void)unused;
    if (HT_SYS(gettid, 0) == HT_SYS(getpid, 0))
        pthread_create(&thread, NULL, outlive, NULL);
    ht_signals_restore(mask);
}

void ht_lttng_watch_main(void)
{
    static pthread_key_t key;
    static bool made;

    made = made || pthread_key_create(&key, main_has_ended) == 0;
    if (made)
        pthread_setspecific(key, &key);
}
