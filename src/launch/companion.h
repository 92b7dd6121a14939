/* What an option needs done before the program starts and after it ends. See `companions`. */
#ifndef HT_LAUNCH_COMPANION_H
#define HT_LAUNCH_COMPANION_H

#include "launch/meeting.h"
#include "session/config.h"
#include "util/registry.h"

/* Every launcher calls both, whatever the options are. Either may be NULL. */
struct ht_companion {
    /* May set the program's environment. Reports why not, and returns false. */
    bool (*before)(const struct ht_config *config, struct ht_meeting *meeting);
    /* Runs before the launcher leaves the meeting, and after a `before` that failed too. */
    void (*after)(const struct ht_config *config, struct ht_meeting *meeting);
};

#endif
