/*
 * Python's frames and exceptions, read straight from its objects. Asking for an attribute or for
 * str() could run the program's own code, and after a crash the objects may be damaged.
 */
#include "backends/python/failures.h"

#include "backends/python/cpython.h"
#include "capture/peek.h"
#include "generated/ending.h"
#include "inspect/pytext.h"
#include "schema/ending.h"
#include "session/sys.h"
#include "session/text.h"

#define TEXT_SIZE 512

/* PyTracebackObject. The list runs from the frame that caught the exception to the one that raised
 * it. */
struct traceback {
    struct ht_py_object head;
    const struct traceback *next;
    void *frame;
    int offset;
};

/* The start of PyBaseExceptionObject. */
struct exception {
    struct ht_py_object head;
    void *dictionary;
    const void *arguments;
};

static bool is_readable(const void *data, size_t size)
{
    return data && ht_readable(data, size) == size;
}

/* Appends as much of a string as fits. Any other object adds nothing. */
static void append(char text[TEXT_SIZE], const struct ht_py_object *object)
{
    if (!is_readable(object, HT_PY_TEXT_STATE + sizeof(uint64_t)) ||
        object->type != ht_py.PyUnicode_Type)
        return;

    struct ht_py_text form =
        ht_py_text_of((uintptr_t)ht_py_member(object, HT_PY_TEXT_STATE), ht_py.minor);
    size_t length = HT_MIN((uintptr_t)ht_py_member(object, HT_PY_TEXT_LENGTH), TEXT_SIZE);
    const char *data = (const char *)object + form.offset;
    char *to = text + strlen(text);

    if (!form.compact || !form.width || !is_readable(data, length * form.width))
        return;
    for (size_t i = 0; i < length && to + 4 < text + TEXT_SIZE; i++) {
        uint32_t character = 0;

        memcpy(&character, data + i * form.width, form.width);
        to = ht_py_put_character(to, character);
    }
    *to = '\0';
}

static const char *member_text(char text[TEXT_SIZE], const void *object, size_t offset)
{
    text[0] = '\0';
    append(text, (const void *)ht_py_member(object, offset));
    return text;
}

static void note_frame(void *code, int offset)
{
    char name[TEXT_SIZE], file[TEXT_SIZE];

    member_text(name, code, ht_py.layout.name);
    member_text(file, code, ht_py.layout.file);

    /* The interpreter makes frames up: a shim in 3.12, and later one with __init__ for its file. */
    if (strcmp(file, "<shim>") != 0 && strcmp(file, name) != 0)
        ht_ending_emit_python_frame(name, file,
                                    (uint32_t)HT_MAX(ht_py.PyCode_Addr2Line(code, offset), 0));
}

void ht_py_note_frames(void)
{
    bool runs = ht_py.Py_IsInitialized() && !ht_py.Py_IsFinalizing();
    const char *frame = runs ? ht_py_innermost_frame() : NULL;
    size_t frame_size = ht_py.layout.instruction + sizeof(void *);

    for (int left = HT_MOST_PYTHON_FRAMES; left-- && is_readable(frame, frame_size);
         frame = ht_py_member(frame, ht_py.layout.previous)) {
        struct ht_py_object *code = ht_py_frame_code(frame);

        if (is_readable(code, (size_t)ht_py.PyCode_Type->basic_size) &&
            code->type == ht_py.PyCode_Type)
            note_frame(code, ht_py_frame_offset(frame, code));
    }
}

/* The code of a frame lasts as long as the traceback does. */
static void *code_of(const struct traceback *traceback)
{
    void *code = ht_py.PyFrame_GetCode(traceback->frame);

    ht_py.Py_DecRef(code);
    return code;
}

static bool is_traceback(const struct traceback *traceback)
{
    return traceback && traceback->head.type == ht_py.PyTraceBack_Type;
}

/* The message is made of those arguments that are strings, which is what most exceptions print. */
static void note_exception(const struct exception *exception, const struct traceback *traceback)
{
    const struct traceback *innermost[HT_MOST_PYTHON_FRAMES];
    char message[TEXT_SIZE] = "";
    size_t depth = 0;

    for (; is_traceback(traceback); traceback = traceback->next)
        innermost[depth++ % HT_MOST_PYTHON_FRAMES] = traceback;
    for (size_t i = 1; i <= HT_MIN(depth, HT_MOST_PYTHON_FRAMES); i++) {
        traceback = innermost[(depth - i) % HT_MOST_PYTHON_FRAMES];
        note_frame(code_of(traceback), traceback->offset);
    }
    for (intptr_t i = 0; exception->arguments && i < ht_py.PyTuple_Size(exception->arguments); i++)
        append(message, ht_py.PyTuple_GetItem(exception->arguments, i));
    ht_ending_emit_exception(exception->head.type->name, message);
}

/* A worker of multiprocessing catches what its target raises, prints it, and exits with 1. */
static bool is_caught_by_worker(const struct traceback *traceback)
{
    char text[TEXT_SIZE];
    void *code = code_of(traceback);

    return strcmp(ht_base_name(member_text(text, code, ht_py.layout.file)), "process.py") == 0 &&
           ht_list_matches("_bootstrap BaseProcess._bootstrap",
                           member_text(text, code, ht_py.layout.name));
}

static void note_handled_exception(const struct traceback *traceback)
{
    void *handled[3];

    ht_py.PyErr_GetExcInfo(&handled[0], &handled[1], &handled[2]);
    if (handled[2] == traceback)
        note_exception(handled[1], traceback);
    for (size_t i = 0; i < HT_COUNT(handled); i++)
        ht_py.Py_DecRef(handled[i]);
}

void ht_py_watch_exceptions(const char *event, void *arguments)
{
    if (strcmp(event, "sys.excepthook") == 0) {
        /* Its arguments are the hook, the type, the exception and the traceback. */
        struct exception *exception =
            ht_py.PyTuple_Size(arguments) == 4 ? ht_py.PyTuple_GetItem(arguments, 2) : NULL;

        /* A prompt carries on after an exception. */
        if (exception && exception->head.type->flags & HT_PY_IS_EXCEPTION &&
            !ht_py.PySys_GetObject("ps1"))
            HT_KEEPING_ERRNO(note_exception(exception, ht_py.PyTuple_GetItem(arguments, 3)));
    } else if (strcmp(event, "object.__getattr__") == 0 && ht_py.PyTuple_Size(arguments) > 0) {
        /* Printing a traceback reads its frames, which raises this event. */
        const struct traceback *traceback = ht_py.PyTuple_GetItem(arguments, 0);

        if (is_traceback(traceback) && is_caught_by_worker(traceback))
            HT_KEEPING_ERRNO(note_handled_exception(traceback));
    }
}
