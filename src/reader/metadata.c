/*
 * Parses the part of CTF's metadata language that hetrace writes. The packet and event headers are
 * fixed by the format's version, so their declarations are passed over.
 */
#include "reader/lexer.h"
#include "reader/schema.h"

#include <stdio.h>
#include <string.h>

#define MAX_DEPTH 8
#define MAX_FIXED_SIZE (UINT32_C(1) << 20)
#define MAX_FIELDS 1024
#define TOO_DEEP "types are nested over the limit of 8 deep"

struct parser {
    struct ht_lexer lexer;
    struct ht_schema *schema;
    struct ht_preamble *preamble;
    struct ht_map alias_names;
    HT_VECTOR(struct ht_type *) aliases;
    unsigned depth;
};

static struct ht_type *parse_type(struct parser *parser);

static struct ht_type *new_type(struct parser *parser, enum ht_type_kind kind)
{
    struct ht_type *type = ht_zalloc(sizeof *type);

    type->kind = kind;
    HT_PUSH(parser->schema->types, type);
    return type;
}

static const char *intern(struct parser *parser, struct ht_token token)
{
    return ht_map_intern(&parser->schema->strings, token.text, token.length);
}

/* Takes `key =` or `key :=`. Returns false at the closing brace. */
static bool next_key(struct ht_lexer *lexer, struct ht_token *key)
{
    if (lexer->error || ht_lexer_accept(lexer, "}"))
        return false;
    *key = ht_lexer_take(lexer);
    if (!ht_lexer_accept(lexer, ":="))
        ht_lexer_expect(lexer, "=");
    return true;
}

static struct ht_token take_value(struct ht_lexer *lexer)
{
    struct ht_token value = ht_lexer_take(lexer);

    ht_lexer_expect(lexer, ";");
    return value;
}

static struct ht_type *parse_number_type(struct parser *parser, enum ht_type_kind kind)
{
    struct ht_lexer *lexer = &parser->lexer;
    struct ht_type *type = new_type(parser, kind);
    struct ht_token key;
    uint64_t bits = 0;

    ht_lexer_expect(lexer, "{");
    while (next_key(lexer, &key)) {
        struct ht_token value = take_value(lexer);

        if (ht_token_is(key, "size") || ht_token_is(key, "exp_dig") || ht_token_is(key, "mant_dig"))
            bits += ht_lexer_number(lexer, value);
        else if (ht_token_is(key, "signed"))
            type->is_signed = ht_token_is(value, "true");
        else if (ht_token_is(key, "base"))
            type->hex = ht_token_is(value, "16");
        else if (ht_token_is(key, "encoding"))
            type->kind = HT_TYPE_TEXT;
    }
    if (bits % 8 || bits == 0 || bits > 64 || (kind == HT_TYPE_FLOAT && bits % 32) ||
        (type->kind == HT_TYPE_TEXT && bits != 8))
        ht_lexer_fail(lexer, "a number has an unsupported size");
    else
        type->size = (uint32_t)bits / 8;
    return type;
}

static int compare_labels(const void *a, const void *b)
{
    return HT_ORDER(((const struct ht_label *)a)->value, ((const struct ht_label *)b)->value);
}

static struct ht_type *parse_enum(struct parser *parser)
{
    struct ht_lexer *lexer = &parser->lexer;

    ht_lexer_expect(lexer, ":");
    ht_lexer_expect(lexer, "integer");

    struct ht_type *type = parse_number_type(parser, HT_TYPE_INTEGER);
    ht_lexer_expect(lexer, "{");
    do {
        const char *name = intern(parser, ht_lexer_take(lexer));

        ht_lexer_expect(lexer, "=");
        HT_PUSH(type->labels,
                (struct ht_label){ht_lexer_number(lexer, ht_lexer_take(lexer)), name});
    } while (ht_lexer_accept(lexer, ","));
    ht_lexer_expect(lexer, "}");
    HT_SORT(type->labels, compare_labels);
    return type;
}

/* CTF drops one leading underscore, which lets a field be named like a keyword. */
static const char *field_name(struct parser *parser, struct ht_token token)
{
    size_t skip = token.length && token.text[0] == '_';

    return intern(parser, (struct ht_token){token.kind, token.text + skip, token.length - skip});
}

