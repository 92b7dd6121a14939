/* Intel's extensions of Level Zero, as SYCL uses them. A scenario prints how many kernels ran. */
#include "scenarios.h"

#include <level_zero/ze_ddi.h>

#define LAUNCHES 200

/* The forms of the functions for graphs: those that begin and end, and those that append. */
typedef ze_result_t call_t(ze_command_list_handle_t, void *, void *);
typedef ze_result_t append_t(ze_command_list_handle_t, uintptr_t, void *, ze_event_handle_t,
                             uint32_t, ze_event_handle_t *);

static ze_command_list_handle_t make_in_order(void)
{
    const ze_command_queue_desc_t desc = {ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                          .flags = QUEUE_IN_ORDER,
                                          .mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS};
    ze_command_list_handle_t list;

    OK(zeCommandListCreateImmediate(context, device, &desc, &list));
    return list;
}

static void wait_for_list(ze_command_list_handle_t list)
{
    ze_result_t (*wait)(void *, uint64_t) = extension("zeCommandListHostSynchronize");

    OK(wait(list, FOREVER));
}

static ze_event_pool_handle_t pool;

/* `maker` is "pool", "counter pool", a function's name, or "default" for no description. */
static ze_event_handle_t make_event_by(const char *maker, ze_event_pool_flags_t kind)
{
    static uint32_t index;
    struct counter_event_desc desc = {COUNTER_POOL_DESC,
                                      .flags = COUNTER_IMMEDIATE | COUNTER_REGULAR};
    bool is_default = strcmp(maker, "default") == 0;
    ze_event_handle_t event;

    if (strstr(maker, "pool")) {
        const ze_event_pool_desc_t many = {ZE_STRUCTURE_TYPE_EVENT_POOL_DESC,
                                           strstr(maker, "counter") ? &desc : NULL, kind, LAUNCHES};
        const ze_event_desc_t one = {ZE_STRUCTURE_TYPE_EVENT_DESC, .index = index++};

        if (!pool)
            OK(zeEventPoolCreate(context, &many, 0, NULL, &pool));
        OK(zeEventCreate(pool, &one, &event));
        return event;
    }

    ze_result_t (*make)(void *, void *, const void *, void *) =
        extension(is_default ? "zeEventCounterBasedCreate" : maker);
    desc.stype = maker[2] == 'x' ? ZEX_COUNTER_EVENT_DESC : COUNTER_EVENT_DESC;
    desc.flags |= COUNTER_HOST_VISIBLE | (kind == TIMESTAMPS ? COUNTER_TIMESTAMP : 0);
    OK(make(context, device, is_default ? NULL : &desc, &event));
    return event;
}

static void destroy_events(const ze_event_handle_t *made, int count)
{
    for (int i = 0; i < count; i++)
        OK(zeEventDestroy(made[i]));
    if (pool)
        OK(zeEventPoolDestroy(pool));
}

/* Nothing starts until all is submitted. Each kernel has an event, unless the maker is "none". */
static void held_up(void)
{
    static ze_event_handle_t done[LAUNCHES];
    int count = strcmp(arguments[3], "none") == 0 ? 0 : LAUNCHES;

    set_up();

    ze_command_list_handle_t list = make_in_order();
    ze_event_handle_t gate = make_event(PLAIN);
    for (int i = 0; i < count; i++)
        done[i] = make_event_by(arguments[3], kind_argument(2));
    for (int i = 0; i < LAUNCHES; i++)
        launch(list, add, done[i], i ? NULL : gate);
    OK(zeEventHostSignal(gate));
    wait_for_list(list);
    destroy_events(done, count);
    end(list, NULL);
}

/* In each round the event is passed on from 20 launches that cannot have run, and a barrier. */
static void passed_on(void)
{
    set_up();

    ze_command_list_handle_t list = make_in_order();
    ze_event_handle_t gate = make_event(PLAIN);
    ze_event_handle_t done = make_event_by(arguments[3], kind_argument(2));
    for (uint32_t round = 1; round <= 10; round++) {
        OK(zeEventHostReset(gate));
        for (int i = 0; i < 20; i++)
            launch(list, add, done, gate);
        OK(zeCommandListAppendBarrier(list, done, 0, NULL));
        launch(list, add, done, NULL);
        OK(zeEventHostSignal(gate));
        OK(zeEventHostSynchronize(done, FOREVER));
        CHECK(*sum == round * 21);
    }
    destroy_events(&done, 1);
    printf("%s\n", ((size_t(*)(void))stand_in_function("count_events"))() < 50 ? "few" : "many");
    end(list, NULL);
}

