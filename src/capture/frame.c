/*
 * Ending calls that are left without a return. Exceptions, pthread_exit and cancellation unwind the
 * stack, and come by the personality routine. longjmp does not, so we stand in front of it.
 */
#include "capture/frame.h"

#include "capture/machine.h"
#include "capture/modules.h"
#include "generated/core.h"

#include <setjmp.h>
#include <unwind.h>

#define FRAMES HT_COUNT(ht_self->frames)

/* NOLINTNEXTLINE(bugprone-reserved-identifier): what _FORTIFY_SOURCE makes of each longjmp */
void __longjmp_chk(jmp_buf buffer, int value);

/* The open frame that has `age` later ones, or NULL. */
static struct ht_call_frame *frame_of_age(size_t age)
{
    return age < FRAMES ? ht_self->frames[(uint8_t)(ht_self->last_frame - age)] : NULL;
}

static void remove_frame(size_t age)
{
    struct ht_writer *writer = ht_self;

    for (; age > 0; age--)
        writer->frames[(uint8_t)(writer->last_frame - age)] = frame_of_age(age - 1);
    writer->frames[writer->last_frame] = NULL;
    atomic_signal_fence(memory_order_seq_cst);
    writer->last_frame--;
}

/* A fiber may be destroyed in the middle of a call, and its stack freed or reused. */
static bool is_open(const struct ht_call_frame *frame)
{
    return HT_PEEKED(&frame->self) == frame;
}

void ht_frame_close_out_of_turn(struct ht_call_frame *frame)
{
    /* A fiber that has moved to this thread leaves its frame in the list of the other. */
    frame->self = NULL;
    for (size_t age = 0; frame_of_age(age); age++) {
        if (frame_of_age(age) == frame) {
            remove_frame(age);
            return;
        }
    }
}

static const struct ht_function *function_with_exit(uint16_t id)
{
    for (unsigned unit = 0; unit < ht_unit_count; unit++) {
        const struct ht_function *functions = ht_units[unit]->functions;
        size_t count = ht_units[unit]->function_count;
        size_t index = count ? (size_t)(id - functions[0].exit.id) / 2 : 0;

        if (index < count)
            return &functions[index];
    }
    return NULL;
}

static void write_exit(struct ht_call *call, const char *cause)
{
    const struct ht_function *function = function_with_exit(call->exit_id);
    const struct ht_exit_layout *layout = &function->exit;
    const struct ht_writer *writer = ht_writer();

    /* After a fork, or a fiber's move to another thread, the entry is in another stream. */
    if (!writer || call->correlation >> HT_CORRELATION_SHIFT != writer->stream)
        return;
    if (call->ticket & HT_TICKET_RECORD)
        ht_core_emit_unwound(function->name, cause);

    struct ht_event event = ht_exit(call, layout->id, layout->size);
    uint8_t *fields = event.fields;
    if (!fields)
        return;
    memset(fields, 0, layout->size);
    if (layout->status_end)
        fields[layout->status_end - 1] = 0x80; /* the top bit alone: HETRACE_UNWOUND */
    memset(fields + layout->size - layout->marks_size, HT_MARK_ABSENT * 0x55, layout->marks_size);
    ht_commit(event.writer);
}

/* A signal handler may jump out of a half-written event, which nothing will then finish. */
static void take_back_half_written(struct ht_call *call)
{
    struct ht_writer *writer = ht_self;
    uint16_t id;

    if (writer->idle || !writer->owned || call->ticket & HT_TICKET_IN_HANDLER ||
        !ht_stream_take_back(writer, &id))
        return;

    uint64_t next = (uint64_t)writer->stream << HT_CORRELATION_SHIFT | writer->first_event;
    if (call->correlation == next)
        call->recorded = false;
    if (id == call->exit_id)
        call->exit_begun = false;
}

struct ending {
    struct ht_call_frame *frame;
    const char *cause;
    bool certain;
};

static void end_call(void *pointer)
{
    const struct ending *ending = pointer;
    struct ht_call_frame *frame = ending->frame;
    struct ht_call *call = &frame->call;

    take_back_half_written(call);

    /* A call that may yet return keeps its state, as the runtime may still be using it. */
    if (ending->certain && call->ticket & HT_TICKET_HOLDING) {
        ht_frame_stop_holding(frame);
        frame->let_go(frame->held);
    }
    if (call->recorded && !call->exit_begun)
        write_exit(call, ending->cause);
    call->ticket &= ~(HT_TICKET_RECORD | HT_TICKET_WITHHELD);
    ht_frame_close_out_of_turn(frame);
}

/* The unwinder runs below the frame that it leaves, unless it began on another stack. */
static struct ht_call_frame *frame_being_unwound(void)
{
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    struct ht_call_frame *nearest = NULL, *latest = NULL, *frame;

    for (size_t age = 0; (frame = frame_of_age(age)); age++) {
        if (!is_open(frame))
            continue;
        latest = latest ? latest : frame;
        if ((uintptr_t)frame > here && (!nearest || frame < nearest))
            nearest = frame;
    }
    return nearest ? nearest : latest;
}

/*
 * The context is of no use here. Only the unwinder that made it can read it, and that may be a
 * private copy in the program.
 */
__attribute__((used)) _Unwind_Reason_Code ht_frame_personality(int version, _Unwind_Action actions,
                                                               _Unwind_Exception_Class kind,
                                                               struct _Unwind_Exception *exception,
                                                               struct _Unwind_Context *context)
{
    struct ht_call_frame *frame = actions & _UA_CLEANUP_PHASE ? frame_being_unwound() : NULL;
    const char *cause = actions & _UA_FORCE_UNWIND ? "thread exit" : "exception";

    (void)version, (void)kind, (void)exception, (void)context;
    if (frame)
        ht_on_spare_stack(end_call, &(struct ending){frame, cause, true});
    return _URC_CONTINUE_UNWIND;
}

/* A jump to another stack is a switch of fibers, which ends no call but those of a handler. */
static void end_calls_below(uintptr_t target)
{
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    struct ht_address_range handler = {0};
    struct ht_call_frame *frame;

    if (here > target || !ht_range_holds(ht_own_stack(), here))
        handler = ht_signal_stack();
    for (size_t age = 0; (frame = frame_of_age(age));) {
        uintptr_t address = (uintptr_t)frame;
        enum ht_likelihood left = HT_NO;

        if (ht_range_holds(handler, address))
            left = address < target || !ht_range_holds(handler, target) ? HT_YES : HT_NO;
        else if (address < target)
            left = ht_on_one_stack(address, target);
        if (left == HT_NO)
            age++;
        else if (is_open(frame))
            ht_on_spare_stack(end_call, &(struct ending){frame, "longjmp", left == HT_YES});
        else
            remove_frame(age);
    }
}

static void before_jump(const uintptr_t *arguments)
{
    /* The jump may leave a wrapper that has claimed a slot and not filled it. */
    while (!frame_of_age(0) && frame_of_age(1))
        remove_frame(0);
    if (frame_of_age(0))
        end_calls_below(ht_jump_target((const void *)arguments[0]));
}

/* machine.S calls these before the functions of their names. */
#define DIVERT(name)                                                                               \
    void *ht_divert_##name(const uintptr_t *arguments)                                             \
    {                                                                                              \
        before_jump(arguments);                                                                    \
        return (void *)HT_NEXT(name);                                                              \
    }

DIVERT(longjmp)
DIVERT(_longjmp)
DIVERT(siglongjmp)
DIVERT(__longjmp_chk)