/* The sequence takes its length's place. Sequences come in the order of their lengths. */
static void add_sequence(struct parser *parser, struct ht_type *owner, struct ht_field sequence,
                         const char *length)
{
    for (size_t i = owner->after_sequences; i < owner->fields.count; i++) {
        struct ht_field *field = &owner->fields.items[i];

        if (field->name == length && field->shape == HT_SHAPE_SINGLE &&
            field->type->kind == HT_TYPE_INTEGER && field->type->size <= sizeof(uint32_t)) {
            sequence.shape = HT_SHAPE_SEQUENCE;
            sequence.offset = field->offset;
            sequence.count = field->type->size;
            *field = sequence;
            if (!owner->after_sequences)
                owner->first_sequence = i;
            owner->after_sequences = i + 1;
            return;
        }
    }
    ht_lexer_fail(&parser->lexer, "a sequence has no length before it");
}

static void parse_member(struct parser *parser, struct ht_type *owner)
{
    struct ht_lexer *lexer = &parser->lexer;
    struct ht_field field = {.type = parse_type(parser), .offset = owner->size, .mark = -1};
    struct ht_token length = {0};
    uint64_t count = 1;

    field.name = field_name(parser, ht_lexer_take(lexer));
    if (ht_lexer_accept(lexer, "[")) {
        length = ht_lexer_take(lexer);
        ht_lexer_expect(lexer, "]");
    }
    ht_lexer_expect(lexer, ";");
    owner->depth = HT_MAX(owner->depth, field.type->depth + 1);
    if (owner->depth > MAX_DEPTH)
        ht_lexer_fail(lexer, TOO_DEEP);
    if (field.type->after_sequences || (!field.type->size && field.type->kind != HT_TYPE_STRING))
        ht_lexer_fail(lexer, "a field's type is empty, or has no fixed size");
    if (lexer->error)
        return;
    if (length.length && length.text[0] > '9') {
        add_sequence(parser, owner, field, field_name(parser, length));
        return;
    }
    if (length.length) {
        field.shape = HT_SHAPE_ARRAY;
        count = ht_lexer_number(lexer, length);
    }
    if (owner->after_sequences || !field.type->size || !count)
        ht_lexer_fail(lexer, "a struct is not laid out as hetrace lays them out");
    if (count > MAX_FIXED_SIZE || owner->size + count * field.type->size > MAX_FIXED_SIZE)
        ht_lexer_fail(lexer, "a struct is over the limit of 1 MiB");
    if (owner->fields.count == MAX_FIELDS)
        ht_lexer_fail(lexer, "a struct is over the limit of 1,024 fields");
    if (lexer->error)
        return;
    field.count = (uint32_t)count;
    owner->size += field.count * field.type->size;
    HT_PUSH(owner->fields, field);
}

static struct ht_type *parse_struct(struct parser *parser)
{
    struct ht_type *type = new_type(parser, HT_TYPE_STRUCT);

    if (++parser->depth > MAX_DEPTH)
        ht_lexer_fail(&parser->lexer, TOO_DEEP);
    ht_lexer_expect(&parser->lexer, "{");
    while (!parser->lexer.error && !ht_lexer_accept(&parser->lexer, "}"))
        parse_member(parser, type);
    parser->depth--;
    return type;
}

/* Never NULL: after an error the type is of no use, but safe to look at. */
static struct ht_type *parse_type(struct parser *parser)
{
    struct ht_token word = ht_lexer_take(&parser->lexer);
    size_t alias = ht_map_find(&parser->alias_names, word.text, word.length);

    if (alias < parser->aliases.count)
        return parser->aliases.items[alias];
    if (ht_token_is(word, "integer"))
        return parse_number_type(parser, HT_TYPE_INTEGER);
    if (ht_token_is(word, "floating_point"))
        return parse_number_type(parser, HT_TYPE_FLOAT);
    if (ht_token_is(word, "enum"))
        return parse_enum(parser);
    if (ht_token_is(word, "struct"))
        return parse_struct(parser);
    if (!ht_token_is(word, "string"))
        ht_lexer_fail(&parser->lexer, "a type is unknown");
    return new_type(parser, HT_TYPE_STRING);
}

static void parse_alias(struct parser *parser)
{
    struct ht_type *type = parse_type(parser);

    ht_lexer_expect(&parser->lexer, ":=");

    struct ht_token name = ht_lexer_take(&parser->lexer);
    if (name.length > 6 && memcmp(name.text, "flags_", 6) == 0)
        type->naming = HT_NAMING_FLAGS;
    if (name.length > 5 && memcmp(name.text, "keys_", 5) == 0)
        type->naming = HT_NAMING_KEYS;
    if (ht_token_is(name, "byte") && type->kind == HT_TYPE_INTEGER && type->size == 1)
        type->kind = HT_TYPE_BYTE;
    if (ht_map_add(&parser->alias_names, name.text, name.length) == parser->aliases.count)
        HT_PUSH(parser->aliases, type);
}

