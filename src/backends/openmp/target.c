/*
 * Target regions, their data operations and their kernels. OMPT's callbacks bracket the host's
 * side. That is the device's time only where the device is the host itself; a GPU runs later, and
 * its times come from the back end of its own driver.
 */
#include "backends/openmp/ompt.h"
#include "capture/modules.h"
#include "capture/range.h"
#include "capture/repeats.h"
#include "generated/core.h"
#include "session/text.h"

#include <inttypes.h>
#include <stdio.h>

static _Atomic bool saw_device;
static _Atomic uint64_t synchronous_devices;

/* Neither target regions nor their operations nest. */
static __thread struct {
    int device;
    const void *caller;
    struct ht_call operation;
} current __attribute__((tls_model("initial-exec")));

bool ht_ompt_saw_device(void)
{
    return saw_device;
}

static void on_device(int device, const char *type)
{
    saw_device = true;
    if (type && device >= 0 && device < 64 && ht_list_matches("generic* x86_64* aarch64*", type))
        synchronous_devices |= UINT64_C(1) << device;
    ht_ompt_emit_device_name((uint32_t)device, type);
}

static bool is_timed(int device)
{
    return ht_process.config.device && ht_call_selected(&current.operation) && device >= 0 &&
           device < 64 && synchronous_devices >> device & 1;
}

static void on_target(ompt_target_t kind, int endpoint, int device, ht_ompt_data *task,
                      ht_ompt_data *target_task, ht_ompt_data *target, const void *caller)
{
    bool runs = kind == ompt_target || kind == ompt_target_nowait;

    (void)task, (void)target_task, (void)target;
    if (endpoint & ompt_scope_begin) {
        current.device = device;
        current.caller = caller;
        (runs ? ht_ompt_target_entry : ht_ompt_target_data_entry)(caller, kind, device);
    }
    if (endpoint & ompt_scope_end)
        (runs ? ht_ompt_target_exit : ht_ompt_target_data_exit)();
}

/* OMPT does not give a kernel's name, so it is named for the place of its target construct. */
static void name_kernel(void *name)
{
    uintptr_t address = (uintptr_t)current.caller;
    const struct link_map *module = ht_module_at(address, NULL);
    const char *file = module && module->l_name[0] ? module->l_name : program_invocation_name;

    sprintf(name, "target at %.200s+0x%" PRIxPTR, ht_base_name(file),
            address - (module ? module->l_addr : 0));
}

static void on_submit(int endpoint, ht_ompt_data *target, uint64_t *operation, unsigned teams)
{
    char name[256];

    (void)target, (void)operation;
    if (endpoint & ompt_scope_begin)
        current.operation = ht_ompt_target_submit_entry(current.caller, teams);
    if (!(endpoint & ompt_scope_end))
        return;

    uint64_t end = ht_now();
    ht_ompt_target_submit_exit();
    if (is_timed(current.device)) {
        ht_with_modules(name_kernel, name);
        ht_ompt_emit_kernel(name, ht_trace_ns(current.operation.entry_ticks), ht_trace_ns(end),
                            current.operation.correlation, ht_range_current(),
                            (uint32_t)current.device);
        ht_core_emit_retire(current.operation.correlation);
    }
}

struct data_operation {
    ompt_target_data_op_t type;
    uintptr_t from, to;
    int from_device, to_device;
    size_t bytes;
};

static void copy(int endpoint, const struct data_operation *op, bool inward, const void *caller)
{
    int device = inward ? op->to_device : op->from_device;

    if (endpoint & ompt_scope_begin) {
        current.operation =
            (inward ? ht_ompt_target_copy_to_device_entry : ht_ompt_target_copy_from_device_entry)(
                caller, op->from, op->from_device, op->to, op->to_device);
        ht_repeats_defer();
    }
    if (!(endpoint & ompt_scope_end))
        return;

    uint64_t end = ht_now();
    (inward ? ht_ompt_target_copy_to_device_exit : ht_ompt_target_copy_from_device_exit)(op->bytes);
    if (is_timed(device)) {
        ht_ompt_emit_transfer(inward ? "copy host to device" : "copy device to host",
                              ht_trace_ns(current.operation.entry_ticks), ht_trace_ns(end),
                              current.operation.correlation, ht_range_current(), (uint32_t)device,
                              op->bytes);
        ht_core_emit_retire(current.operation.correlation);
    }
    ht_repeats_copied(&current.operation, (void *)(inward ? op->from : op->to), op->bytes, true);
    ht_repeats_resume();
}

static void on_data_operation(int endpoint, ht_ompt_data *target_task, ht_ompt_data *target,
                              uint64_t *id, ompt_target_data_op_t type, uintptr_t from,
                              int from_device, uintptr_t to, int to_device, size_t bytes,
                              const void *caller)
{
    struct data_operation op = {type, from, to, from_device, to_device, bytes};
    bool begins = endpoint & ompt_scope_begin, ends = endpoint & ompt_scope_end;

    (void)target_task, (void)target, (void)id;
    switch (type) {
    case ompt_target_data_transfer_to_device:
    case ompt_target_data_transfer_to_device_async:
        copy(endpoint, &op, true, caller);
        break;
    case ompt_target_data_transfer_from_device:
    case ompt_target_data_transfer_from_device_async:
        copy(endpoint, &op, false, caller);
        break;
    case ompt_target_data_alloc:
    case ompt_target_data_alloc_async:
        if (begins)
            ht_ompt_target_alloc_entry(caller, from, to_device);
        if (ends)
            ht_ompt_target_alloc_exit(to, bytes);
        break;
    case ompt_target_data_delete:
    case ompt_target_data_delete_async:
        if (begins)
            ht_ompt_target_delete_entry(caller, from, from_device);
        if (ends)
            ht_ompt_target_delete_exit();
        break;
    default:
        if (begins)
            ht_ompt_target_data_op_entry(caller, type, from, to, bytes);
        if (ends)
            ht_ompt_target_data_op_exit();
    }
}

void ht_ompt_register_target(ht_ompt_set_callback *set)
{
    set(ompt_callback_device_initialize, on_device);
    set(ompt_callback_target_emi, on_target);
    set(ompt_callback_target_submit_emi, on_submit);
    set(ompt_callback_target_data_op_emi, on_data_operation);
}
