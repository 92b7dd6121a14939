/* Splitting metadata into tokens. */
#include "reader/lexer.h"

#include <string.h>

/* A name is printed with each of its events, so a long one would multiply the output. */
#define MAX_TOKEN 4096

static bool is_word_character(char c)
{
    return (c >= '0' && c <= '9') || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '_' ||
           c == '.' || c == '-';
}

static void skip_blanks(struct ht_lexer *lexer)
{
    for (bool comment = false; lexer->at < lexer->end; lexer->at++) {
        const char *at = lexer->at;

        lexer->line += *at == '\n';
        if (at + 1 < lexer->end && memcmp(at, comment ? "*/" : "/*", 2) == 0) {
            comment = !comment;
            lexer->at++;
        } else if (!comment && *at != ' ' && *at != '\n' && *at != '\t' && *at != '\r') {
            return;
        }
    }
}

static struct ht_token scan(struct ht_lexer *lexer)
{
    skip_blanks(lexer);

    const char *start = lexer->at;
    size_t left = (size_t)(lexer->end - start), length = 0;
    if (!left)
        return (struct ht_token){HT_TOKEN_END, "", 0};
    if (*start == '"') {
        const char *close = memchr(start + 1, '"', left - 1);

        lexer->at = close ? close + 1 : lexer->end;
        return (struct ht_token){HT_TOKEN_STRING, start + 1,
                                 close ? (size_t)(close - start - 1) : 0};
    }
    while (length < left && is_word_character(start[length]))
        length++;

    enum ht_token_kind kind = length ? HT_TOKEN_WORD : HT_TOKEN_SIGN;
    if (!length)
        length = left > 1 && memcmp(start, ":=", 2) == 0 ? 2 : 1;
    lexer->at += length;
    return (struct ht_token){kind, start, length};
}

void ht_lexer_start(struct ht_lexer *lexer, const char *text, size_t size)
{
    *lexer = (struct ht_lexer){.at = text, .end = text + size, .line = 1};
    lexer->next = scan(lexer);
}

void ht_lexer_fail(struct ht_lexer *lexer, const char *error)
{
    if (!lexer->error)
        lexer->error = error;
    lexer->at = lexer->end;
    lexer->next = scan(lexer);
}

struct ht_token ht_lexer_take(struct ht_lexer *lexer)
{
    struct ht_token token = lexer->next;

    if (token.kind == HT_TOKEN_END)
        ht_lexer_fail(lexer, "it ends too soon");
    if (token.length > MAX_TOKEN) {
        ht_lexer_fail(lexer, "a name or string is over the limit of 4,096 bytes");
        token.length = 0;
    }
    lexer->next = scan(lexer);
    return token;
}

bool ht_token_is(struct ht_token token, const char *text)
{
    return token.length == strlen(text) && memcmp(token.text, text, token.length) == 0;
}

bool ht_lexer_accept(struct ht_lexer *lexer, const char *text)
{
    bool found = lexer->next.kind != HT_TOKEN_STRING && ht_token_is(lexer->next, text);

    if (found)
        ht_lexer_take(lexer);
    return found;
}

void ht_lexer_expect(struct ht_lexer *lexer, const char *text)
{
    if (!ht_lexer_accept(lexer, text))
        ht_lexer_fail(lexer, lexer->next.kind == HT_TOKEN_END ? "it ends too soon" : "bad syntax");
}

uint64_t ht_lexer_number(struct ht_lexer *lexer, struct ht_token token)
{
    bool negative = token.length > 1 && token.text[0] == '-';
    bool valid = token.kind == HT_TOKEN_WORD;
    uint64_t value = 0;

    for (size_t i = negative; i < token.length && valid; i++)
        valid = token.text[i] >= '0' && token.text[i] <= '9' &&
                !__builtin_mul_overflow(value, 10, &value) &&
                !__builtin_add_overflow(value, token.text[i] - '0', &value);
    if (!valid)
        ht_lexer_fail(lexer, "a number was expected");
    return negative ? 0 - value : value;
}
