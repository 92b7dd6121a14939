/* Reading an RPD database, of schema 2 or 3, into a trace. SQLite does the sorting. */
#include "reader/import.h"

#include "compat/rpd/database.h"
#include "compat/rpd/import.h"
#include "schema/domains.h"
#include "session/text.h"

#include <inttypes.h>

/* clang-format off */
#define STRING(id) "(SELECT string FROM rocpd_string WHERE id = " id ")"
#define NAMES_IN(table, id) \
    "(SELECT " STRING("apiName_id") " FROM rocpd_api WHERE id IN (SELECT " id " FROM " table "))"

/* One call for each operation, and only calls that are still there: users delete rows. */
static const char causes[] =
    "CREATE TEMP TABLE cause (op_id integer PRIMARY KEY, api_id integer);"
    "INSERT INTO cause SELECT op_id, min(api_id) FROM rocpd_api_ops"
    " WHERE api_id IN (SELECT id FROM rocpd_api) GROUP BY op_id;"
    "CREATE INDEX cause_by_call ON cause (api_id)";

#define WORK_COLUMNS \
    "work.id, gpuId, queueId, work.start, work.end, " STRING("description_id") ", " \
    STRING("opType_id")

/* Thread by thread, outer calls first, with one row for each operation of a call. */
#define CALLS(domain, category, arguments) \
    "SELECT " WORK_COLUMNS ", size, gridX, gridY, gridZ, workgroupX, workgroupY, workgroupZ," \
    " groupSegmentSize, call.id, pid, tid, call.start, call.end, name.string, " \
    domain ", " category ", (SELECT string FROM " arguments " WHERE id = args_id)," \
    " name.string IN " NAMES_IN("cause", "api_id") "," \
    " name.string IN " NAMES_IN("rocpd_copyapi", "api_ptr_id") \
    " FROM rocpd_api call LEFT JOIN rocpd_string name ON name.id = apiName_id" \
    " LEFT JOIN cause ON cause.api_id = call.id LEFT JOIN rocpd_op work ON work.id = op_id" \
    " LEFT JOIN rocpd_copyapi transfer ON transfer.api_ptr_id = call.id" \
    " LEFT JOIN rocpd_kernelapi launch ON launch.api_ptr_id = call.id" \
    " ORDER BY call.id >> 32, pid, tid, call.start, call.end DESC, call.id DESC, work.start"

static const char calls_2[] = CALLS("''", "''", "rocpd_string");
static const char calls_3[] = CALLS(STRING("domain_id"), STRING("category_id"), "rocpd_ustring");
static const char uncaused[] =
    "SELECT " WORK_COLUMNS ", NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL FROM rocpd_op work"
    " WHERE id NOT IN (SELECT op_id FROM cause) ORDER BY gpuId, end";
static const char samples[] =
    "SELECT deviceId, deviceType, monitorType, start, value FROM rocpd_monitor ORDER BY start";

enum column {
    OP, GPU, QUEUE, OP_START, OP_END, DESCRIPTION, TYPE, SIZE, GRID, BLOCK = GRID + 3,
    SHARED = BLOCK + 3, CALL, PID, TID, START, END, NAME, DOMAIN, CATEGORY, ARGUMENTS,
    CAUSES_WORK, COPIES,
};
/* clang-format on */

struct open_call {
    const struct ht_event_class *exit; /* NULL if it never returned */
    uint64_t end_ns, bytes;
    bool failed;
};

/* A thread's calls may overlap without nesting, and then take more than one stream. */
struct lane {
    struct ht_built_thread *stream;
    HT_VECTOR(struct open_call) calls;
};

struct range {
    char *name;
    uint64_t end_ns;
};

struct import {
    struct ht_rpd rpd;
    struct ht_builder builder;
    struct ht_rpd_classes classes;
    sqlite3_stmt *row;
    struct ht_dict samplers;

