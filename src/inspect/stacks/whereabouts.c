/* A host's answer when `explain` asks where a thread that others wait for is now. */
#include "inspect/stacks/snapshot.h"
#include "launch/requests.h"
#include "reader/origins.h"
#include "session/text.h"

/* Writes the frame, and returns true, if it is in the program's own code and has a line. */
static bool write_if_own(struct ht_origins *origins, const struct ht_frame *frame,
                         struct ht_out *out)
{
    const struct ht_routine *routine = frame->routine;
    const struct ht_image *image = routine->image;
    const char *path = routine->is_python ? routine->file : image ? image->path : "";

    if (ht_starts_with(path, "/usr/lib") || ht_starts_with(path, "/lib"))
        return false;
    if (routine->is_python) {
        ht_out_format(out, " at %s:%d (%s)", path, (int)frame->position, routine->name);
        return true;
    }
    if (path[0] != '/')
        return false;

    /* An origin is the address that a call returns to. */
    struct ht_binary *binary =
        ht_origins_binary(origins, path, strlen(path), image->build_id, image->build_id_size);
    struct ht_origin *origin = ht_origins_at(origins, binary, frame->position + 1);
    if (!ht_origin_resolve(origin)->file)
        return false;
    ht_out_text(out, " at ");
    ht_out_origin(out, origin);
    return true;
}

/* `argument` is the thread's id. */
static void answer(const struct ht_session *session, const char *argument, struct ht_out *out)
{
    struct ht_origins origins = {0};
    struct ht_snapshot snapshot;
    long tid = strtol(argument, NULL, 10), namesakes = 0;

    /* Threads in different PID namespaces may have one id, and then no answer is sure. */
    ht_snapshot_take(&snapshot, session);
    HT_EACH (thread, snapshot.threads)
        namesakes += thread->tid == tid;
    HT_EACH (thread, snapshot.threads) {
        size_t depth = thread->frames.count;

        if (thread->tid != tid || namesakes > 1)
            continue;
        ht_out_text(out, thread->waiting ? "asleep" : "computing");
        if (depth && thread->frames.items[depth - 1].routine->name[0] != '[')
            ht_out_format(out, " in %s", thread->frames.items[depth - 1].routine->name);
        while (depth && !write_if_own(&origins, &thread->frames.items[depth - 1], out))
            depth--;
    }
    ht_origins_free(&origins);
    ht_snapshot_free(&snapshot);
}

static const struct ht_service service = {"whereabouts", answer};
HT_REGISTER(services, service);
