/* Keeping libdw's rules by address, as it works each out afresh, and applying them. */
#include "inspect/cfi.h"

#include <dwarf.h>

#define MAX_OPERATIONS 128
#define MAX_OPERANDS 16

struct draft {
    struct ht_rule *rule;
    Dwarf_Op operations[MAX_OPERATIONS];
    uint32_t operation_count;
    struct ht_saved_register saved[HT_REGISTER_COUNT];
};

static Dwarf_Frame *find_frame(const struct ht_image *image, uint64_t address)
{
    Dwarf_Frame *frame;
    Dwarf_Addr bias = 0;
    Dwarf_CFI *cfi = image->frames;

    if (!cfi && image->module)
        cfi = dwfl_module_eh_cfi(image->module, &bias);
    if (cfi && dwarf_cfi_addrframe(cfi, address - bias, &frame) == 0)
        return frame;

    /* This reads all of the debug information, so it is for files that have no other. */
    cfi = image->module && !cfi ? dwfl_module_dwarf_cfi(image->module, &bias) : NULL;
    return cfi && dwarf_cfi_addrframe(cfi, address - bias, &frame) == 0 ? frame : NULL;
}

static bool keep(struct draft *draft, const Dwarf_Op *operations, size_t count)
{
    if (!count || count > MAX_OPERATIONS - draft->operation_count)
        return false;
    memcpy(draft->operations + draft->operation_count, operations, count * sizeof *operations);
    draft->operation_count += count;
    return true;
}

static bool fill(struct draft *draft, Dwarf_Frame *frame)
{
    struct ht_rule *rule = draft->rule;
    Dwarf_Op room[3], *operations;
    size_t count;
    int returns = dwarf_frame_info(frame, NULL, NULL, &rule->is_signal_return);

    if (returns < 0 || returns >= HT_REGISTER_COUNT ||
        dwarf_frame_cfa(frame, &operations, &count) != 0 || !keep(draft, operations, count))
        return false;
    rule->return_register = (uint8_t)returns;
    rule->end_count = count;

    /* A register with no rule is taken to be unchanged: libdw's list of those leaves out rbx. */
    for (int number = 0; number < HT_REGISTER_COUNT; number++) {
        struct ht_saved_register saved = {.number = number, .first = draft->operation_count};

        if (number == HT_REGISTER_SP ||
            dwarf_frame_register(frame, number, room, &operations, &count) != 0)
            continue;
        rule->is_outermost |= number == returns && !count && operations;
        if (count == 2 && operations[0].atom == DW_OP_call_frame_cfa &&
            operations[1].atom == DW_OP_plus_uconst)
            saved.offset = (int32_t)operations[1].number;
        else if (keep(draft, operations, count))
            saved.count = count;
        else
            continue;
        draft->saved[rule->saved_count++] = saved;
    }
    return true;
}

const struct ht_rule *ht_rule_at(struct ht_images *images, struct ht_image *image, uint64_t address)
{
    struct ht_rule *rule = ht_dict_find(&image->rules, &address, sizeof address);

    if (rule)
        return rule;

    struct ht_rule fresh = {.routine = ht_image_routine(images, image, address)};
    struct draft draft = {.rule = &fresh};
    Dwarf_Frame *frame = find_frame(image, address);
    fresh.usable = frame && fill(&draft, frame);
    free(frame);

    size_t operations = draft.operation_count * sizeof(Dwarf_Op);
    size_t saved = fresh.saved_count * sizeof *fresh.saved;
    rule = ht_dict_add(&image->rules, &address, sizeof address, sizeof *rule + operations + saved);
    *rule = fresh;
    rule->saved =
        memcpy(mempcpy(rule->operations, draft.operations, operations), draft.saved, saved);
    return rule;
}

struct machine {
    const struct ht_context *context;
    const struct ht_subject *subject;
    const struct ht_registers *registers;
    uint64_t end;
    uint64_t operands[MAX_OPERANDS];
    size_t depth;
};

static bool push(struct machine *machine, uint64_t value)
{
    if (machine->depth == MAX_OPERANDS)
        return false;
    machine->operands[machine->depth++] = value;
    return true;
}

