/* AMD devices' counters, from the files of the amdgpu driver in sysfs. */
#include "session/text.h"
#include "telemetry/source.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#define AMD_VENDOR "0x1002"

static const struct reading {
    enum ht_counter counter;
    bool in_hwmon;
    const char *file, *otherwise;
    uint64_t divisor;
} readings[] = {
    /* Microwatts. Some devices give only the power of the moment. */
    {HT_COUNTER_POWER, true, "power1_average", "power1_input", 1000},
    {HT_COUNTER_CLOCK, true, "freq1_input", NULL, 1000000},
    {HT_COUNTER_MEMORY_CLOCK, true, "freq2_input", NULL, 1000000},
    {HT_COUNTER_BUSY, false, "gpu_busy_percent", NULL, 1},
    {HT_COUNTER_MEMORY, false, "mem_info_vram_used", NULL, 1},
};

struct card {
    char source[HT_SOURCE_NAME];
    char device[PATH_MAX], hwmon[PATH_MAX];
};

static HT_VECTOR(struct card) cards;

static long read_line(const char *folder, const char *file, char *line, size_t size)
{
    char path[PATH_MAX];
    long length =
        folder[0] ? ht_read_file(ht_path(path, "%s/%s", folder, file), line, size) : -ENOENT;

    line[length > 0 ? strcspn(line, "\n") : 0] = '\0';
    return length;
}

static void find_hwmon(const char *folder, const char *name, void *card)
{
    if (ht_starts_with(name, "hwmon"))
        ht_path(((struct card *)card)->hwmon, "%s/%s", folder, name);
}

static void add_card(const char *folder, const char *name, void *unused)
{
    struct card card = {0};
    char path[PATH_MAX], text[128];

    /* A connector, such as card0-DP-1, is listed beside its card. */
    (void)unused;
    if (!ht_starts_with(name, "card") || strchr(name, '-') ||
        !realpath(ht_path(path, "%s/%s/device", folder, name), card.device))
        return;
    read_line(card.device, "vendor", text, sizeof text);
    if (strcmp(text, AMD_VENDOR) != 0)
        return;
    snprintf(card.source, sizeof card.source, "amdgpu:%.16s", name + strlen("card"));
    ht_list(ht_path(path, "%s/hwmon", card.device), find_hwmon, &card);
    read_line(card.device, "product_name", text, sizeof text);
    ht_counter_describe(card.source, text, ht_base_name(card.device));
    HT_PUSH(cards, card);
}

static bool open_source(void)
{
    ht_list("/sys/class/drm", add_card, NULL);
    return cards.count;
}

/* The driver refuses what a device does not have, and everything while the device sleeps. */
static bool is_no_fault(long error)
{
    return error == -ENOENT || error == -EOPNOTSUPP || error == -EINVAL || error == -EPERM ||
           error == -EBUSY || error == -EACCES;
}

static void take(const struct card *card, const struct reading *reading)
{
    static bool warned;
    const char *folder = reading->in_hwmon ? card->hwmon : card->device, *file = reading->file;
    char text[32], *end;
    long length = read_line(folder, file, text, sizeof text);

    if (length < 0 && reading->otherwise && is_no_fault(length))
        length = read_line(folder, file = reading->otherwise, text, sizeof text);

    uint64_t value = strtoull(text, &end, 10);
    if (isdigit((unsigned char)text[0]) && !*end) {
        ht_counter_record(card->source, reading->counter, value / reading->divisor);
    } else if (!is_no_fault(length) && !warned) {
        ht_warn("telemetry from amdgpu is incomplete: %s/%s: %s", folder, file,
                length < 0 ? strerror((int)-length) : "it holds no number");
        warned = true;
    }
}

static void sample(void)
{
    HT_EACH (card, cards) {
        for (size_t i = 0; i < HT_COUNT(readings); i++)
            take(card, &readings[i]);
    }
}

const struct ht_source ht_amdgpu_source = {"amdgpu", open_source, sample};
