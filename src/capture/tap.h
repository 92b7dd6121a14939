/*
 * A tap is a library, loaded only when asked for, that sees each event as it is committed. There
 * are two: the LTTng transport, and the buffered tracing service. Each exports an ht_tap_start.
 */
#ifndef HT_CAPTURE_TAP_H
#define HT_CAPTURE_TAP_H

#include "capture/unit.h"
#include "session/config.h"
#include "session/session.h"

/* Lasts until the tap returns. */
struct ht_tapped {
    uint16_t id;          /* as in the units' metadata */
    const uint8_t *bytes; /* what follows the header: an entry's site, then the packed fields */
    size_t size;
    uint64_t ticks;
    uint64_t position; /* the stream and the index in it; of an entry, its correlation id */
    bool withheld;     /* the trace does not want it: it is made for tools alone */
    uint32_t process;
    int32_t tid, rank;
};

/* Set in the correlation id of a call that is not in the trace. */
#define HT_CORRELATION_WITHHELD (UINT64_C(1) << (HT_CORRELATION_SHIFT - 1))

/* What the core offers a tap. It lasts. */
struct ht_tap_host {
    const struct ht_unit *const *units;
    const struct ht_session *session;
    const struct ht_config *config;
    void (*warn)(const char *format, ...) HT_PRINTF(1, 2);
    uint64_t (*trace_ns)(uint64_t ticks);
    /* While it is muted, the calling thread's API calls pass straight through. */
    void (*mute)(bool muted);
    /* Finds up to `most` loaded modules' definitions of a symbol. Returns how many. */
    size_t (*definitions)(const char *name, void **found, size_t most);
};

enum ht_tap_detail { HT_DETAIL_AGENTS, HT_DETAIL_PAGE_FAULTS };

/* Only `event` is required. */
struct ht_tap {
    /* On the thread that made it, perhaps in a signal handler. False keeps it out of the trace. */
    bool (*event)(const struct ht_tapped *event);
    /* Whether to be shown a function's calls even when the trace leaves them out. */
    bool (*wants)(const struct ht_function *function);
    bool (*wants_detail)(enum ht_tap_detail detail);
    /* A call has caused device work, so `hetrace:retire` will follow with its id. */
    void (*launched)(uint64_t correlation);
    /* Follows the exit of an allocation that has `tag.owner = told`. See ht_taps_allocated. */
    void (*allocated)(int32_t agent);
    /* The process is exiting, and other libraries' destructors have yet to run. */
    void (*finish)(void);
};

/* Fills in `tap`, or warns and returns false. The calling thread is muted. */
typedef bool ht_tap_start(const struct ht_tap_host *host, struct ht_tap *tap);
#define HT_LTTNG_ENTRY hetrace_private_start_lttng
#define HT_TOOLS_ENTRY hetrace_private_start_tools

/* The rest is the core's side. */

struct ht_writer;

/* Whether a tool is named in the options, or is loaded. */
bool ht_tools_present(void);

/* Each acts once. They load libraries, so neither may come before ht_process_start has ended. */
void ht_taps_start_transport(void);
void ht_taps_start_tools(void);

bool ht_taps_any(void);
bool ht_taps_want(const struct ht_function *function);
void ht_taps_launched(uint64_t correlation);

/* What is worth asking a runtime for only if a tool wants it. */
bool ht_taps_want_detail(enum ht_tap_detail detail);

/*
 * Where an allocation lies, from its `after` hook: the number of a device that the back end has
 * described, or one of these.
 */
enum { HT_AGENT_UNKNOWN = -1, HT_AGENT_HOST = -2 };
void ht_taps_allocated(int32_t agent);

/* Shows them the writer's event, which begins at `start`. Returns whether the trace gets it. */
bool ht_taps_show(const struct ht_writer *writer, const uint8_t *start);

#endif
