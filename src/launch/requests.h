/*
 * Asking every host of a live job something. This host is asked directly. For the others a request
 * is left in the trace's folder, where one launcher on each host finds it and leaves the answer.
 */
#ifndef HT_LAUNCH_REQUESTS_H
#define HT_LAUNCH_REQUESTS_H

#include "reader/trace.h"
#include "util/out.h"
#include "util/registry.h"

/* Each registers itself in `services`. It runs in the command, or on a thread of a launcher. */
struct ht_service {
    const char *name;
    void (*answer)(const struct ht_session *session, const char *argument, struct ht_out *out);
};

enum ht_host_state { HT_HOST_ANSWERED, HT_HOST_FINISHED, HT_HOST_SILENT };

struct ht_answer {
    const char *host; /* its folder's name */
    enum ht_host_state state;
    const char *text; /* if it answered: `size` bytes and a NUL */
    size_t size;
};

typedef void ht_answer_taker(const struct ht_answer *answer, void *context);

/*
 * Calls `take` for each host, in the order of their names, waiting no longer than `patience_ns` in
 * all. Reports why the trace cannot be asked, and returns false.
 */
bool ht_request(const char *trace, const struct ht_service *service, const char *argument,
                uint64_t patience_ns, ht_answer_taker *take, void *context);

/* The same, of some hosts' folders. */
bool ht_request_of(const ht_paths *hosts, const struct ht_service *service, const char *argument,
                   uint64_t patience_ns, ht_answer_taker *take, void *context);

#endif
