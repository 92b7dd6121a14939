/* A thread's list of pushed ranges, and which of them are the user's. */
#include "capture/range.h"

#include "capture/call.h"
#include "capture/modules.h"
#include "capture/peek.h"
#include "capture/spare_stack.h"
#include "capture/table.h"
#include "schema/domains.h"
#include "session/text.h"

#define MOST_RANGES 1024

/* Python's extension modules, and libffi for ctypes and cffi, push on behalf of the script. */
#define PYTHON_BINDINGS "*.cpython-*.so *.abi3.so libffi*"

/* In place of a module. */
enum { NO_MODULE = 1, A_PYTHON_BINDING };

const struct ht_task_range *(*_Atomic ht_range_of_task)(void);

static const struct ht_task_range *task_range(void)
{
    const struct ht_task_range *(*find)(void) = ht_range_of_task;

    return find ? find() : NULL;
}

struct ht_pushed_range *ht_range_last(void)
{
    return ht_self->range_count ? &ht_self->ranges[ht_self->range_count - 1] : NULL;
}

struct ht_pushed_range *ht_range_top(uintptr_t stack)
{
    for (uint32_t i = ht_self->range_count; i-- > 0;) {
        if (ht_self->ranges[i].stack == stack)
            return &ht_self->ranges[i];
    }
    return NULL;
}

static const struct ht_pushed_range *users_innermost(void)
{
    for (uint32_t i = ht_self->range_count; i-- > 0;) {
        if (ht_self->ranges[i].is_users)
            return &ht_self->ranges[i];
    }
    return NULL;
}

/* Replaces an address with its module. */
static void find_module(void *pointer)
{
    uintptr_t *address = pointer;
    const struct link_map *module = ht_module_at(*address, NULL);

    if (module && ht_list_matches(PYTHON_BINDINGS, ht_base_name(module->l_name)))
        *address = A_PYTHON_BINDING;
    else
        *address = module ? (uintptr_t)module : NO_MODULE;
}

static void find_module_safely(void *pointer)
{
    ht_with_modules(find_module, pointer);
}

static uintptr_t module_of(const void *caller)
{
    static __thread uintptr_t known[8][2] __attribute__((tls_model("initial-exec")));
    uintptr_t *pair = known[(uintptr_t)caller * HT_SPREAD >> 61];

    if (pair[0] != (uintptr_t)caller) {
        pair[0] = pair[1] = (uintptr_t)caller;
        ht_on_spare_stack(find_module_safely, &pair[1]);
    }
    return pair[1];
}

/* By NVTX's convention a library pushes in a domain of its own. A program may have domains too. */
static bool is_users(const char *domain, const void *caller)
{
    if (!domain)
        return true;

    const struct ht_pushed_range *outer = users_innermost();
    if (outer && outer->domain == domain)
        return true;
    return !ht_list_matches(HT_LIBRARY_DOMAINS, domain) &&
           (!outer || module_of(caller) == A_PYTHON_BINDING ||
            module_of(outer->caller) == module_of(caller));
}

struct ht_pushed_range *ht_range_push(uintptr_t stack, const char *name, const char *domain,
                                      const void *caller)
{
    struct ht_writer *writer = ht_writer() ? ht_self : NULL;

    if (!writer)
        return NULL;
    if (!writer->ranges)
        writer->ranges = ht_map_memory(MOST_RANGES * sizeof *writer->ranges);
    if (!writer->ranges || writer->range_count == MOST_RANGES || writer->ranges_counted) {
        writer->ranges_counted++;
        return NULL;
    }

    const struct ht_pushed_range *below = ht_range_top(stack);
    const struct ht_task_range *task = task_range();
    struct ht_pushed_range *range = &writer->ranges[writer->range_count];

    range->stack = stack;
    range->depth = below ? below->depth + 1 : 0;
    range->domain = domain;
    range->caller = caller;
    range->is_users = is_users(domain, caller);
    range->task_range = task ? task->id : 0;
    *ht_put((uint8_t *)range->name, ht_peek_string(name, -1, HT_LONGEST_RANGE_NAME)) = '\0';
    writer->range_count++;
    return range;
}

bool ht_range_pop_counted(void)
{
    return ht_self->ranges_counted && ht_self->ranges_counted--;
}

void ht_range_remove(struct ht_pushed_range *range)
{
    for (const struct ht_pushed_range *last = ht_range_last(); range < last; range++)
        range[0] = range[1];
    ht_self->range_count--;
}

const char *ht_range_label(const char *name)
{
    char copy[HT_LONGEST_RANGE_NAME + 1];

    *ht_put((uint8_t *)copy, ht_peek_string(name, -1, HT_LONGEST_RANGE_NAME)) = '\0';
    return ht_keep_label(copy);
}

/* A task's range is the inner one, unless the innermost pushed range was pushed inside it. */
const char *ht_range_current(void)
{
    const struct ht_task_range *task = task_range();
    const struct ht_pushed_range *pushed = users_innermost();

    if (task && (!pushed || pushed->task_range != task->id))
        return task->label;
    return pushed ? ht_keep_label(pushed->name) : NULL;
}
