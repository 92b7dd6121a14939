/* Telling samplers and readers when this process starts or stops its own tracing. */
#include "capture/own_switch.h"

#include "capture/process.h"
#include "capture/thread.h"
#include "session/clock.h"
#include "session/switch.h"
#include "session/switch_log.h"

#include <sys/stat.h>

/* Empty unless a sampler is watching. It is not on the stack, which may be a small one. */
static char path[PATH_MAX];

/* Empty if there is no trace. */
static char log_path[PATH_MAX];

static void tell_samplers(void)
{
    /* If another thread changes the switch meanwhile, its write may have come before this one. */
    for (const _Atomic uint32_t *word = NULL; path[0] && word != ht_process.tracing;) {
        word = ht_process.tracing;

        struct ht_switch_choice choice = {(uint64_t)(word - ht_process.session.page->switches),
                                          ht_monotonic_ns()};
        ht_write_file(path, &choice, sizeof choice, (uint64_t)HT_SYS(getpid, 0) * sizeof choice);
    }
}

void ht_own_switch_start(void)
{
    const struct ht_session *session = &ht_process.session;
    struct stat namespace = {0};

    if (!session->page || !session->folder[0])
        return;
    ht_switch_log_path(log_path, session->folder);
    if (!ht_process.config.sample_hz && !ht_process.config.telemetry)
        return;
    HT_SYS(newfstatat, AT_FDCWD, "/proc/self/ns/pid", &namespace, 0);
    ht_switch_choices_path(path, session, namespace.st_ino);
    if (session->page->was_stopped)
        tell_samplers();
}

uint32_t ht_own_switch_process(void)
{
    const struct ht_writer *writer = ht_writers();

    while (writer && !writer->process)
        writer = writer->next;
    return writer ? writer->process : 0;
}

void ht_own_switch_log_thread(int32_t tid, bool on)
{
    uint32_t process = ht_own_switch_process();

    /* A process that has recorded nothing has no open call. */
    if (process && log_path[0])
        ht_switch_log_add(log_path, ht_process.session.page, process, tid, on);
}

void ht_own_switch_publish(void)
{
    tell_samplers();
    ht_own_switch_log_thread(0, *ht_process.tracing & 1);
}