    /* Of the latest call. */
    int64_t call, pid, tid;
    struct ht_built_process *process;
    HT_VECTOR(struct lane) lanes;
    HT_VECTOR(struct range) ranges; /* the last is the innermost around the call */
    struct ht_built_thread *work;   /* the stream of its thread's device work */
    const struct ht_event_class *class;
    uint64_t correlation, end_ns;
};

static uint64_t number(const struct import *import, int column)
{
    int64_t value = sqlite3_column_int64(import->row, column);

    return (uint64_t)HT_MAX(value, 0);
}

static const char *text(const struct import *import, int column)
{
    const unsigned char *value = sqlite3_column_text(import->row, column);

    return value ? (const char *)value : "";
}

static bool is_null(const struct import *import, int column)
{
    return sqlite3_column_type(import->row, column) == SQLITE_NULL;
}

static uint64_t emit(struct ht_built_thread *stream, const struct ht_event_class *class,
                     uint64_t time_ns, const struct ht_value *values, size_t count)
{
    stream->builder->failed |= !class;
    return class ? ht_builder_add(stream, &(struct ht_built_event){class, time_ns, values,
                                                                   .value_count = count})
                 : 0;
}
#define EMIT(stream, class, time_ns, ...)                                                          \
    emit(stream, class, time_ns, (struct ht_value[]){__VA_ARGS__},                                 \
         HT_COUNT(((struct ht_value[]){__VA_ARGS__})))

static const struct ht_event_class *ours(struct import *import, const char *name)
{
    return ht_classes_find(&import->builder.classes, name);
}

static struct ht_built_process *new_process(struct import *import, uint64_t node, uint64_t pid)
{
    char name[PATH_MAX];
    struct ht_built_host *host =
        ht_builder_host(&import->builder, ht_path(name, "node%" PRIu64, node));

    return ht_builder_process(&import->builder, host, (int32_t)pid, HT_NO_RANK);
}

static void end_calls(struct lane *lane, uint64_t until_ns)
{
    for (; lane->calls.count; lane->calls.count--) {
        const struct open_call *call = &lane->calls.items[lane->calls.count - 1];

        if (call->end_ns > until_ns)
            return;
        if (call->exit)
            EMIT(lane->stream, call->exit, call->end_ns, HT_INTEGER("failed", call->failed),
                 HT_INTEGER("bytes", call->bytes));
    }
}

static struct ht_built_thread *new_stream(struct import *import)
{
    return ht_builder_thread(&import->builder, import->process,
                             (int32_t)(import->tid % HT_RPD_PID_STRIDE));
}

static struct ht_built_thread *work_stream(struct import *import)
{
    return import->work ? import->work : (import->work = new_stream(import));
}

static void retire(struct import *import)
{
    if (import->correlation)
        EMIT(work_stream(import), ours(import, "hetrace:retire"), import->end_ns,
             HT_INTEGER("correlation_id", import->correlation));
    import->correlation = 0;
}

static void end_ranges(struct import *import, uint64_t until_ns)
{
    while (import->ranges.count &&
           import->ranges.items[import->ranges.count - 1].end_ns <= until_ns)
        free(import->ranges.items[--import->ranges.count].name);
}

static void end_thread(struct import *import)
{
    end_ranges(import, UINT64_MAX);
    HT_EACH (lane, import->lanes) {
        end_calls(lane, UINT64_MAX);
        ht_builder_flush(lane->stream);
        free(lane->calls.items);
    }
    import->lanes.count = 0;
    import->work = NULL;
}

static struct lane *lane_for(struct import *import, uint64_t start_ns, uint64_t end_ns)
{
    HT_EACH (lane, import->lanes) {
        end_calls(lane, start_ns);
        if (!lane->calls.count || lane->calls.items[lane->calls.count - 1].end_ns >= end_ns)
            return lane;
    }
    HT_PUSH(import->lanes, (struct lane){.stream = new_stream(import)});
    return &import->lanes.items[import->lanes.count - 1];
}

