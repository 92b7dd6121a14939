/* The graph of who waits for whom, and which parts of it can never go on. */
#include "analysis/explain/hang.h"

struct ht_party *ht_party_new(struct ht_hang *hang, enum ht_party_kind kind)
{
    struct ht_party *party = ht_zalloc(sizeof *party);

    *party = (struct ht_party){.kind = kind, .index = hang->parties.count, .rank = HT_NO_RANK};
    HT_PUSH(hang->parties, party);
    return party;
}

void ht_party_await(struct ht_party *party, struct ht_party *awaited)
{
    if (awaited->kind == HT_PARTY_SET && !awaited->awaits.count)
        return;
    HT_PUSH(party->awaits, awaited);
    HT_PUSH(awaited->awaited_by, party);
}

void ht_party_note(struct ht_party *party, struct ht_moment at, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    HT_PUSH(party->notes, (struct ht_detail){ht_format_list(format, arguments), at});
    va_end(arguments);
}

const char *ht_hang_text(struct ht_hang *hang, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    char *text = ht_format_list(format, arguments);
    va_end(arguments);

    const char *kept = ht_map_intern(&hang->texts, text, strlen(text));
    free(text);
    return kept;
}

static struct ht_party **slot_of(struct ht_hang *hang, int32_t rank)
{
    return ht_dict_add(&hang->of_rank, &rank, sizeof rank, sizeof(void *));
}

struct ht_party *ht_party_of_rank(struct ht_hang *hang, int32_t rank)
{
    if (!hang->of_rank.values.count) {
        /* A rank's helpers and children have its number too, and as a rule come after it. */
        for (size_t i = hang->of_process.count; i--;) {
            if (hang->of_process.items[i]->rank >= 0)
                *slot_of(hang, hang->of_process.items[i]->rank) = hang->of_process.items[i];
        }
    }

    struct ht_party **party = slot_of(hang, rank);
    if (!*party) {
        *party = ht_party_new(hang, HT_PARTY_RUNS);
        (*party)->rank = rank;
        (*party)->what = "left nothing in the trace: not traced, not started, or on a dead host";
        ht_ranks_add(&hang->explanation->strangers, rank);
    }
    return *party;
}

/* Lets a party go, then all that waited only for those let go. They are left not knotted. */
static void release(struct ht_party *first, bool frees)
{
    first->is_knotted = false;
    first->next = NULL;
    for (struct ht_party *stack = first; stack;) {
        struct ht_party *party = stack;

        stack = party->next;
        party->is_free = frees;
        HT_EACH (each, party->awaited_by) {
            struct ht_party *waiter = *each;

            if (waiter->is_knotted && --waiter->lacking == 0) {
                waiter->is_knotted = false;
                waiter->next = stack;
                stack = waiter;
            }
        }
    }
}

void ht_parties_reduce(struct ht_hang *hang)
{
    HT_EACH (party, hang->parties) {
        (*party)->lacking = (*party)->any ? 1 : (*party)->awaits.count;
        (*party)->is_knotted = true;
    }
    HT_EACH (party, hang->parties) {
        if ((*party)->kind != HT_PARTY_GONE && !(*party)->awaits.count)
            release(*party, true);
    }
    HT_EACH (party, hang->parties) {
        if ((*party)->kind == HT_PARTY_GONE)
            release(*party, false);
    }
}

/* A receive from any rank has itself among those that it awaits, and any other is a better answer.
 */
static struct ht_party *pick(struct ht_party *from, struct ht_party *avoided)
{
    while (!from->awaits.items[from->first_knotted]->is_knotted)
        from->first_knotted++;
    for (size_t i = from->first_knotted; i < from->awaits.count; i++) {
        struct ht_party *found = from->awaits.items[i];

        if (found->is_knotted && found->kind == HT_PARTY_SET)
            found = pick(found, avoided);
        if (found->is_knotted && found != avoided)
            return found;
    }
    return avoided;
}

struct ht_party *ht_party_next_in_knot(struct ht_party *party)
{
    return pick(party, party);
}

void ht_parties_free(struct ht_hang *hang)
{
    HT_EACH (each, hang->parties) {
        struct ht_party *party = *each;

        HT_EACH (note, party->notes)
            free(note->text);
        free(party->notes.items);
        free(party->awaits.items);
        free(party->awaited_by.items);
        free(party);
    }
    free(hang->parties.items);
    free(hang->of_process.items);
    ht_dict_free(&hang->of_rank);
    ht_map_free(&hang->texts);
}
