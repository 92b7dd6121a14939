/*
 * CPython without its headers: the symbols that we use, and the few members that we read. One
 * process has one interpreter library, which is found once and never changes.
 */
#ifndef HT_BACKENDS_PYTHON_CPYTHON_H
#define HT_BACKENDS_PYTHON_CPYTHON_H

#include "capture/process.h"

#include <string.h>

struct ht_py_object {
    intptr_t references;
    struct ht_py_type *type;
};

struct ht_py_type {
    struct ht_py_object head;
    intptr_t size;
    const char *name;
    intptr_t basic_size;
    void *slots[16];
    unsigned long flags;
    void *later_slots[10];
    struct ht_py_type *base;
};

/* Py_TPFLAGS_BASE_EXC_SUBCLASS. */
#define HT_PY_IS_EXCEPTION (1UL << 30)

/* PyMethodDef. */
struct ht_py_method {
    const char *name;
    void *function;
    int flags;
    const char *doc;
};

typedef void *ht_py_vectorcall(void *callable, void *const *arguments, size_t count, void *names);

/* PyCFunctionObject. */
struct ht_py_builtin {
    struct ht_py_object head;
    const struct ht_py_method *method;
    struct ht_py_object *self, *module;
    void *weak_references;
    ht_py_vectorcall *vectorcall;
};

/* PyMethodDescrObject. */
struct ht_py_descriptor {
    struct ht_py_object head;
    struct ht_py_type *owner;
    void *name, *qualified_name;
    const struct ht_py_method *method;
};

/* PyMemAllocatorEx, and PyObjectArenaAllocator. */
struct ht_py_allocator {
    void *context;
    void *(*allocate)(void *context, size_t size);
    void *allocate_zeroed, *resize;
    void (*release)(void *context, void *memory);
};

struct ht_py_arenas {
    void *context;
    void *(*allocate)(void *context, size_t size);
    void *release;
};

/* Offsets that differ between versions. */
struct ht_py_layout {
    uint8_t tracing, profiler; /* in a thread state */
    uint8_t c_frame;           /* the same; 0 where there is none */
    uint8_t frame;             /* in the C frame from 3.11 to 3.12, else in the thread state */
    uint8_t previous, code, instruction; /* in a frame */
    uint8_t extra, file, name;           /* in a code object */
    uint8_t context_version;             /* in a thread state */
};

/* A name, the one that older versions have instead, and its type. */
#define HT_PY_FUNCTIONS(X)                                                                         \
    X(PyBytes_AsString, "", char *, (void *))                                                      \
    X(PyCFunction_NewEx, "", struct ht_py_builtin *, (struct ht_py_method *, void *, void *))      \
    X(PyCode_Addr2Line, "", int, (void *, int))                                                    \
    X(PyErr_Clear, "", void, (void))                                                               \
    X(PyErr_Fetch, "", void, (void **, void **, void **))                                          \
    X(PyErr_GetExcInfo, "", void, (void **, void **, void **))                                     \
    X(PyErr_Restore, "", void, (void *, void *, void *))                                           \
    X(PyFrame_GetCode, "", struct ht_py_object *, (void *))                                        \
    X(PyGILState_GetThisThreadState, "", void *, (void))                                           \
    X(PyInterpreterState_Main, "", void *, (void))                                                 \
    X(PyInterpreterState_ThreadHead, "", void *, (void *))                                         \
    X(PyLong_AsLong, "", long, (void *))                                                           \
    X(PyMem_GetAllocator, "", void, (int, struct ht_py_allocator *))                               \
    X(PyMem_SetAllocator, "", void, (int, struct ht_py_allocator *))                               \
    X(PyObject_CallMethod, "", void *, (void *, const char *, const char *, ...))                  \
    X(PyObject_GetArenaAllocator, "", void, (struct ht_py_arenas *))                               \
    X(PyObject_GetAttrString, "", void *, (void *, const char *))                                  \
    X(PyObject_SetArenaAllocator, "", void, (struct ht_py_arenas *))                               \
    X(PySys_AddAuditHook, "", int, (int (*)(const char *, void *, void *), void *))                \
    X(PySys_GetObject, "", void *, (const char *))                                                 \
    X(PyThreadState_GetInterpreter, "", void *, (void *))                                          \
    X(PyThreadState_GetUnchecked, "_PyThreadState_UncheckedGet", void *, (void))                   \
    X(PyThreadState_Next, "", void *, (void *))                                                    \
    X(PyTuple_GetItem, "", void *, (const void *, intptr_t))                                       \
    X(PyTuple_Size, "", intptr_t, (const void *))                                                  \
    X(PyUnicode_AsEncodedString, "", void *, (void *, const char *, const char *))                 \
    X(PyUnicode_FromString, "", void *, (const char *))                                            \
    X(PyUnstable_Code_SetExtra, "_PyCode_SetExtra", int, (void *, intptr_t, void *))               \
    X(PyUnstable_Eval_RequestCodeExtraIndex, "_PyEval_RequestCodeExtraIndex", intptr_t, (void *))  \
    X(Py_AddPendingCall, "", int, (int (*)(void *), void *))                                       \
    X(Py_AtExit, "", int, (void (*)(void)))                                                        \
    X(Py_DecRef, "", void, (void *))                                                               \
    X(Py_IsFinalizing, "_Py_IsFinalizing", int, (void))                                            \
    X(Py_IsInitialized, "", int, (void))                                                           \
    X(_PyEval_EvalFrameDefault, "", void *, (void *, void *, int))                                 \
    X(_PyInterpreterState_SetEvalFrameFunc, "", void, (void *, void *(*)(void *, void *, int)))    \
    X(_PyType_Lookup, "", void *, (struct ht_py_type *, void *))

