/* The hook from Python 3.12 on: sys.monitoring, which serves every thread and several tools. */
#include "backends/python/calls.h"

#define METH_FASTCALL 0x80

/* Every event's first argument is the code; that of a call has the callable as its third. */
enum { CODE = 0, CALLABLE = 2 };

/* None is immortal in these versions, so it is returned with no new reference. */
#define HOOK(name, ...)                                                                            \
    static void *name(void *callable, void *const *arguments, size_t count, void *names)           \
    {                                                                                              \
        (void)callable, (void)count, (void)names;                                                  \
        __VA_ARGS__;                                                                               \
        return ht_py._Py_NoneStruct;                                                               \
    }

static inline void enter_builtin(const struct ht_py_object *callable)
{
    const struct ht_py_method *method = ht_py_method_of(callable);

    if (method)
        ht_py_enter(method, ht_py_function_of_method(method, callable));
}

/* A builtin inside a bound method is announced as that, and so has a return alone. */
static inline void leave_builtin(const struct ht_py_object *callable, bool raised)
{
    const struct ht_py_method *method = ht_py_method_of(callable);
    struct ht_py_thread *thread = ht_py_self;

    if (!method || !thread)
        return;
    if (HT_UNLIKELY(!ht_py_is_in_step(thread)))
        ht_py_follow_greenlets(thread);
    if (thread->top > thread->base && thread->top[-1].key == method)
        ht_py_leave(method, raised);
}

HOOK(on_start, ht_py_enter(arguments[CODE], ht_py_function_of_code(arguments[CODE])))
HOOK(on_return, ht_py_leave(arguments[CODE], false))
HOOK(on_unwind, ht_py_leave(arguments[CODE], true))
HOOK(on_call, enter_builtin(arguments[CALLABLE]))
HOOK(on_c_return, leave_builtin(arguments[CALLABLE], false))
HOOK(on_c_raise, leave_builtin(arguments[CALLABLE], true))

static struct {
    struct ht_py_method method; /* named as its event is */
    ht_py_vectorcall *hook;
} hooks[] = {
    {{.name = "PY_START"}, on_start},  {{.name = "PY_RESUME"}, on_start},
    {{.name = "PY_THROW"}, on_start},  {{.name = "PY_RETURN"}, on_return},
    {{.name = "PY_YIELD"}, on_return}, {{.name = "PY_UNWIND"}, on_unwind},
    {{.name = "CALL"}, on_call},       {{.name = "C_RETURN"}, on_c_return},
    {{.name = "C_RAISE"}, on_c_raise},
};

static bool succeeded(void *result)
{
    ht_py.Py_DecRef(result);
    ht_py.PyErr_Clear();
    return result;
}

/* Returns the event's bit, or 0 on failure. */
static long add_hook(void *monitoring, int tool, size_t index)
{
    struct ht_py_method *method = &hooks[index].method;
    void *events = ht_py.PyObject_GetAttrString(monitoring, "events");
    void *event = events ? ht_py.PyObject_GetAttrString(events, method->name) : NULL;
    long bit = event ? ht_py.PyLong_AsLong(event) : 0;

    method->function = (void *)hooks[index].hook;
    method->flags = METH_FASTCALL;

    /* Called straight, it is spared the check of the C stack that a builtin's call makes. */
    struct ht_py_builtin *callback = bit ? ht_py.PyCFunction_NewEx(method, NULL, NULL) : NULL;
    if (callback)
        callback->vectorcall = hooks[index].hook;
    if (!callback || !succeeded(ht_py.PyObject_CallMethod(monitoring, "register_callback", "ilO",
                                                          tool, bit, callback)))
        bit = 0;
    ht_py.Py_DecRef(callback);
    ht_py.Py_DecRef(event);
    ht_py.Py_DecRef(events);
    return bit;
}

bool ht_py_monitoring_install(void)
{
    /* The two that are set aside for no kind of tool, so cProfile and debuggers still work. */
    static const int tools[] = {4, 3};
    void *monitoring = ht_py.PySys_GetObject("monitoring");

    for (size_t i = 0; monitoring && i < HT_COUNT(tools); i++) {
        long events = 0, bit = 1;

        if (!succeeded(
                ht_py.PyObject_CallMethod(monitoring, "use_tool_id", "is", tools[i], "hetrace")))
            continue;
        for (size_t hook = 0; bit && hook < HT_COUNT(hooks); hook++)
            events |= bit = add_hook(monitoring, tools[i], hook);
        if (bit &&
            succeeded(ht_py.PyObject_CallMethod(monitoring, "set_events", "il", tools[i], events)))
            return true;
        HT_PY_WARN_UNRECORDED("sys.monitoring refused our hooks; Python calls are not recorded");
        return false;
    }
    HT_PY_WARN_UNRECORDED(
        "other profilers hold sys.monitoring's tool ids 3 and 4; Python calls are not recorded");
    return false;
}
