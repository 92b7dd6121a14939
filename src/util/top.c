/* Candidates pile up to twice the limit, and are then sorted and cut back to it. */
#include "util/top.h"

void ht_top_offer(struct ht_top *top, uint32_t number)
{
    if (top->is_full && top->compare(&number, &top->kept.items[top->limit - 1], top->context) >= 0)
        return;
    HT_PUSH(top->kept, number);
    if (top->limit && top->kept.count / 2 >= top->limit)
        ht_top_finish(top);
}

void ht_top_finish(struct ht_top *top)
{
    if (top->kept.count)
        qsort_r(top->kept.items, top->kept.count, sizeof *top->kept.items, top->compare,
                top->context);
    top->is_full = top->limit && top->kept.count >= top->limit;
    if (top->is_full)
        top->kept.count = top->limit;
}