/* A pid may come again in a later run, which has another session. */
static void move_to_call(struct import *import)
{
    int64_t call = sqlite3_column_int64(import->row, CALL);
    int64_t pid = (int64_t)number(import, PID), tid = (int64_t)number(import, TID);
    bool other = !import->process || pid != import->pid || call >> 32 != import->call >> 32;

    retire(import);
    if (other || tid != import->tid)
        end_thread(import);
    if (other)
        import->process = new_process(import, (uint64_t)pid / HT_RPD_PID_STRIDE,
                                      (uint64_t)pid % HT_RPD_PID_STRIDE);
    import->call = call;
    import->pid = pid;
    import->tid = tid;
}

static void add_call(struct import *import)
{
    uint64_t start_ns = number(import, START), end_ns = HT_MAX(number(import, END), start_ns);
    const char *name = text(import, NAME), *category = text(import, CATEGORY);
    bool marker = strcmp(name, HT_RPD_MARKER) == 0;
    bool unfinished = strcmp(category, HT_RPD_UNFINISHED) == 0;
    const struct ht_event_class *class =
        marker ? ours(import, start_ns == end_ns && !unfinished ? "marker:mark_entry"
                                                                : "marker:range_entry")
               : ht_rpd_call_class(&import->classes, ht_rpd_api_of(text(import, DOMAIN), name),
                                   name, number(import, CAUSES_WORK), number(import, COPIES));

    move_to_call(import);

    struct lane *lane = lane_for(import, start_ns, end_ns);
    const char *arguments = text(import, ARGUMENTS), *shown = marker ? arguments : name;
    const char *domain = unfinished ? "" : category;
    uint64_t id = EMIT(lane->stream, class, start_ns, HT_TEXT("name", shown),
                       HT_TEXT("args", arguments), HT_TEXT("domain", domain));
    end_ranges(import, start_ns);
    if (marker && !ht_list_matches(HT_LIBRARY_DOMAINS, domain))
        HT_PUSH(import->ranges,
                (struct range){ht_format("%s", shown), unfinished ? UINT64_MAX : end_ns});
    if (!class)
        return;
    HT_PUSH(lane->calls,
            (struct open_call){unfinished ? NULL : class->exit, end_ns, number(import, SIZE),
                               strcmp(category, HT_RPD_FAILED) == 0});
    import->class = marker ? NULL : class;
    import->correlation = class->causes_device_work ? id : 0;
    import->end_ns = end_ns;
}

static void add_work(struct import *import)
{
    const char *type = text(import, TYPE), *description = text(import, DESCRIPTION);
    const char *name = description[0] ? description : type;
    bool copies = ht_list_matches("Copy* Mem* Fill* Migrate* Map* Unmap*", type);
    uint64_t begin_ns = number(import, OP_START), end_ns = HT_MAX(number(import, OP_END), begin_ns);
    const char *range =
        import->ranges.count ? import->ranges.items[import->ranges.count - 1].name : "";
    uint64_t sizes[6];

    for (int i = 0; i < 6; i++)
        sizes[i] = number(import, GRID + i);
    EMIT(work_stream(import),
         ht_rpd_work_class(&import->classes,
                           import->class ? import->class->api : ht_rpd_api_of("", ""), copies),
         HT_MAX(end_ns, import->end_ns), HT_TEXT("name", name), HT_INTEGER("begin_ns", begin_ns),
         HT_INTEGER("end_ns", end_ns), HT_INTEGER("correlation_id", import->correlation),
         HT_INTEGER("device", number(import, GPU) % HT_RPD_GPU_STRIDE),
         HT_INTEGER("queue", number(import, QUEUE)), HT_INTEGER("bytes", number(import, SIZE)),
         HT_INTEGER("shared_bytes", number(import, SHARED)), HT_TEXT("range", range),
         {"grid", 0, sizes, sizes[0] ? sizeof sizes / 2 : 0},
         {"block", 0, sizes + 3, sizes[3] ? sizeof sizes / 2 : 0});
}

