/* Removing temporary folders on the way out. */
#include "reader/scratch.h"

#include "session/sys.h"

#include <signal.h>

static const int endings[] = {SIGINT, SIGTERM, SIGHUP};

/* The latest: `diff` has two traces open. */
static char folders[2][PATH_MAX];
static unsigned noted;
static bool guarded;

void ht_scratch_guard(void)
{
    guarded = true;
}

static void remove_and_end(int number)
{
    for (size_t i = 0; i < HT_COUNT(folders); i++)
        ht_remove_tree(folders[i]);
    raise(number);
}

void ht_scratch_note(const char *folder)
{
    struct sigaction ours = {.sa_handler = remove_and_end, .sa_flags = SA_RESETHAND}, earlier;

    if (!guarded || !folder)
        return;

    /* Half a path would name a folder that is not ours. */
    uint64_t mask = ht_signals_block();
    ht_path(folders[noted++ % HT_COUNT(folders)], "%s", folder);
    ht_signals_restore(mask);
    for (size_t i = 0; i < HT_COUNT(endings); i++) {
        if (sigaction(endings[i], NULL, &earlier) == 0 && earlier.sa_handler == SIG_DFL)
            sigaction(endings[i], &ours, NULL);
    }
}