/* A regular in-order list with a counter-based event, as in SYCL's batched queues. */
static void batched(void)
{
    const ze_command_list_desc_t desc = {ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC,
                                         .flags = LIST_IN_ORDER};
    ze_command_list_handle_t list;

    set_up();

    ze_command_queue_handle_t queue = make_queue(0);
    ze_event_handle_t gate = make_event(PLAIN);
    ze_event_handle_t done = make_event_by("zexCounterBasedEventCreate2", kind_argument(2));
    ze_event_handle_t other = make_event(PLAIN);
    OK(zeEventHostSignal(other));
    OK(zeCommandListCreate(context, device, &desc, &list));
    launch(list, add, done, gate);
    OK(zeCommandListClose(list));
    for (int i = 0; i < 5; i++) {
        execute(queue, list, false);
        OK(zeEventHostSynchronize(other, FOREVER)); /* hetrace polls after any wait */
        OK(zeEventHostSignal(gate));
        OK(zeCommandQueueSynchronize(queue, FOREVER));
        OK(zeEventHostReset(gate));
    }
    OK(zeCommandListReset(list));
    destroy_events(&done, 1);
    end(list, queue);
}

/* Two launches of a regular list share a counter-based event, which then serves five others. */
static void shared_once(void)
{
    const ze_command_list_desc_t desc = {ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC,
                                         .flags = LIST_IN_ORDER};
    ze_command_list_handle_t batch;

    set_up();

    ze_command_queue_handle_t queue = make_queue(0);
    ze_command_list_handle_t list = make_in_order();
    ze_event_handle_t done = make_event_by("zexCounterBasedEventCreate2", TIMESTAMPS);
    OK(zeCommandListCreate(context, device, &desc, &batch));
    launch(batch, add, done, NULL);
    launch(batch, add, done, NULL);
    OK(zeCommandListClose(batch));
    execute(queue, batch, true);
    OK(zeCommandListDestroy(batch));
    for (int i = 0; i < 5; i++) {
        launch(list, add, done, NULL);
        wait_for_list(list);
    }
    destroy_events(&done, 1);
    end(list, queue);
}

static void *spelt(const char *stem)
{
    char name[64];

    snprintf(name, sizeof name, "%s%s", stem, arguments[2]);
    return extension(name);
}

/*
 * Between two kernels that run, a graph takes in three, of which one is on a list that forks off.
 * Unless that fork joins again, the graph is invalid and is not replayed.
 */
static void captured(void)
{
    bool is_exp = strcmp(arguments[2], "Exp") == 0, joins = number_argument(3);
    void *graph;

    set_up();

    ze_command_list_handle_t list = make_in_order(), forked = make_in_order();
    ze_event_handle_t fork = make_event(PLAIN), join = make_event(PLAIN);
    launch(list, add, NULL, NULL);
    wait_for_list(list);
    OK(((call_t *)spelt("zeCommandListBeginGraphCapture"))(list, NULL, NULL));
    CHECK(((call_t *)spelt("zeCommandListIsGraphCaptureEnabled"))(list, NULL, NULL) ==
          (ze_result_t)(is_exp ? QUERY_TRUE_EXP : QUERY_TRUE));
    CHECK(((call_t *)spelt("zeCommandListEndGraphCapture"))(list, NULL, NULL));
    launch(list, add, fork, NULL);
    launch(forked, add, join, fork);
    launch(list, add, NULL, joins ? join : NULL);
    CHECK(joins == !((call_t *)spelt("zeCommandListEndGraphCapture"))(list, is_exp ? &graph : NULL,
                                                                      is_exp ? NULL : &graph));
    printf("%zu events\n", ((size_t(*)(void *))stand_in_function("count_graph_events"))(graph));
    for (int i = 0; joins && i < 2; i++)
        OK(((append_t *)spelt("zeCommandListAppendGraph"))(list, (uintptr_t)graph, NULL, NULL, 0,
                                                           NULL));
    launch(list, add, NULL, NULL);
    wait_for_list(list);
    OK(zeCommandListDestroy(forked));
    end(list, NULL);
}

