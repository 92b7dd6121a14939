/* Reading suppressions, and matching findings against them. */
#include "analysis/validate/suppressions.h"

#include "analysis/validate/checkers.h"
#include "session/text.h"
#include "util/report.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>

#define MAX_FILE ((size_t)4 << 20)
#define SPACE " \t\f\v"
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

static bool is_rule(const char *pattern)
{
    ht_checkers checkers = ht_checkers_list();
    bool found = false;

    HT_EACH (checker, checkers) {
        for (size_t i = 0; i < (*checker)->rule_count; i++)
            found |= fnmatch(pattern, (*checker)->rules[i].name, FNM_CASEFOLD) == 0;
    }
    free(checkers.items);
    return found;
}

/* A `#` inside a word, as in the name of a C++ lambda, starts no comment. */
static char *trimmed(char *line)
{
    char *end = line;

    while (*end && !(*end == '#' && (end == line || strchr(SPACE, end[-1]))))
        end++;
    while (end > line && strchr(SPACE, end[-1]))
        end--;
    *end = '\0';
    return line + strspn(line, SPACE);
}

static bool take_line(ht_suppressions *suppressions, char *line, const char *path, size_t number)
{
    char *rule = trimmed(line), *end = rule + strcspn(rule, SPACE ":");
    char *place = end + strspn(end, SPACE ":");
    size_t length = strlen(place);

    if (!rule[0])
        return true;
    *end = '\0';
    if (!is_rule(rule))
        return HT_FAIL("%s:%zu: there is no rule '%s'; a line is RULE [PLACE], with * for any "
                       "rule, and 'hetrace rules' lists them",
                       path, number, rule);
    if (length > 1 && strchr("\"'", place[0]) && place[length - 1] == place[0]) {
        place++;
        length -= 2;
    }
    HT_PUSH(*suppressions, (struct ht_suppression){ht_format("%s", rule),
                                                   length ? ht_copy_text(place, length) : NULL});
    return true;
}

static bool take_text(ht_suppressions *suppressions, char *text, const char *path)
{
    for (size_t number = 1; *text; number++) {
        char *line = text, *end = text + strcspn(text, "\r\n");

        text = end + (ht_starts_with(end, "\r\n") ? 2 : *end != '\0');
        *end = '\0';
        if (ht_starts_with(line, BYTE_ORDER_MARK))
            line += strlen(BYTE_ORDER_MARK);
        if (!take_line(suppressions, line, path, number))
            return false;
    }
    return true;
}

bool ht_suppressions_read(ht_suppressions *suppressions, const char *path)
{
    FILE *file = fopen(path, "re");
    char *text = ht_zalloc(MAX_FILE + 1);
    size_t size = file ? fread(text, 1, MAX_FILE + 1, file) : 0;
    bool ok;

    if (!file || ferror(file))
        ok = HT_FAIL("cannot read %s: %s", path, strerror(errno));
    else if (memchr(text, '\0', size))
        ok = HT_FAIL("%s is not UTF-8 text; if it is UTF-16, save it as UTF-8", path);
    else if (size > MAX_FILE)
        ok = HT_FAIL("%s is over the limit of 4 MiB for a file of suppressions", path);
    else
        ok = take_text(suppressions, text, path);
    if (file)
        fclose(file);
    free(text);
    return ok;
}

/* C++ names hold brackets, so a name also matches itself. */
static bool name_matches(const char *pattern, const char *name)
{
    return name && (strcmp(pattern, name) == 0 || fnmatch(pattern, name, 0) == 0);
}

/* The whole path, or its last few parts. */
static bool path_matches(const char *pattern, const char *path)
{
    for (const char *rest = path; rest; rest = strchr(rest, '/'), rest += rest != NULL) {
        if (name_matches(pattern, rest))
            return true;
    }
    return false;
}

static bool line_matches(const char *pattern, const struct ht_origin *origin)
{
    char *place = origin->file ? ht_format("%s:%d", origin->file, origin->line) : NULL;
    bool matches = path_matches(pattern, place) || path_matches(pattern, origin->file);

    free(place);
    return matches;
}

static bool function_matches(const char *pattern, const char *function)
{
    char *bare = function ? ht_copy_text(function, strcspn(function, "(")) : NULL;
    bool matches = name_matches(pattern, function) || name_matches(pattern, bare);

    free(bare);
    return matches;
}

static bool binary_matches(const char *pattern, const struct ht_origin *origin)
{
    if (!origin->binary)
        return false;

    char *place = ht_format("%s+0x%llx", origin->binary->path, (unsigned long long)origin->address);
    bool matches = path_matches(pattern, origin->binary->path) || path_matches(pattern, place);
    free(place);
    return matches;
}

static bool place_matches(const char *pattern, const struct ht_moment *at)
{
    const struct ht_origin *origin = ht_origin_resolve(at->origin);

    if (at->class && name_matches(pattern, at->class->name))
        return true;
    return origin &&
           (line_matches(pattern, origin) || function_matches(pattern, origin->function) ||
            binary_matches(pattern, origin));
}

static bool is_suppressed(const struct ht_finding *finding, const void *context)
{
    const ht_suppressions *suppressions = context;

    HT_EACH (each, *suppressions) {
        if (fnmatch(each->rule, finding->rule->name, FNM_CASEFOLD) == 0 &&
            (!each->place || place_matches(each->place, &finding->at)))
            return true;
    }
    return false;
}

void ht_suppressions_apply(const ht_suppressions *suppressions, struct ht_validation *validation)
{
    validation->suppressed +=
        ht_findings_remove(&validation->findings, is_suppressed, suppressions);
}

void ht_suppressions_free(ht_suppressions *suppressions)
{
    HT_EACH (each, *suppressions) {
        free(each->rule);
        free(each->place);
    }
    free(suppressions->items);
}