#define HT_PY_OBJECTS(X)                                                                           \
    X(PyCFunction_Type)                                                                            \
    X(PyCode_Type)                                                                                 \
    X(PyMethodDescr_Type) X(PyTraceBack_Type) X(PyType_Type) X(PyUnicode_Type) X(_Py_NoneStruct)

/* NOLINTBEGIN(bugprone-macro-parentheses,bugprone-reserved-identifier): CPython's names */
#define HT_PY_FUNCTION(name, older, result, parameters) result(*name) parameters;
#define HT_PY_OBJECT(name) struct ht_py_type *name;

extern struct ht_cpython {
    HT_PY_FUNCTIONS(HT_PY_FUNCTION)
    HT_PY_OBJECTS(HT_PY_OBJECT)
    int minor;
    struct ht_py_layout layout;
} ht_py;
/* NOLINTEND(bugprone-macro-parentheses,bugprone-reserved-identifier) */

enum ht_py_search { HT_PY_ABSENT, HT_PY_UNSUPPORTED, HT_PY_FOUND };

/* Fills ht_py from the loaded modules. `warns` has it name an unsupported interpreter. */
enum ht_py_search ht_py_find(bool warns);

static inline char *ht_py_member(const void *object, size_t offset)
{
    char *value;

    memcpy(&value, (const char *)object + offset, sizeof value);
    return value;
}

/* This thread's frame, or NULL. Needs no GIL: frames stand still during a native call. */
static inline const char *ht_py_innermost_frame(void)
{
    const char *holder = ht_py.PyGILState_GetThisThreadState();

    /* In a subinterpreter, our slot of a code object is another tool's. */
    if (!holder ||
        ht_py.PyThreadState_GetInterpreter((void *)holder) != ht_py.PyInterpreterState_Main())
        return NULL;
    if (ht_py.minor == 11 || ht_py.minor == 12)
        holder = ht_py_member(holder, ht_py.layout.c_frame);
    return holder ? ht_py_member(holder, ht_py.layout.frame) : NULL;
}

/* The interpreter's own frames have another object, or NULL. From 3.14 two low bits are a tag. */
static inline struct ht_py_object *ht_py_frame_code(const char *frame)
{
    return (void *)((uintptr_t)ht_py_member(frame, ht_py.layout.code) & ~(uintptr_t)3);
}

#define HT_PY_CODE_UNIT 2

/* How many bytes into its instructions a frame is. */
static inline int ht_py_frame_offset(const char *frame, const void *code)
{
    int index;

    /* From 3.11 the instructions follow the fixed part of their code object. */
    if (ht_py.minor > 10)
        return (int)(ht_py_member(frame, ht_py.layout.instruction) - (const char *)code -
                     ht_py.PyCode_Type->basic_size);
    memcpy(&index, frame + ht_py.layout.instruction, sizeof index);
    return index * HT_PY_CODE_UNIT;
}

/* Warns that some calls go unseen. A filter may match those, so none is said to match nothing. */
#define HT_PY_WARN_UNRECORDED(...)                                                                 \
    do {                                                                                           \
        ht_process.session.page->matches.items[HT_FILTER_ONLY] = UINT64_MAX;                       \
        ht_process.session.page->matches.items[HT_FILTER_SKIP] = UINT64_MAX;                       \
        ht_warn(__VA_ARGS__);                                                                      \
    } while (0)

/* Runs a statement with the thread's pending exception and errno put aside, and drops its own. */
#define HT_PY_UNSEEN(...)                                                                          \
    do {                                                                                           \
        void *raised[3];                                                                           \
                                                                                                   \
        ht_py.PyErr_Fetch(&raised[0], &raised[1], &raised[2]);                                     \
        HT_KEEPING_ERRNO(__VA_ARGS__);                                                             \
        ht_py.PyErr_Restore(raised[0], raised[1], raised[2]);                                      \
    } while (0)

#endif
