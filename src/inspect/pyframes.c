/* Following a thread's Python frames, while the interpreter may be changing them. */
#include "inspect/cpython.h"

#define ATTEMPTS 8
#define MAX_THREADS 65536
#define STATE_SIZE 512

/* From 3.12, each call of the evaluator puts a frame of its own on the C stack. */
#define OWNED_BY_EVALUATOR 3

struct link {
    uint64_t code, instruction;
    uint64_t evaluator; /* a place in the native frame that runs it */
    bool is_entry;      /* that call of the evaluator began with it */
};

static HT_VECTOR(struct link) links;

static bool is_state_of(const struct ht_subject *subject, uint64_t state, pid_t tid)
{
    uint64_t id = ht_subject_word(subject, state + subject->python->at.thread_id);

    if (subject->python->minor == 10)
        id = ht_subject_word(subject, id + HT_PTHREAD_TID);
    return (pid_t)id == tid;
}

static uint64_t current_frame(const struct ht_subject *subject, uint64_t state)
{
    const struct ht_cpython *python = subject->python;

    if (python->minor == 11 || python->minor == 12)
        state = ht_subject_word(subject, state + python->at.c_frame);
    return ht_subject_word(subject, state + python->at.current);
}

/* A thread may have several states, and one made for a new thread has its maker's id at first. */
static bool is_running_state(const struct ht_subject *subject, uint64_t state, pid_t tid)
{
    return is_state_of(subject, state, tid) && current_frame(subject, state);
}

static uint64_t find_state(const struct ht_subject *subject, pid_t tid)
{
    const struct ht_cpython_layout *at = &subject->python->at;
    uint64_t interpreter = ht_subject_word(subject, subject->python->runtime + at->interpreters);

    for (int left = MAX_THREADS; interpreter && left-- > 0;
         interpreter = ht_subject_word(subject, interpreter + at->next_interpreter)) {
        for (uint64_t state = ht_subject_word(subject, interpreter + at->threads);
             state && left-- > 0; state = ht_subject_word(subject, state + at->next_thread)) {
            if (is_running_state(subject, state, tid))
                return state;
        }
    }
    return 0;
}

static bool follow_links(const struct ht_subject *subject, uint64_t frame)
{
    const struct ht_cpython_layout *at = &subject->python->at;
    int minor = subject->python->minor;
    size_t unplaced = 0;

    links.count = 0;
    for (int left = HT_MAX_FRAMES; frame && left > 0; left--) {
        uint8_t owner = 1;

        if (minor > 10 && !ht_subject_peek(subject, frame + at->owner, &owner, 1))
            return false;
        if (minor >= 12 && owner >= OWNED_BY_EVALUATOR) {
            for (; unplaced < links.count; unplaced++)
                links.items[unplaced].evaluator = frame;
        } else {
            /* From 3.14 the low bits of the code's address are a tag. */
            HT_PUSH(links, (struct link){ht_subject_word(subject, frame + at->code) & ~UINT64_C(3),
                                         ht_subject_word(subject, frame + at->instruction),
                                         UINT64_MAX, owner});
        }
        frame = ht_subject_word(subject, frame + at->previous);
    }
    return minor < 12 || frame || unplaced == links.count;
}

/* The lists are paired from their outer ends, since the inner ones change at different moments. */
static void place_links(const struct ht_subject *subject, uint64_t state)
{
    static HT_VECTOR(uint64_t) c_frames;
    const struct ht_cpython_layout *at = &subject->python->at;
    uint64_t evaluator = UINT64_MAX, c_frame = ht_subject_word(subject, state + at->c_frame);

    /* The last lies in the state itself, and 3.10 leaves its link unset. */
    for (c_frames.count = 0;
         c_frame && c_frame - state > STATE_SIZE && c_frames.count < HT_MAX_FRAMES;
         c_frame = ht_subject_word(subject, c_frame + at->previous_c_frame))
        HT_PUSH(c_frames, c_frame);
    for (size_t i = links.count; i-- > 0;) {
        if (links.items[i].is_entry && c_frames.count)
            evaluator = c_frames.items[--c_frames.count];
        links.items[i].evaluator = evaluator;
    }
}

static bool read_frames(struct ht_subject *subject, uint64_t state, ht_frames *frames)
{
    struct ht_frame frame = {0};

    /* The links first, and quickly. Code objects stay as they are. */
    if (!follow_links(subject, current_frame(subject, state)))
        return false;
    if (subject->python->minor < 12)
        place_links(subject, state);
    HT_EACH (link, links) {
        if (!ht_cpython_describe(subject, link->code, link->instruction, &frame))
            return false;
        frame.address = link->evaluator;
        if (frame.routine)
            HT_PUSH(*frames, frame);
    }
    return true;
}

bool ht_cpython_frames(struct ht_subject *subject, pid_t tid, uint64_t *state, ht_frames *frames)
{
    size_t count = frames->count;

    if (!*state || !is_running_state(subject, *state, tid))
        *state = find_state(subject, tid);
    for (int i = 0; i < ATTEMPTS; i++) {
        if (!*state || read_frames(subject, *state, frames))
            return true;
        frames->count = count;
        ht_subject_drop_pages();
    }
    return false;
}
