/*
 * `make_trace FOLDER < TEXT` builds a trace with this build's own event classes, from lines like:
 *
 *   use openmpi                          which unit an API's classes come from
 *   host node1 [stopped] [trimmed]       these three select, and add what is new;
 *   process 100 [RANK]                   each has a default
 *   thread 101
 *   sampler 102                          a process that is no part of the program
 *   1000 > opencl:clFinish command_queue=0x10 @0x4011f4 $wait
 *   2000 < result=CL_SUCCESS             the exit of the thread's innermost call
 *   = mpi:MPI_Send count=2 -> result=0   both on one line
 *   opencl:kernel name="a b" begin_ns=1 end_ns=9 correlation_id=$wait global_size=[8,8]
 *   lose 3
 *
 * A line with no time is 10 ns after the one before. `@` gives the caller's address, `$NAME` names
 * the entry, and `!` marks it as kept for bookkeeping alone. A value is a number, a label, A|B,
 * text, [items] or {member=value,...}; bytes are text or items. `#` starts a comment.
 */
#include "reader/builder.h"
#include "reader/cursor.h"
#include "util/report.h"

#include <ctype.h>
#include <stdio.h>

typedef HT_VECTOR(uint8_t) bytes;

struct thread {
    struct ht_built_thread *built;
    HT_VECTOR(const struct ht_event_class *) open;
};

static struct ht_builder builder;
static struct ht_dict processes, threads, names;
static struct ht_built_host *host;
static struct ht_built_process *process;
static struct thread *thread;
static uint64_t now;
static unsigned line_number;
static const char *at;

static _Noreturn void fail(const char *problem, const char *word)
{
    ht_report("line %u: %s '%s'", line_number, problem, word);
    exit(HT_EXIT_USAGE);
}

static bool accept(const char *sign)
{
    at += strspn(at, " \t\r\n");

    bool found = strncmp(at, sign, strlen(sign)) == 0;
    at += found ? strlen(sign) : 0;
    return found;
}

static bool at_end(void)
{
    return accept("") && (!*at || *at == '#');
}

/* It lasts until the next call. Between quotes, a backslash and n make a new line. */
static const char *word(void)
{
    static HT_VECTOR(char) text;
    bool quoted = accept("\"");

    for (text.count = 0; *at && !strchr(quoted ? "\"" : " \t\r\n=,|]}", *at); at++) {
        bool escaped = quoted && *at == '\\' && at[1];

        at += escaped;
        HT_PUSH(text, (char)(escaped && *at == 'n' ? '\n' : *at));
    }
    if (quoted ? !accept("\"") : !text.count)
        fail("cannot read", at);
    HT_PUSH(text, '\0');
    return text.items;
}

static uint64_t number(const struct ht_type *type)
{
    const char *text = word();
    char *end;
    uint64_t value = strtoull(text, &end, 0);
    const uint64_t *named = *text == '$' ? ht_dict_find(&names, text + 1, strlen(text + 1)) : NULL;

    for (size_t i = 0; *end && type && i < type->labels.count; i++) {
        if (strcmp(type->labels.items[i].name, text) == 0)
            named = &type->labels.items[i].value;
    }
    if (*end && !named)
        fail("no number or label:", text);
    value = named ? *named : value;
    return value | (accept("|") ? number(type) : 0);
}

static void put(bytes *to, const void *data, size_t size)
{
    for (size_t i = 0; i < size; i++)
        HT_PUSH(*to, data ? ((const uint8_t *)data)[i] : 0);
}

static void field_value(bytes *to, const struct ht_field *field);

static const struct ht_field *next_field(const struct ht_type *type)
{
    const char *name = word();
    const struct ht_field *field = ht_type_field(type, name);

    if (!field || !accept("="))
        fail("no such field, or no value for it:", name);
    return field;
}

static void struct_value(bytes *to, const struct ht_type *type)
{
    size_t start = to->count;

    if (!accept("{"))
        fail("a struct needs braces:", at);
    put(to, NULL, type->size);
    for (; !accept("}"); accept(",")) {
        const struct ht_field *member = next_field(type);
        bytes value = {0};

        field_value(&value, member);
        if (value.count)
            memcpy(to->items + start + member->offset, value.items,
                   HT_MIN(value.count, (size_t)member->type->size * member->count));
        free(value.items);
    }
}

static void item_value(bytes *to, const struct ht_type *type)
{
    if (type->kind == HT_TYPE_STRUCT) {
        struct_value(to, type);
    } else if (type->kind == HT_TYPE_STRING) {
        const char *text = word();

        put(to, text, strlen(text) + 1);
    } else if (type->kind == HT_TYPE_FLOAT) {
        double real = strtod(word(), NULL);

        put(to, type->size == sizeof real ? (void *)&real : &(float){(float)real}, type->size);
    } else {
        put(to, &(uint64_t){number(type)}, type->size);
    }
}

