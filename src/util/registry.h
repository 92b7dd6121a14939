/* Lists that the linker gathers, so that a part which a build may leave out announces itself. */
#ifndef HT_UTIL_REGISTRY_H
#define HT_UTIL_REGISTRY_H

#include "schema/base.h"

/* Puts the address of a constant in a list, in no particular order. */
#define HT_REGISTER(list, item)                                                                    \
    static const void *const registered_##item __attribute__((used, section("ht_" #list))) = &item

/* NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses): the linker's names */
#define HT_REGISTRY(list)                                                                          \
    extern const void *const __start_ht_##list[] __attribute__((weak, visibility("hidden")));      \
    extern const void *const __stop_ht_##list[] __attribute__((weak, visibility("hidden")))

/* `item` is a variable that points at the list's type. */
#define HT_EACH_REGISTERED(item, list)                                                             \
    for (const void *const *each_##list = __start_ht_##list;                                       \
         each_##list < __stop_ht_##list && ((item) = *each_##list); each_##list++)

/* Appends the whole list to an HT_VECTOR of pointers to its type, and sorts that. */
#define HT_GATHER_REGISTERED(vector, list, compare)                                                \
    do {                                                                                           \
        __typeof__(*(vector).items) gathered;                                                      \
                                                                                                   \
        HT_EACH_REGISTERED (gathered, list)                                                        \
            HT_PUSH(vector, gathered);                                                             \
        HT_SORT(vector, compare);                                                                  \
    } while (0)
/* NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses) */

#endif
