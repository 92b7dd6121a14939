/*
 * DPC++ names a kernel as it would the typeinfo name of a type: the one that the program gave as
 * the kernel's name, or else that of its functor or lambda. It may first wrap the type in a
 * template of its own (sycl/handler.hpp and sycl/reduction.hpp), such as one that rounds the range
 * up.
 */
#include "util/sycl_names.h"

#include "session/text.h"

#include <limits.h>
#include <string.h>

#define TYPE_PREFIX "typeinfo name for "
#define DETAIL "sycl::detail::"
#define LAST INT_MAX

/* Said of a kernel that the runtime adds for a reduction, or of any in one that has no name. */
#define REDUCTION " (reduction)"

/* The first that matches is used. `template_name` may come anywhere after `start`. */
static const struct {
    const char *start, *template_name;
    int argument; /* which of that template's arguments is the program's type */
    const char *suffix;
} wrappers[] = {
    {DETAIL "__pf_kernel_wrapper<", "<", 0, ""},
    {DETAIL "RoundedRangeKernel", "<", LAST, ""},
    {DETAIL "reduction::MainKrn<", "<", 0, ""},
    {DETAIL "reduction::AuxKrn<", "<", 0, REDUCTION},
    {DETAIL "reduction::InitMemKrn<", "<", 0, REDUCTION},
    {DETAIL, DETAIL "reduction_parallel_for<", LAST, REDUCTION},
    {DETAIL "NDRangeReduction<", ">::run<", 3, REDUCTION},
    {DETAIL "reduction_impl_algo<", ">::run<", 3, REDUCTION},
    {DETAIL "reduCGFuncMulti<", "<", 1, REDUCTION},
    {DETAIL "reduAuxCGFunc<", "<", 1, REDUCTION},
};

static void cut(char *from, const char *to)
{
    memmove(from, to, strlen(to) + 1);
}

/* The comma or bracket that ends the argument at `at`. NULL if the brackets do not pair up. */
static char *argument_end(char *at)
{
    for (int depth = 0; *at; at++) {
        if (!depth && strchr(",>)}", *at))
            return at;
        depth += (strchr("<({", *at) != NULL) - (strchr(">)}", *at) != NULL);
    }
    return NULL;
}

/* Replaces `name` by one of the template arguments that begin at `arguments`, and a suffix. */
static bool keep_argument(char *name, char *arguments, int wanted, const char *suffix)
{
    char *end = argument_end(arguments);

    for (int index = 0; end && *end == ','; index++) {
        /* A kernel with several reductions has them all before its own type. */
        if (index >= wanted && !ht_starts_with(arguments, DETAIL "reduction_impl<"))
            break;
        arguments = end + 1 + (end[1] == ' ');
        end = argument_end(arguments);
    }
    if (!end || end == arguments)
        return false;

    /* Each wrapper's own name is longer than a suffix. */
    size_t length = (size_t)(end - arguments) - (end[-1] == ' ');
    memmove(name, arguments, length);
    memcpy(name + length, suffix, strlen(suffix) + 1);
    return true;
}

static bool unwrap(char *name)
{
    for (size_t i = 0; i < HT_COUNT(wrappers); i++) {
        const char *template_name = wrappers[i].template_name;
        char *at = ht_starts_with(name, wrappers[i].start) ? strstr(name, template_name) : NULL;

        if (at)
            return keep_argument(name, at + strlen(template_name), wrappers[i].argument,
                                 wrappers[i].suffix);
    }
    return false;
}

/*
 * A kernel is usually written in the lambda that is given to queue::submit. A named one needs no
 * mention of that lambda. One with no name keeps it, as it tells the function's kernels apart.
 */
static void shorten_command_groups(char *name)
{
    static const char *const calls[] = {
        "}::operator()(sycl::handler&) const::",
        "}::operator()<sycl::handler>(sycl::handler&) const::",
    };

    for (size_t i = 0; i < HT_COUNT(calls); i++) {
        for (char *at = name; (at = strstr(at, calls[i]));) {
            char *inner = at + strlen(calls[i]);
            char *lambda = memrchr(name, '{', (size_t)(at - name));

            at = *inner == '{' || !lambda ? at + strlen("}::") : lambda;
            cut(at, inner);
        }
    }
}

char *ht_sycl_kernel_name(char *name)
{
    char *at = name ? strstr(name, HT_SYCL_FUNCTION_PREFIX) : NULL;

    if (at)
        cut(at, at + strlen(HT_SYCL_FUNCTION_PREFIX));
    else if (name && ht_starts_with(name, TYPE_PREFIX))
        cut(name, name + strlen(TYPE_PREFIX));
    else
        return name;

    /* The inline namespace of the library's version. */
    for (at = name; (at = strstr(at, "sycl::_V1::"));)
        cut(at + strlen("sycl::"), at + strlen("sycl::_V1::"));
    while (unwrap(name)) {
    }
    shorten_command_groups(name);
    return name;
}