static void field_value(bytes *to, const struct ht_field *field)
{
    if (accept("[")) {
        for (; !accept("]"); accept(","))
            item_value(to, field->type);
    } else if (field->type->kind == HT_TYPE_TEXT || field->type->kind == HT_TYPE_BYTE) {
        const char *text = word();

        put(to, text, strlen(text));
    } else {
        item_value(to, field->type);
    }
}

static void select_thread(uint64_t tid)
{
    uint64_t key[] = {(uintptr_t)process, tid};

    thread = ht_dict_add(&threads, key, sizeof key, sizeof *thread);
    if (!thread->built)
        thread->built = ht_builder_thread(&builder, process, (int32_t)tid);
}

static void select_process(uint64_t pid)
{
    host = host ? host : ht_builder_host(&builder, "host");

    uint64_t key[] = {(uintptr_t)host, pid};
    struct ht_built_process **slot = ht_dict_add(&processes, key, sizeof key, sizeof(void *));
    process = *slot = *slot ? *slot : ht_builder_process(&builder, host, (int32_t)pid, HT_NO_RANK);
    thread = NULL;
}

static struct thread *current(void)
{
    if (!process)
        select_process(100);
    if (!thread)
        select_thread((uint64_t)process->pid);
    return thread;
}

static void add_event(const struct ht_event_class *class)
{
    struct ht_built_event event = {class, .time_ns = now};
    HT_VECTOR(struct ht_value) values = {0};
    uint64_t unnamed, *name = &unnamed;

    while (!at_end() && !accept("->")) {
        if (accept("@")) {
            event.caller = number(NULL);
        } else if (accept("!")) {
            event.unselected = true;
        } else if (accept("$")) {
            const char *text = word();

            name = ht_dict_add(&names, text, strlen(text), sizeof *name);
        } else {
            const struct ht_field *field = next_field(class->payload);
            bytes value = {0};

            field_value(&value, field);
            HT_PUSH(values, (struct ht_value){field->name, 0, value.items, value.count});
        }
    }
    event.values = values.items;
    event.value_count = values.count;
    *name = ht_builder_add(current()->built, &event);
    HT_EACH (value, values)
        free((void *)value->data);
    free(values.items);
}

static const struct ht_event_class *class_named(const char *suffix)
{
    char *name = ht_format("%s%s", word(), suffix);
    const struct ht_event_class *class = ht_classes_find(&builder.classes, name);

    if (!class)
        fail("no such event:", name);
    free(name);
    return class;
}

static void event_line(void)
{
    now = isdigit((unsigned char)*at) ? number(NULL) : now + 10;
    if (accept("<")) {
        if (!current()->open.count)
            fail("no call is open:", at);
        add_event(thread->open.items[--thread->open.count]->exit);
    } else if (accept(">")) {
        current();
        HT_PUSH(thread->open, class_named("_entry"));
        add_event(thread->open.items[thread->open.count - 1]);
    } else if (accept("=")) {
        const struct ht_event_class *class = class_named("_entry");

        add_event(class);
        now += 10;
        add_event(class->exit);
    } else {
        add_event(class_named(""));
    }
}

static void take_line(void)
{
    if (accept("use ")) {
        const char *unit = word();

        if (!ht_classes_use(&builder.classes, unit))
            fail("no such unit:", unit);
    } else if (accept("host ")) {
        host = ht_builder_host(&builder, word());
        host->was_stopped |= accept("stopped");
        host->trimmed |= accept("trimmed");
        process = NULL;
        thread = NULL;
    } else if (accept("process ")) {
        select_process(number(NULL));
        if (!at_end())
            process->rank = (int32_t)number(NULL);
    } else if (accept("sampler ")) {
        select_process(number(NULL));
        process->number = 0;
    } else if (accept("thread ")) {
        if (!process)
            select_process(100);
        select_thread(number(NULL));
    } else if (accept("lose ")) {
        ht_builder_lose(current()->built, number(NULL));
    } else if (!at_end()) {
        event_line();
    }
    if (!at_end())
        fail("cannot read", at);
}

int main(int argc, char **argv)
{
    char *line = NULL;
    size_t capacity = 0;

    if (argc != 2 || ht_mkdir(argv[1]) < 0)
        fail("cannot make the folder", argc == 2 ? argv[1] : "");
    ht_builder_open(&builder, argv[1]);
    while (getline(&line, &capacity, stdin) >= 0) {
        at = line;
        line_number++;
        take_line();
    }
    free(line);
    if (builder.delayed)
        fail("times go backwards in a thread of", argv[1]);
    return !ht_builder_finish(&builder);
}
