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

static char *unquoted(char *text, const char *opening, const char *closing)
{
    size_t length = strlen(text);
    const char *quote = length > 1 ? strchr(opening, text[0]) : NULL;

    if (!quote || text[length - 1] != closing[quote - opening])
        return text;
    text[length - 1] = '\0';
    return text + 1;
}

static bool take_line(ht_suppressions *suppressions, char *line, const char *path, size_t number)
{
    char *rule = trimmed(line), *end = rule + strcspn(rule, SPACE ":");
    char *place = unquoted(end + strspn(end, SPACE ":"), "\"'", "\"'");

    if (!rule[0])
        return true;
    *end = '\0';

    /* A finding shows its rule in brackets. */
    rule = unquoted(rule, "[\"'", "]\"'");
    if (!is_rule(rule))
        return HT_FAIL("%s:%zu: there is no rule '%s'; a line is RULE [PLACE], with * for any "
                       "rule, and 'hetrace rules' lists them",
                       path, number, rule);
    HT_PUSH(*suppressions,
            (struct ht_suppression){ht_format("%s", rule), place[0] ? ht_format("%s", place) : NULL,
                                    ht_format("%s:%zu", path, number), false});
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

/* Without what says nothing of a path's end: "." and "..", with the folder that a ".." leaves. */
static char *plain_path(const char *path)
{
    char *plain = ht_zalloc(strlen(path) + 2), *end = plain;

    for (size_t length; *path; path += length + strspn(path + length, "/")) {
        length = strcspn(path, "/");
        if (ht_item_is(path, length, "..")) {
            while (end > plain && *--end != '/') {
            }
        } else if (!ht_item_is(path, length, ".")) {
            if (!length || (end > plain && end[-1] != '/'))
                *end++ = '/';
            end = mempcpy(end, path, length);
        }
    }
    *end = '\0';
    return plain;
}

/* The whole path, or its last few parts. */
static bool path_matches(const char *pattern, const char *path)
{
    char *wanted = plain_path(pattern), *whole = path ? plain_path(path) : NULL;
    bool matches = false;

    for (const char *rest = whole; rest && !matches; rest = strchr(rest, '/'), rest += rest != NULL)
        matches = name_matches(wanted, rest);
    free(wanted);
    free(whole);
    return matches;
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

/* A file, a line or a binary; and perhaps the function in brackets, as in "v.c:8 (main)". */
static bool origin_matches(const char *pattern, const struct ht_origin *origin)
{
    if (line_matches(pattern, origin) || binary_matches(pattern, origin) ||
        function_matches(pattern, origin->function))
        return true;

    /* Both a folder's name and a C++ function's may hold such a bracket too. */
    bool matches = false;
    for (const char *at = pattern; !matches && (at = strstr(at, " (")); at++) {
        char *where = ht_copy_text(pattern, (size_t)(at - pattern)),
             *rest = ht_format("%s", at + 1);

        matches = (line_matches(where, origin) || binary_matches(where, origin)) &&
                  function_matches(unquoted(rest, "(", ")"), origin->function);
        free(where);
        free(rest);
    }
    return matches;
}

static const char *after_word(const char *text, const char *word)
{
    return ht_starts_with(text, word) ? text + strlen(word) : text;
}

/* Any piece of a finding's line: "in clFinish at v.c:8 (main), pid 12, 3 times". */
static bool place_matches(const char *pattern, const struct ht_moment *at)
{
    static const char *const endings[] = {", pid ", ", rank ", ", ranks "};
    const struct ht_origin *origin = ht_origin_resolve(at->origin);
    const char *call = at->class ? at->class->name : "";
    char *place = ht_format("%s", after_word(pattern, "in "));

    for (size_t i = 0; i < HT_COUNT(endings); i++) {
        char *ending = strstr(place, endings[i]);

        if (ending)
            *ending = '\0';
    }

    const char *rest = after_word(place, call);
    rest = ht_starts_with(rest, " at ") ? after_word(rest, " at ") : after_word(place, "at ");

    bool matches =
        (at->class && name_matches(place, call)) || (origin && origin_matches(rest, origin));
    free(place);
    return matches;
}

static bool is_suppressed(const struct ht_finding *finding, const void *context)
{
    const ht_suppressions *suppressions = context;
    bool suppressed = false;

    /* Each is tried until it has been of use, so that one behind another is not called unused. */
    HT_EACH (each, *suppressions) {
        if (!(suppressed && each->used) &&
            fnmatch(each->rule, finding->rule->name, FNM_CASEFOLD) == 0 &&
            (!each->place || place_matches(each->place, &finding->at)))
            suppressed = each->used = true;
    }
    return suppressed;
}

void ht_suppressions_apply(ht_suppressions *suppressions, struct ht_validation *validation)
{
    validation->suppressed +=
        ht_findings_remove(&validation->findings, is_suppressed, suppressions);
    HT_EACH (each, *suppressions) {
        if (!each->used)
            ht_report("%s: '%s%s%s' matches no finding", each->source, each->rule,
                      each->place ? " " : "", each->place ? each->place : "");
    }
}

void ht_suppressions_free(ht_suppressions *suppressions)
{
    HT_EACH (each, *suppressions) {
        free(each->rule);
        free(each->place);
        free(each->source);
    }
    free(suppressions->items);
}
