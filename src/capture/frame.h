/*
 * A wrapper's frame, while its call is open. An exception, a longjmp or the end of the thread may
 * leave the call without a return. frame.c then ends the call, at that moment: it writes
 * `hetrace:unwound` and an exit that has failed, and has the back end let go of what it held.
 */
#ifndef HT_CAPTURE_FRAME_H
#define HT_CAPTURE_FRAME_H

#include "capture/call.h"
#include "capture/spare_stack.h"

struct ht_call_frame {
    struct ht_call call;
    const struct ht_call_frame *self; /* tells an open frame from reused memory */

    /* These count only while the ticket has HT_TICKET_HOLDING. */
    void (*let_go)(void *held);
    void *held;
};

/*
 * Names ht_frame_personality in the unwind table of the function that this is inlined into, at no
 * cost to a call. The routine is not told which frame is being left, so such a function must have a
 * frame open whenever it calls the runtime, or else pass the call on by a jump.
 */
HT_INLINE void ht_frame_watch_unwinding(void)
{
#ifdef __GCC_HAVE_DWARF2_CFI_ASM
    __asm__ volatile(".cfi_personality 0x1b, ht_frame_personality"); /* pcrel, sdata4 */
#endif
}

HT_INLINE void ht_frame_open(struct ht_call_frame *frame, uintptr_t ticket, uint16_t exit_id)
{
    struct ht_writer *writer = ht_self;

    ht_frame_watch_unwinding();
    frame->call = (struct ht_call){.progress = exit_id, .ticket = (uint32_t)ticket};
    frame->self = frame;

    /* The slot is claimed before it is filled, so that a signal handler's call takes the next. */
    uint8_t slot = ++writer->last_frame;
    atomic_signal_fence(memory_order_seq_cst);
    writer->frames[slot] = frame;
}

/* For a frame that is not the thread's latest, as when fibers take turns. */
void ht_frame_close_out_of_turn(struct ht_call_frame *frame);

HT_INLINE void ht_frame_close(struct ht_call_frame *frame)
{
    struct ht_writer *writer = ht_self;
    struct ht_call_frame **slot = &writer->frames[writer->last_frame];

    if (HT_LIKELY(*slot == frame)) {
        *slot = NULL;
        atomic_signal_fence(memory_order_seq_cst);
        writer->last_frame--;
    } else {
        ht_frame_close_out_of_turn(frame);
    }
}

/* Between these two, `let_go` is called with `held` if the call is left without a return. */
HT_INLINE void ht_frame_hold(struct ht_call_frame *frame, void (*let_go)(void *held), void *held)
{
    frame->let_go = let_go;
    frame->held = held;
    atomic_signal_fence(memory_order_seq_cst);
    frame->call.ticket |= HT_TICKET_HOLDING;
}

HT_INLINE void ht_frame_stop_holding(struct ht_call_frame *frame)
{
    frame->call.ticket &= ~HT_TICKET_HOLDING;
    atomic_signal_fence(memory_order_seq_cst);
}

#endif
