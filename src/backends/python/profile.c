/*
 * The hook in Python 3.10 and 3.11: each thread's profile function. It is stored straight into the
 * thread's state, since PyEval_SetProfile runs audit hooks, and a new thread is met where no code
 * may run. sys.getprofile() still gives None.
 */
#include "backends/python/calls.h"

enum what { CALL = 0, RETURN = 3, C_CALL = 4, C_EXCEPTION = 5, C_RETURN = 6 };

typedef int profile_function(void *object, void *frame, int what, void *argument);

static struct ht_py_arenas arenas;

static struct ht_py_method *setprofile;
static void *(*real_setprofile)(void *module, void *function);
static __thread profile_function *theirs __attribute__((tls_model("initial-exec")));
static __thread bool removing __attribute__((tls_model("initial-exec")));

static profile_function **hook_of(void *state)
{
    return (profile_function **)((char *)state + ht_py.layout.profiler);
}

static int profile(void *unused, void *frame, int what, void *argument)
{
    const struct ht_py_method *method;

    (void)unused;
    if (what == CALL) {
        struct ht_py_object *code = ht_py.PyFrame_GetCode(frame);

        /* The frame has a reference of its own, so this is not the last. */
        code->references--;
        ht_py_enter(frame, ht_py_function_of_code(code));
    } else if (what == RETURN) {
        ht_py_leave(frame, !argument);
    } else if (what >= C_CALL && what <= C_RETURN && (method = ht_py_method_of(argument))) {
        if (what == C_CALL)
            ht_py_enter(method, ht_py_function_of_method(method, argument));
        else
            ht_py_leave(method, what == C_EXCEPTION);
    }
    return 0;
}

/* Returns false if another profiler has the thread. */
static bool adopt(char *state)
{
    profile_function **hook = hook_of(state);
    char *use_tracing = ht_py_member(state, ht_py.layout.c_frame);

    if (*hook)
        return *hook == profile;
    *hook = profile;

    /* Inside a trace function the flag is off, and the interpreter sets it again afterwards. */
    if (!*(int *)(state + ht_py.layout.tracing))
        *(uint8_t *)use_tracing = ht_py.minor == 10 ? 1 : UINT8_MAX;
    return true;
}

void ht_py_profile_resume(void)
{
    void *state = ht_py.PyThreadState_GetUnchecked();

    if (state && ht_process.before_entry &&
        ht_py.PyThreadState_GetInterpreter(state) == ht_py.PyInterpreterState_Main())
        adopt(state);
}

/* 3.10 runs every frame through this, whether or not it is ours. */
static void *evaluate(void *state, void *frame, int throwing)
{
    adopt(state);
    return ht_py._PyEval_EvalFrameDefault(state, frame, throwing);
}

/*
 * In 3.11 that would put Python's calls back on the C stack, which deep recursion overflows. But
 * there a thread takes memory for its frames from the arena allocator, before it runs the first.
 */
static void *allocate_arena(void *context, size_t size)
{
    ht_py_profile_resume();
    return arenas.allocate(context, size);
}

static void watch_arenas(void)
{
    struct ht_py_arenas watched;

    ht_py.PyObject_GetArenaAllocator(&watched);
    if (watched.allocate == allocate_arena)
        return;
    arenas = watched;
    watched.allocate = allocate_arena;
    ht_py.PyObject_SetArenaAllocator(&watched);
}

void ht_py_profile_install(void)
{
    void *interpreter = ht_py.PyInterpreterState_Main();

    if (ht_py.minor == 10)
        ht_py._PyInterpreterState_SetEvalFrameFunc(interpreter, evaluate);
    else
        watch_arenas();
    for (void *state = ht_py.PyInterpreterState_ThreadHead(interpreter); state;
         state = ht_py.PyThreadState_Next(state)) {
        if (!adopt(state))
            ht_py_profile_displaced();
    }
}

static int resume_later(void *unused)
{
    (void)unused;
    ht_py_profile_resume();
    return 0;
}

void ht_py_profile_displaced(void)
{
    if (removing)
        return;
    HT_PY_WARN_UNRECORDED(
        "another profiler is installed, and Python 3.%d has room for one; calls are not "
        "recorded on a thread while it is there",
        ht_py.minor);
    ht_py.Py_AddPendingCall(resume_later, NULL);
}

static int skip_first_return(void *object, void *frame, int what, void *argument)
{
    *hook_of(ht_py.PyThreadState_GetUnchecked()) = theirs;
    if (what != C_RETURN || ht_py_method_of(argument) != setprofile)
        return theirs(object, frame, what, argument);
    if (ht_py.minor < 12)
        ht_py_leave(setprofile, false);
    return 0;
}

/*
 * Since we watch the call to sys.setprofile, the new profiler would be told of its return. It
 * expects no such thing, and the standard library's `profile` then fails an assertion.
 */
static void *set_profile(void *module, void *function)
{
    profile_function **hook = hook_of(ht_py.PyThreadState_GetUnchecked());
    const struct ht_py_thread *thread = ht_py_self;
    bool watched = (!*hook || *hook == profile) && thread && thread->top > thread->calls &&
                   thread->top[-1].key == setprofile;

    removing = function == ht_py._Py_NoneStruct;

    void *result = real_setprofile(module, function);
    removing = false;
    if (result && watched && *hook && *hook != profile) {
        theirs = *hook;
        *hook = skip_first_return;
    } else if (ht_py.minor < 12) {
        ht_py_profile_resume();
    }
    return result;
}

void ht_py_profile_make_way(void)
{
    const struct ht_py_object *builtin = ht_py.PySys_GetObject("setprofile");
    struct ht_py_method *method = builtin ? (struct ht_py_method *)ht_py_method_of(builtin) : NULL;

    if (!setprofile && method && strcmp(method->name, "setprofile") == 0) {
        setprofile = method;
        real_setprofile = method->function;
        method->function = (void *)set_profile;
    }
}
