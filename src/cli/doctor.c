/* `hetrace doctor`. */
#include "cli/command.h"
#include "launch/preload.h"
#include "schema/catalog.h"
#include "session/clock.h"
#include "session/session.h"
#include "session/text.h"
#include "util/escape.h"
#include "util/table.h"

#include <sys/statvfs.h>
#include <unistd.h>

static void write_line(struct ht_out *out, const char *label, const char *text)
{
    ht_out_format(out, "  %-10s", label);
    ht_out_visible(out, text, strlen(text));
    ht_out_char(out, '\n');
}

static void write_features(struct ht_out *out, const char *features)
{
    char text[PATH_MAX];

    for (int length; *features; features += length + strspn(features + length, "; ")) {
        length = (int)strcspn(features, ";");
        write_line(out, "device", ht_path(text, "%.*s", length, features));
    }
}

static void write_unit(struct ht_out *out, const struct ht_unit_info *unit)
{
    const char *names = unit->functions, *item;
    size_t length, count = 0;
    char text[PATH_MAX];

    while (ht_next_item(&names, &item, &length))
        count++;
    ht_out_format(out, "\n%s (--api %s)\n", unit->title, ht_api_names[unit->api]);
    if (unit->probe[0] && !ht_library_find(unit->probe, text))
        ht_path(text, "not found (%s); a program may bring its own", unit->probe);
    if (unit->probe[0])
        write_line(out, "runtime", text);
    if (count)
        ht_path(text, "%s functions, from %s", ht_count(count).text, unit->source);
    else
        ht_path(text, "what the runtime reports, as of %s", unit->source);
    write_line(out, "traces", text);
    write_line(out, "proven on", unit->proven);
    write_features(out, unit->device);
}

static void write_spool(struct ht_out *out)
{
    const char *base = ht_spool_base();
    struct statvfs space;
    char text[PATH_MAX];

    if (access(base, W_OK) == 0 && statvfs(base, &space) == 0)
        ht_path(text, "%s, %s free; a busy thread takes 1 MiB", base,
                ht_size((uint64_t)space.f_bavail * space.f_frsize).text);
    else
        ht_path(text, "in the trace's folder, since %s cannot be written", base);
    write_line(out, "buffers", text);
}

static int run(const struct ht_arguments *arguments)
{
    char folder[PATH_MAX];
    struct ht_out out;

    (void)arguments;
    if (!ht_library_folder(folder))
        return HT_EXIT_USAGE;
    ht_out_open(&out, STDOUT_FILENO);
    ht_out_text(&out, "hetrace " HT_VERSION "\n");
    write_line(&out, "library", folder);
    write_line(&out, "clock",
               ht_clock_counter_usable() ? "the processor's counter"
                                         : "clock_gettime, which is slower");
    write_spool(&out);
    write_features(&out, ht_unit_infos[0].device);
    for (unsigned unit = 0; unit < ht_unit_count; unit++) {
        if (ht_unit_infos[unit].proven[0])
            write_unit(&out, &ht_unit_infos[unit]);
    }
    return ht_out_finish(&out) ? 0 : HT_EXIT_USAGE;
}

static const struct ht_command command = {
    .name = "doctor",
    .usage = "doctor",
    .summary = "Show which runtimes are here, and what can be traced of each",
    .example = "doctor",
    .place = 140,
    .run = run,
};
HT_REGISTER(commands, command);
