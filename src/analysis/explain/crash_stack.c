/* A stack from the few words that were kept of it, and the binaries on this machine. */
#include "analysis/explain/crash_stack.h"

#include "analysis/roles.h"
#include "inspect/registers.h"
#include "schema/ending.h"

#ifdef HT_HAVE_LIBDW
#include "inspect/cfi.h"
#include "inspect/unwind.h"

struct ht_crash_unwinder {
    struct ht_images images;
    struct ht_dict binaries; /* by image */
};

/* Another build's tables would give frames that look right and are not. */
static struct ht_image *image_of(struct ht_crash_unwinder *unwinder, struct ht_binary *binary)
{
    struct ht_image *image =
        ht_images_open(&unwinder->images, 0, "", (uintptr_t)binary, binary->path);

    if (binary->build_id_size &&
        (image->build_id_size < binary->build_id_size ||
         memcmp(image->build_id, binary->build_id, binary->build_id_size) != 0))
        image = ht_images_open(&unwinder->images, 0, "", (uintptr_t)binary, "[changed]");
    *(struct ht_binary **)ht_dict_add(&unwinder->binaries, &image, sizeof(void *), sizeof(void *)) =
        binary;
    return image;
}

static int compare_regions(const void *left, const void *right)
{
    const struct ht_region *a = left, *b = right;

    return HT_ORDER(a->start, b->start);
}

/* Returns the stack with zeros for all that was left out, or NULL if it is empty. */
static uint8_t *spread_out(const struct ht_record *record, size_t *size)
{
    struct ht_numbers offsets = ht_record_numbers(record, ht_class_field(record->class, "offsets"));
    struct ht_numbers words = ht_record_numbers(record, ht_class_field(record->class, "words"));
    size_t count = HT_MIN(offsets.count, words.count);
    uint64_t last = count ? ht_numbers_at(offsets, count - 1) : HT_CONTEXT_REACH;
    uint8_t *stack = last < HT_CONTEXT_REACH ? calloc(1, last + sizeof(uint64_t)) : NULL;

    *size = stack ? last + sizeof(uint64_t) : 0;
    for (size_t i = 0; stack && i < count; i++)
        memcpy(stack + HT_MIN(ht_numbers_at(offsets, i), last),
               &(uint64_t){ht_numbers_at(words, i)}, sizeof(uint64_t));
    return stack;
}

/* After a call to where there is no code, the caller is as that call left it. */
static void step_out_of_nowhere(struct ht_context *context, const struct ht_subject *subject)
{
    uint64_t *values = context->registers.value;

#if defined(__x86_64__)
    if (!ht_context_read(context, subject, values[HT_REGISTER_SP], &values[HT_REGISTER_PC]))
        return;
    values[HT_REGISTER_SP] += sizeof(uint64_t);
    context->stack += sizeof(uint64_t);
    context->stack_size -= sizeof(uint64_t);
#else
    (void)subject;
    values[HT_REGISTER_PC] = HT_CODE_ADDRESS(values[HT_REGISTER_FP + 1]);
#endif
    values[HT_REGISTER_PC]--;
}

static void walk(struct ht_crash_unwinder **kept, struct ht_steps *steps,
                 const struct ht_registers *registers, struct ht_crash_stack *stack)
{
    const struct ht_step *step = &steps->step;
    struct ht_context context = {.registers = *registers};
    uint8_t *copy = spread_out(step->record, &context.stack_size);
    struct ht_subject subject;
    ht_frames frames = {0};

    if (!*kept)
        *kept = ht_zalloc(sizeof **kept);

    struct ht_crash_unwinder *unwinder = *kept;
    context.stack = copy;
    ht_subject_open_dead(&subject, &unwinder->images, "");
    HT_EACH (mapping, step->thread->process->mappings)
        HT_PUSH(subject.regions, (struct ht_region){mapping->start, mapping->end,
                                                    .image = image_of(unwinder, mapping->binary),
                                                    .bias = mapping->bias});
    HT_SORT(subject.regions, compare_regions);
    if (!ht_subject_region(&subject, stack->pc)) {
        HT_PUSH(stack->frames, ht_origins_at(&steps->origins, NULL, stack->pc));
        step_out_of_nowhere(&context, &subject);
    }
    stack->is_whole = ht_unwind(&subject, &context, &frames);
    HT_EACH (frame, frames) {
        struct ht_image *image = frame->routine->image;
        struct ht_binary **binary = ht_dict_find(&unwinder->binaries, &image, sizeof(void *));

        /* An origin is where a call returns to, so its line is that of the byte before. */
        HT_PUSH(stack->frames, ht_origins_at(&steps->origins, *binary, frame->position + 1));
        stack->in_handler |=
            ht_rule_at(&unwinder->images, image, frame->position)->is_signal_return;
    }
    ht_subject_close(&subject);
    free(frames.items);
    free(copy);
}

void ht_crash_unwinder_free(struct ht_crash_unwinder *unwinder)
{
    if (unwinder) {
        ht_images_free(&unwinder->images);
        ht_dict_free(&unwinder->binaries);
    }
    free(unwinder);
}
#else
static void walk(struct ht_crash_unwinder **kept, struct ht_steps *steps,
                 const struct ht_registers *registers, struct ht_crash_stack *stack)
{
    (void)kept;
    HT_PUSH(stack->frames, ht_steps_origin(steps, steps->step.thread->process,
                                           registers->value[HT_REGISTER_PC] + 1));
}

void ht_crash_unwinder_free(struct ht_crash_unwinder *unwinder)
{
    (void)unwinder;
}
#endif

struct ht_crash_stack ht_crash_unwind(struct ht_crash_unwinder **unwinder, struct ht_steps *steps)
{
    const struct ht_step *step = &steps->step;
    const struct ht_event_class *class = step->record->class;
    const struct ht_field *field = ht_class_field(class, "registers");
    struct ht_crash_stack stack = {0};
    struct ht_registers registers = {0};

    if (!field || !ht_class_field(class, "offsets") || !ht_class_field(class, "words"))
        return stack;

    /* Another kind of processor has another number of them. */
    struct ht_numbers values = ht_record_numbers(step->record, field);
    if (values.count != HT_REGISTER_COUNT)
        return stack;
    for (unsigned i = 0; i < HT_REGISTER_COUNT; i++)
        ht_register_set(&registers, i, ht_numbers_at(values, i));
    stack.pc = registers.value[HT_REGISTER_PC];
    stack.sp = registers.value[HT_REGISTER_SP];
    walk(unwinder, steps, &registers, &stack);
    return stack;
}

void ht_crash_stack_free(struct ht_crash_stack *stack)
{
    free(stack->frames.items);
    free(stack->python_frames.items);
    *stack = (struct ht_crash_stack){0};
}
