/*
 * Graphs, in Level Zero's spelling (Ext) and the older one of Intel's driver (Exp). A graph signals
 * its commands' events at every replay, so none of ours may get into one.
 */
#include "backends/ze/state.h"

/* Any list may join a capture, by waiting for an event of one that is in it. */
bool ht_ze_capturing(void)
{
    return ht_ze.captures.count;
}

void ht_ze_capture_began(ze_command_list_handle_t handle)
{
    if (ht_ze_enter()) {
        ht_table_put(&ht_ze.captures, handle, true);
        ht_ze_leave();
    }
}

/* A graph with unjoined forks is an error, but its capture is over all the same. */
void ht_ze_capture_ended(ze_command_list_handle_t handle, ze_result_t result)
{
    if (result != ZE_RESULT_ERROR_INVALID_ARGUMENT && ht_ze_enter()) {
        ht_table_put(&ht_ze.captures, handle, 0);
        ht_ze_leave();
    }
}

/* The event of a replay would time only the last of a graph's segments. */
void ht_ze_graph_appended(const struct ht_call *call)
{
    if (ht_process.config.device && ht_call_selected(call)) {
        HT_ZE_WARN("the replays of a graph are not timed");
        ht_device_lost();
    }
}