/* A regular list goes into a graph. */
static void list_captured(void)
{
    void *graph;

    set_up();

    ze_command_list_handle_t list = make_in_order(), inner = make_regular(0);
    launch(inner, add, NULL, NULL);
    OK(zeCommandListClose(inner));
    OK(((call_t *)extension("zeCommandListBeginGraphCaptureExt"))(list, NULL, NULL));
    OK(((append_t *)extension("zeCommandListImmediateAppendCommandListsExp"))(list, 1, &inner, NULL,
                                                                              0, NULL));
    OK(((call_t *)extension("zeCommandListEndGraphCaptureExt"))(list, NULL, &graph));
    OK(((append_t *)extension("zeCommandListAppendGraphExt"))(list, (uintptr_t)graph, NULL, NULL, 0,
                                                              NULL));
    wait_for_list(list);
    OK(zeCommandListDestroy(inner));
    end(list, NULL);
}

/* Many kernels finish between the one that prints and the wait for it. */
static void talking(void)
{
    set_up();

    ze_command_list_handle_t list = make_in_order();
    ze_kernel_handle_t talks = make_kernel("talks");
    ze_event_handle_t said = make_event(PLAIN), done = make_event(PLAIN);
    launch(list, talks, said, NULL);
    for (int i = 0; i < 3; i++) {
        launch(list, add, done, NULL);
        OK(zeEventHostSynchronize(done, FOREVER));
    }
    puts("before the wait");
    OK(zeEventHostSynchronize(said, FOREVER));
    puts("after the wait");
    OK(zeKernelDestroy(talks));
    end(list, NULL);
}

static void with_parameters(void)
{
    ze_result_t (*copy)(void *, void *, const void *, size_t, void *, uint32_t, void *, void *);
    ze_result_t (*fill)(void *, void *, const void *, size_t, size_t, void *, void *, uint32_t,
                        void *);
    char from[300], to[200];

    set_up();
    copy = extension("zexCommandListAppendMemoryCopyWithParameters");
    fill = extension("zexCommandListAppendMemoryFillWithParameters");

    ze_command_list_handle_t list = make_in_order();
    ze_event_handle_t filled = make_event(PLAIN), copied = make_event(PLAIN);
    OK(fill(list, from, "\5", 1, sizeof from, NULL, filled, 0, NULL));
    OK(copy(list, to, from, sizeof to, NULL, 1, &filled, copied));
    OK(zeEventHostSynchronize(copied, FOREVER));
    CHECK(to[199] == 5);
    end(list, NULL);
}

static void launch_on(ze_device_handle_t target)
{
    device = target;

    ze_command_list_handle_t list = make_in_order();
    launch(list, add, NULL, NULL);
    finish(list, make_event(PLAIN));
    OK(zeCommandListDestroy(list));
}

/* One kernel on each device and sub-device, the last ones first. */
static void everywhere(void)
{
    ze_device_handle_t whole[3], parts[2];
    uint32_t count = 3;

    set_up();
    OK(zeDeviceGet(driver, &count, whole));
    while (count--) {
        uint32_t part_count = 2;

        OK(zeDeviceGetSubDevices(whole[count], &part_count, parts));
        while (part_count--)
            launch_on(parts[part_count]);
        launch_on(whole[count]);
    }
    tear_down();
}

/* One kernel under each name that is given. */
static void named(void)
{
    set_up();

    ze_command_list_handle_t list = make_in_order();
    for (char **name = arguments + 2; *name; name++) {
        ze_kernel_handle_t kernel = make_kernel(*name);

        launch(list, kernel, NULL, NULL);
        wait_for_list(list);
        OK(zeKernelDestroy(kernel));
    }
    end(list, NULL);
}

/* What a statically linked loader does first (oneapi-src/level-zero, source/lib/ze_libddi.cpp). */
static void tables(void)
{
    ze_dditable_t room[2]; /* a newer loader's tables are longer */

    set_up();
    OK(zeGetDriverProcAddrTable(ZE_API_VERSION_CURRENT, &room->Driver));
    tear_down();
}

MAIN(SCENARIO(tables), SCENARIO(named), SCENARIO(held_up), SCENARIO(passed_on), SCENARIO(batched),
     SCENARIO(captured), SCENARIO(list_captured), SCENARIO(talking), SCENARIO(with_parameters),
     SCENARIO(everywhere), SCENARIO(shared_once))