static struct ht_type *parse_event_struct(struct parser *parser)
{
    ht_lexer_expect(&parser->lexer, "struct");

    struct ht_type *type = parse_struct(parser);
    ht_lexer_expect(&parser->lexer, ";");
    return type;
}

static void parse_event(struct parser *parser)
{
    struct ht_lexer *lexer = &parser->lexer;
    struct ht_type *payload = NULL;
    const char *name = "", *uri = "";
    uint64_t id = HT_EVENT_IDS;
    uint32_t site_size = 0;
    struct ht_token key;

    ht_lexer_expect(lexer, "{");
    while (next_key(lexer, &key)) {
        if (ht_token_is(key, "fields"))
            payload = parse_event_struct(parser);
        else if (ht_token_is(key, "context"))
            site_size = parse_event_struct(parser)->size;
        else if (ht_token_is(key, "name"))
            name = intern(parser, take_value(lexer));
        else if (ht_token_is(key, "model.emf.uri"))
            uri = intern(parser, take_value(lexer));
        else if (ht_token_is(key, "id"))
            id = ht_lexer_number(lexer, take_value(lexer));
        else
            take_value(lexer);
    }
    if (!payload)
        payload = new_type(parser, HT_TYPE_STRUCT);

    const char *error =
        lexer->error ? NULL : ht_schema_add(parser->schema, name, id, uri, site_size, payload);
    if (error)
        ht_lexer_fail(lexer, error);
}

static void parse_settings(struct parser *parser)
{
    struct ht_lexer *lexer = &parser->lexer;
    struct ht_preamble *preamble = parser->preamble;
    struct ht_token key;

    ht_lexer_expect(lexer, "{");
    while (next_key(lexer, &key)) {
        struct ht_token value = take_value(lexer);

        if (ht_token_is(key, "tracer_name"))
            preamble->is_ours = ht_token_is(value, "hetrace");
        else if (ht_token_is(key, "hetrace_format"))
            preamble->format = ht_lexer_number(lexer, value);
        else if (ht_token_is(key, "hostname"))
            snprintf(preamble->hostname, sizeof preamble->hostname, "%s", intern(parser, value));
        else if (ht_token_is(key, "freq"))
            preamble->frequency = ht_lexer_number(lexer, value);
        else if (ht_token_is(key, "origin_ticks"))
            preamble->origin.ticks = ht_lexer_number(lexer, value);
        else if (ht_token_is(key, "origin_monotonic_ns"))
            preamble->origin.monotonic_ns = ht_lexer_number(lexer, value);
        else if (ht_token_is(key, "origin_realtime_ns"))
            preamble->origin.realtime_ns = ht_lexer_number(lexer, value);
    }
}

static void skip_block(struct ht_lexer *lexer)
{
    ht_lexer_expect(lexer, "{");
    for (size_t depth = 1; depth && !lexer->error;) {
        if (ht_lexer_accept(lexer, "{"))
            depth++;
        else if (ht_lexer_accept(lexer, "}"))
            depth--;
        else
            ht_lexer_take(lexer);
    }
}

bool ht_metadata_parse(const char *text, size_t size, struct ht_schema *schema,
                       struct ht_preamble *preamble, char problem[HT_METADATA_PROBLEM])
{
    struct ht_schema unwanted = {0};
    struct parser parser = {.schema = schema ? schema : &unwanted, .preamble = preamble};
    struct ht_lexer *lexer = &parser.lexer;

    parser.schema->by_id = ht_zalloc(HT_EVENT_IDS * sizeof(void *));
    for (ht_lexer_start(lexer, text, size); lexer->next.kind != HT_TOKEN_END;) {
        struct ht_token word = ht_lexer_take(lexer);

        if (ht_token_is(word, "typealias"))
            parse_alias(&parser);
        else if (ht_token_is(word, "event"))
            parse_event(&parser);
        else if (ht_token_is(word, "env") || ht_token_is(word, "clock"))
            parse_settings(&parser);
        else
            skip_block(lexer);
        ht_lexer_expect(lexer, ";");
    }
    ht_schema_link(parser.schema);
    ht_schema_free(&unwanted);
    ht_map_free(&parser.alias_names);
    free(parser.aliases.items);
    if (lexer->error)
        snprintf(problem, HT_METADATA_PROBLEM, "line %u: %s", lexer->line, lexer->error);
    return !lexer->error;
}