static void take_call(struct import *import)
{
    if (!import->process || sqlite3_column_int64(import->row, CALL) != import->call)
        add_call(import);
    if (!is_null(import, OP))
        add_work(import);
}

/* Nothing says whose it is, so it goes to the latest process if that is on its host. */
static void take_uncaused(struct import *import)
{
    int64_t node = (int64_t)number(import, GPU) / HT_RPD_GPU_STRIDE;

    if (!import->process || node != import->pid / HT_RPD_PID_STRIDE) {
        import->process = new_process(import, (uint64_t)node, 0);
        import->pid = import->tid = HT_MIN(node, INT32_MAX) * HT_RPD_PID_STRIDE;
        import->work = NULL;
    }
    add_work(import);
}

static void take_sample(struct import *import)
{
    uint64_t node = number(import, 0) / HT_RPD_GPU_STRIDE;
    struct ht_built_thread **stream =
        ht_dict_add(&import->samplers, &node, sizeof node, sizeof(void *));
    const char *name = text(import, 2);
    bool power = strcmp(name, "power") == 0;
    double value = sqlite3_column_double(import->row, 4) * (power ? 1000 : 1);
    char source[PATH_MAX];

    if (!*stream) {
        *stream = ht_builder_thread(&import->builder, new_process(import, node, 0), 0);
        (*stream)->process->number = 0;
    }
    ht_path(source, "%s:%" PRIu64, text(import, 1), number(import, 0) % HT_RPD_GPU_STRIDE);
    name = power ? "power_milliwatts" : strcmp(name, "sclk") == 0 ? "clock_mhz" : name;
    EMIT(*stream, ours(import, "hetrace:counter"), number(import, 3), HT_TEXT("source", source),
         HT_TEXT("name", name), HT_INTEGER("value", value > 0 && value < 1e19 ? value + 0.5 : 0));
}

static void each_row(struct import *import, const char *query, void (*take)(struct import *))
{
    int result = sqlite3_prepare_v2(import->rpd.sql, query, -1, &import->row, NULL);

    while (ht_rpd_check(&import->rpd, result) && !import->builder.failed &&
           (result = sqlite3_step(import->row)) != SQLITE_DONE) {
        if (result == SQLITE_ROW)
            take(import);
    }
    sqlite3_finalize(import->row);
}

static bool convert(const char *path, const char *folder)
{
    struct import import = {.classes.classes = &import.builder.classes};
    struct ht_rpd *rpd = &import.rpd;

    ht_builder_open(&import.builder, folder);
    if (ht_rpd_open_to_read(rpd, path) &&
        ht_rpd_check(rpd, sqlite3_exec(rpd->sql, causes, NULL, NULL, NULL))) {
        bool has_domains = ht_rpd_number(
            rpd, "SELECT 1 FROM pragma_table_info('rocpd_api') WHERE name = 'domain_id'", 0);

        each_row(&import, has_domains ? calls_3 : calls_2, take_call);
        retire(&import);
        end_thread(&import);
        import.class = NULL;
        import.end_ns = 0;
        each_row(&import, uncaused, take_uncaused);
        if (ht_rpd_number(rpd, "SELECT 1 FROM sqlite_master WHERE name = 'rocpd_monitor'", 0))
            each_row(&import, samples, take_sample);
        if (!import.process)
            import.process = new_process(&import, 0, 0);

        int64_t lost = ht_rpd_number(
            rpd, "SELECT sum(value) FROM rocpd_metadata WHERE tag = '" HT_RPD_LOST "'", 0);
        if (lost > 0)
            ht_builder_lose(work_stream(&import), (uint64_t)lost);
    }
    free(import.lanes.items);
    free(import.ranges.items);
    ht_dict_free(&import.samplers);
    ht_rpd_classes_free(&import.classes);
    ht_rpd_close(rpd);
    return ht_builder_finish(&import.builder) && !rpd->failed;
}

static const struct ht_importer importer = {ht_rpd_is_sqlite, convert};
HT_REGISTER(importers, importer);
