/* `nearest TRACE ADDRESS...` names the allocation within 64 bytes of each address, at the end. */
#include "analysis/objects.h"

#include <stdio.h>

int main(int argc, char **argv)
{
    struct ht_trace *trace = argc > 1 ? ht_trace_open(argv[1]) : NULL;
    struct ht_objects objects = {0};
    struct ht_steps steps;

    if (!trace)
        return 2;
    ht_steps_open(&steps, trace);
    for (const struct ht_step *step; (step = ht_steps_next(&steps));)
        ht_objects_step(&objects, step);
    for (int i = 2; i < argc; i++) {
        const struct ht_object *object =
            ht_objects_near(&objects, steps.processes.items[0], strtoull(argv[i], NULL, 0), 64);

        if (object)
            printf("%s %s\n", object->state == HT_OBJECT_LIVE ? "live" : "released",
                   ht_object_name(object).text);
        else
            puts("none");
    }
    ht_objects_free(&objects);
    ht_steps_close(&steps);
    ht_trace_close(trace);
    return 0;
}
