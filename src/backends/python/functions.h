/* What is known of each function that has been called. All but ht_py_known need the GIL. */
#ifndef HT_BACKENDS_PYTHON_FUNCTIONS_H
#define HT_BACKENDS_PYTHON_FUNCTIONS_H

#include "backends/python/cpython.h"

/* It lasts as long as the process, and never changes. */
struct ht_py_function {
    uint16_t site;   /* shared with others, once there are more functions than numbers */
    bool selected;   /* by --only and --skip */
    bool in_library; /* the standard one, or an installed package */
    uint32_t line;
    const char *name, *file, *profile_name;
};

/* The place that the interpreter keeps for us in each code object. */
extern intptr_t ht_py_code_slot;

/* How many code objects have been met. Each may have taken the address of an earlier one. */
extern _Atomic uint32_t ht_py_codes_learned;

/* NULL if the code has not run since we came. */
static inline const struct ht_py_function *ht_py_known(void *code)
{
    const struct {
        intptr_t count;
        const void *slots[];
    } *extra = (void *)ht_py_member(code, ht_py.layout.extra);

    return extra && ht_py_code_slot < extra->count ? extra->slots[ht_py_code_slot] : NULL;
}

/* These give NULL if memory has run out. */
const struct ht_py_function *ht_py_learn_code(void *code);

static inline const struct ht_py_function *ht_py_function_of_code(void *code)
{
    const struct ht_py_function *function = ht_py_known(code);

    return HT_LIKELY(function) ? function : ht_py_learn_code(code);
}

/* `callable` is one for which ht_py_method_of gave `method`. */
const struct ht_py_function *ht_py_function_of_method(const struct ht_py_method *method,
                                                      const struct ht_py_object *callable);

/* NULL unless it is a built-in function or method, which is where cProfile draws the line too. */
static inline const struct ht_py_method *ht_py_method_of(const struct ht_py_object *callable)
{
    const struct ht_py_type *type = callable->type;

    if (type == ht_py.PyMethodDescr_Type)
        return ((const struct ht_py_descriptor *)callable)->method;
    if (type == ht_py.PyCFunction_Type || type->base == ht_py.PyCFunction_Type)
        return ((const struct ht_py_builtin *)callable)->method;
    return NULL;
}

#endif
