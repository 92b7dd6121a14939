/*
 * Walking a native stack. Of a waiting thread the kernel gives only SP and PC, so a frame that is
 * found by its frame pointer may need that worked out from the function's code.
 */
#include "inspect/unwind.h"

#include "inspect/cfi.h"

#define WORD 8U
#define PROLOGUE 96
#define FARTHEST_GUESS (256U << 10)
#define GUESSES 32

struct walk {
    struct ht_subject *subject;
    const struct ht_context *context;
    ht_frames *frames;
    int guesses; /* left */
};

/* Where a frame is: its rule, and its address in its file and in the process. */
struct place {
    const struct ht_rule *rule;
    uint64_t position, bias;
};

static bool walk_from(struct walk *walk, struct ht_registers registers, bool after_call);

static bool locate(const struct walk *walk, uint64_t address, struct place *place)
{
    const struct ht_region *region = ht_subject_region(walk->subject, address);

    if (!region)
        return false;
    place->bias = region->bias;
    place->position = address - region->bias;
    place->rule = ht_rule_at(walk->subject->images, region->image, place->position);
    return true;
}

/* For generated code, which has no tables but mostly keeps the chain of frame pointers. */
static bool follow_frame_pointer(const struct walk *walk, struct ht_registers *registers)
{
    uint64_t fp = registers->value[HT_REGISTER_FP], outer, pc;

    if (!ht_register_known(registers, HT_REGISTER_FP) ||
        fp - registers->value[HT_REGISTER_SP] > FARTHEST_GUESS ||
        !ht_context_read(walk->context, walk->subject, fp, &outer) ||
        !ht_context_read(walk->context, walk->subject, fp + WORD, &pc))
        return false;
    registers->known = 0;
    ht_register_set(registers, HT_REGISTER_FP, outer);
    ht_register_set(registers, HT_REGISTER_SP, fp + 2 * WORD);
    ht_register_set(registers, HT_REGISTER_PC, HT_CODE_ADDRESS(pc));
    return true;
}

#if defined(__x86_64__)

/* How far the prologue moves SP below the frame pointer: its pushes, and `sub $N, %rsp`. */
static uint64_t least_frame_size(const struct walk *walk, const struct place *place, uint64_t start)
{
    uint8_t code[PROLOGUE + 8];
    size_t length = HT_MIN(place->position - start, PROLOGUE);
    int32_t pushed = 0, locals = 0;

    for (uint32_t i = 0; i < place->rule->saved_count; i++)
        pushed = HT_MAX(pushed, -place->rule->saved[i].offset - 2 * (int32_t)WORD);
    if (!ht_subject_peek(walk->subject, place->bias + start, code, sizeof code))
        length = 0;
    for (size_t i = 0; i < length && !locals && code[i] != 0xE8; i++) {
        if (memcmp(code + i, "\x48\x83\xEC", 3) == 0)
            locals = code[i + 3] % 128;
        else if (memcmp(code + i, "\x48\x81\xEC", 3) == 0)
            memcpy(&locals, code + i + 3, sizeof locals);
    }
    return ((uint64_t)pushed + (uint32_t)locals) / WORD * WORD;
}

/* Whether `address` follows a call that may have led to the function that begins at `start`. */
static bool may_return_to(const struct walk *walk, uint64_t address, uint64_t start, bool strict)
{
    uint8_t code[7], stub[8];
    int32_t distance;

    if (!ht_subject_region(walk->subject, address) ||
        !ht_subject_peek(walk->subject, address - sizeof code, code, sizeof code))
        return false;
    if (code[2] != 0xE8) {
        for (size_t i = 0; i + 1 < sizeof code; i++) {
            if (code[i] == 0xFF && (code[i + 1] & 0x38) == 0x10)
                return true;
        }
        return false;
    }

    /* A direct call to anything but a stub of the PLT names its function. */
    memcpy(&distance, code + 3, sizeof distance);
    address += (uint64_t)distance;
    return !strict || address == start ||
           (ht_subject_peek(walk->subject, address, stub, sizeof stub) &&
            memmem(stub, sizeof stub, "\xFF\x25", 2));
}

/* Takes the first frame pointer from which the whole stack unwinds. */
static bool guess(struct walk *walk, const struct ht_registers *registers,
                  const struct place *place)
{
    uint64_t start = ht_image_function_start(place->rule->routine->image, place->position), word;
    uint64_t first = registers->value[HT_REGISTER_SP] + least_frame_size(walk, place, start);
    size_t count = walk->frames->count;

    if (!start)
        return false;
    for (uint64_t fp = first; walk->guesses > 0 && fp - first < FARTHEST_GUESS &&
                              ht_context_read(walk->context, walk->subject, fp + WORD, &word);
         fp += WORD) {
        struct ht_registers caller = *registers;

        /* Where the prologue points, the caller may have come here by another's tail call. */
        if (!may_return_to(walk, word, place->bias + start, fp != first))
            continue;
        walk->guesses--;
        ht_register_set(&caller, HT_REGISTER_FP, fp);
        if (ht_rule_apply(place->rule, walk->context, walk->subject, &caller) &&
            caller.value[HT_REGISTER_PC] == word && walk_from(walk, caller, true)) {
            walk->frames->items[count - 1].address = caller.value[HT_REGISTER_SP];
            return true;
        }
        walk->frames->count = count;
    }
    return false;
}

#else

/* A leaf's return address is in a register that /proc leaves out, so its caller goes unnamed. */
static bool guess(struct walk *walk, const struct ht_registers *registers,
                  const struct place *place)
{
    struct ht_registers caller = *registers;
    size_t count = walk->frames->count;

    (void)place;
    ht_register_set(&caller, HT_REGISTER_FP, registers->value[HT_REGISTER_SP]);
    if (walk->guesses-- > 0 && follow_frame_pointer(walk, &caller)) {
        ht_register_set(&caller, HT_REGISTER_SP, caller.value[HT_REGISTER_FP]);
        if (walk_from(walk, caller, true))
            return true;
    }
    walk->frames->count = count;
    return false;
}

#endif

static bool walk_from(struct walk *walk, struct ht_registers registers, bool after_call)
{
    struct place place;

    /* The instruction after a call may be of another function. */
    while (walk->frames->count < HT_MAX_FRAMES &&
           locate(walk, registers.value[HT_REGISTER_PC] - after_call, &place)) {
        const struct ht_rule *rule = place.rule;
        uint64_t sp = registers.value[HT_REGISTER_SP];

        HT_PUSH(*walk->frames, (struct ht_frame){rule->routine, place.position, UINT64_MAX});
        if (rule->is_outermost)
            return true;
        if (!(rule->usable ? ht_rule_apply(rule, walk->context, walk->subject, &registers)
                           : follow_frame_pointer(walk, &registers)))
            return rule->usable && !ht_register_known(&registers, HT_REGISTER_FP) &&
                   guess(walk, &registers, &place);

        /* Only a signal handler's stack may lie above its caller's. */
        if (!rule->is_signal_return && registers.value[HT_REGISTER_SP] < sp + after_call)
            return false;
        walk->frames->items[walk->frames->count - 1].address = registers.value[HT_REGISTER_SP];
        after_call = !rule->is_signal_return;
    }
    return false;
}

bool ht_unwind(struct ht_subject *subject, const struct ht_context *context, ht_frames *frames)
{
    struct walk walk = {subject, context, frames, GUESSES};

    return walk_from(&walk, context->registers, false);
}
