/* Recording which hardware a device is, as an event and in the host's device log. */
#include "capture/device_identity.h"

#include "capture/spare_stack.h"
#include "generated/core.h"
#include "session/device_log.h"
#include "session/text.h"

#include <stdio.h>
#include <stdlib.h>

/* A mask lists devices by their numbers, or by their UUIDs, which say nothing of a number. */
static uint32_t unmask(uint32_t number, const char *variable)
{
    const char *mask = variable ? getenv(variable) : NULL, *item;
    size_t length;

    for (uint32_t i = 0; mask && ht_next_item(&mask, &item, &length); i++) {
        if (i == number && *item >= '0' && *item <= '9')
            return (uint32_t)strtoul(item, NULL, 10);
    }
    return number;
}

static void spell_uuid(char *text, const uint8_t uuid[16])
{
    static const uint8_t none[16];

    if (memcmp(uuid, none, sizeof none) == 0)
        return;
    for (size_t i = 0; i < sizeof none; i++)
        text += sprintf(text, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", uuid[i]);
}

#define COPY(field, text) snprintf(field, sizeof(field), "%s", (text) ? (text) : "")

static void describe(void *pointer)
{
    const struct ht_device_identity *identity = pointer;
    struct ht_device_entry entry = {.number = identity->number, .unmasked = identity->number};
    struct ht_writer *writer = ht_writer();

    COPY(entry.api, identity->api);
    COPY(entry.address, identity->address);
    COPY(entry.part, identity->part);
    COPY(entry.name, identity->name);
    spell_uuid(entry.uuid, identity->uuid);
    for (size_t i = 0; i < HT_COUNT(identity->masks); i++)
        entry.unmasked = unmask(entry.unmasked, identity->masks[i]);
    if (!ht_writer_prepare(writer, HT_UNIT_core, 1))
        return;
    entry.process = writer->process;
    ht_device_log_add(&ht_process.session, &entry);
    ht_core_emit_device(identity->api, identity->number, identity->name, entry.uuid, entry.address,
                        entry.part);
}

void ht_device_describe(const struct ht_device_identity *identity)
{
    if (ht_process.session.page)
        ht_on_ample_stack(describe, (void *)identity);
}
