/* A host's answer to `hetrace stacks`. */
#include "inspect/stacks/snapshot.h"
#include "inspect/stacks/stacks.h"
#include "reader/origins.h"

static void end_record(const char *text, struct ht_out *out)
{
    ht_out_bytes(out, text, strlen(text) + 1);
}

static void write_frame(struct ht_origins *origins, const struct ht_frame *frame,
                        struct ht_out *out)
{
    const struct ht_routine *routine = frame->routine;
    const struct ht_image *image = routine->image;
    const char *file = routine->is_python ? routine->file : NULL;
    int line = routine->is_python ? (int)frame->position : 0;

    /* An origin is the address that a call returns to. */
    if (image && image->path[0] == '/') {
        struct ht_binary *binary = ht_origins_binary(origins, image->path, strlen(image->path),
                                                     image->build_id, image->build_id_size);
        const struct ht_origin *origin =
            ht_origin_resolve(ht_origins_at(origins, binary, frame->position + 1));

        file = origin->file;
        line = file ? origin->line : 0;
    }
    ht_out_format(out, "F%d %d ", routine->is_python, line);
    end_record(routine->name, out);
    end_record(file ? file : "", out);
}

void ht_stacks_answer(const struct ht_session *session, const char *argument, struct ht_out *out)
{
    struct ht_origins origins = {0};
    struct ht_snapshot snapshot;

    (void)argument;
    ht_snapshot_take(&snapshot, session);
    HT_EACH (problem, snapshot.problems.keys) {
        ht_out_char(out, 'P');
        end_record(problem->bytes, out);
    }
    HT_EACH (thread, snapshot.threads) {
        ht_out_format(out, "T%d %d ", thread->pid, thread->rank);
        end_record(thread->executable, out);
        HT_EACH (frame, thread->frames)
            write_frame(&origins, frame, out);
        end_record(thread->waiting ? "E1" : "E0", out);
    }
    ht_origins_free(&origins);
    ht_snapshot_free(&snapshot);
}