static bool push_register(struct machine *machine, uint64_t number, uint64_t offset)
{
    return ht_register_known(machine->registers, number) &&
           push(machine, machine->registers->value[number] + offset);
}

static bool combine(uint8_t atom, uint64_t *left, uint64_t right)
{
    switch (atom) {
    case DW_OP_plus:
        *left += right;
        return true;
    case DW_OP_minus:
        *left -= right;
        return true;
    case DW_OP_mul:
        *left *= right;
        return true;
    case DW_OP_and:
        *left &= right;
        return true;
    case DW_OP_shl:
        *left <<= right % 64;
        return true;
    case DW_OP_ge:
        *left = (int64_t)*left >= (int64_t)right;
        return true;
    default:
        return false;
    }
}

/* What compilers write for realigned stacks, linkers for the PLT, and libc for signal frames. */
static bool operate(struct machine *machine, const Dwarf_Op *operation)
{
    uint8_t atom = operation->atom;

    if (atom == DW_OP_bregx || atom == DW_OP_regx)
        return push_register(machine, operation->number,
                             atom == DW_OP_bregx ? operation->number2 : 0);
    if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
        return push_register(machine, atom - DW_OP_breg0, operation->number);
    if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
        return push(machine, atom - DW_OP_lit0);
    if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
        return push(machine, operation->number);
    if (atom == DW_OP_call_frame_cfa)
        return push(machine, machine->end);
    if (!machine->depth)
        return false;

    uint64_t *top = &machine->operands[machine->depth - 1];
    if (atom == DW_OP_deref)
        return ht_context_read(machine->context, machine->subject, *top, top);
    if (atom == DW_OP_plus_uconst)
        return combine(DW_OP_plus, top, operation->number);
    if (atom == DW_OP_stack_value)
        return true;
    machine->depth--;
    return atom == DW_OP_drop || (machine->depth && combine(atom, top - 1, *top));
}

static bool evaluate(struct machine *machine, const Dwarf_Op *operations, size_t count,
                     uint64_t *value)
{
    machine->depth = 0;
    for (size_t i = 0; i < count; i++) {
        if (!operate(machine, &operations[i]))
            return false;
    }
    *value = machine->depth ? machine->operands[machine->depth - 1] : 0;
    return machine->depth;
}

static bool restore(struct machine *machine, const struct ht_rule *rule,
                    const struct ht_saved_register *saved, uint64_t *value)
{
    const Dwarf_Op *operations = rule->operations + saved->first;
    uint8_t last = saved->count ? operations[saved->count - 1].atom : 0;

    *value = machine->end + (uint64_t)saved->offset;
    if (saved->count && !evaluate(machine, operations, saved->count, value))
        return false;
    if (last == DW_OP_stack_value || last == DW_OP_regx)
        return true;

    /* An epilogue keeps the rule of a register that it has popped, whose slot is now below SP. */
    if (!saved->count && *value < machine->registers->value[HT_REGISTER_SP]) {
        *value = machine->registers->value[saved->number];
        return ht_register_known(machine->registers, saved->number);
    }
    return ht_context_read(machine->context, machine->subject, *value, value);
}

bool ht_rule_apply(const struct ht_rule *rule, const struct ht_context *context,
                   const struct ht_subject *subject, struct ht_registers *registers)
{
    struct machine machine = {.context = context, .subject = subject, .registers = registers};
    struct ht_registers caller = *registers;

    if (!rule->usable || !evaluate(&machine, rule->operations, rule->end_count, &machine.end))
        return false;
    caller.known &= ~(UINT64_C(1) << HT_REGISTER_PC);
    for (uint32_t i = 0; i < rule->saved_count; i++) {
        uint64_t value;

        if (restore(&machine, rule, &rule->saved[i], &value))
            ht_register_set(&caller, rule->saved[i].number, value);
        else
            caller.known &= ~(UINT64_C(1) << rule->saved[i].number);
    }
    if (!ht_register_known(&caller, rule->return_register))
        return false;
    ht_register_set(&caller, HT_REGISTER_PC, HT_CODE_ADDRESS(caller.value[rule->return_register]));
    ht_register_set(&caller, HT_REGISTER_SP, machine.end);
    *registers = caller;
    return true;
}
